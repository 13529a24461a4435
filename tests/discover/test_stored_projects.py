"""Every stored discovery directory loads completely and reproduces its predictions. Never rewrite them."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from mmpartgcd.apis import export, predict, recut
from mmpartgcd.discover.database import Database
from mmpartgcd.discover.encoder import Encoder
from mmpartgcd.discover.spreadsheet import unescape_cell
from tests.discover.projects import read_rows, write_rows
from tests.support import ROOT

STORED = ROOT / 'tests/stored'


@pytest.mark.parametrize('version', ['format1', 'format2', 'format3'])
def test_stored_project_reproduces_predict_and_recut_results(version):
    shutil.copytree(STORED / version / 'discovery', 'out')
    expected = json.loads((STORED / version / 'expected.json').read_bytes())
    saved_weights, loaded_weights = torch.load('out/model.pth')['state_dict'], Encoder.load(Path('out/model.pth'))
    loaded_sums = {float(value.double().sum()) for value in loaded_weights.model.state_dict().values()}
    assert {float(value.double().sum()) for key, value in saved_weights.items() if 'assigner' not in key} <= loaded_sums

    for row, stored in zip(export('out', 'exported.csv'), read_rows('out/assignments.csv'), strict=True):
        assert (row.category, str(row.labelled)) == (unescape_cell(stored['category']), stored['labelled'])
    for row, stored in zip(predict('out', [STORED / 'format1/photos']), expected['predict'], strict=True):
        assert list(row[1:6]) == pytest.approx(stored, abs=0.01)
    # Generated names now survive a recut, so only they may differ.
    pairs = set(zip((row.category for row in recut('out', 3)), expected['recut'], strict=True))
    assert len(pairs - {('', '')}) == 3
    assert all(name == stored or name[:4] == stored[:4] == 'new-' for name, stored in pairs)


@pytest.fixture
def legacy_rows():
    shutil.copytree(STORED / 'format1/discovery', 'out')
    return read_rows('out/assignments.csv')


@pytest.mark.parametrize('has_schema', [False, True])
def test_reader_opens_a_directory_whose_migration_was_killed(legacy_rows, has_schema):
    path = Path('out/project.sqlite').resolve()
    path.touch()
    if has_schema:
        Database(path).close()
    assert [row.category for row in export('out', 'exported.csv')] == [row['category'] for row in legacy_rows]


def test_migration_imports_a_renamed_class_and_a_removed_label(legacy_rows):
    next(row for row in legacy_rows if row['labelled'] == 'True' and row['category'] != 'green')['labelled'] = 'False'
    rows = [{name: 'Finch' if cell == 'green' else cell for name, cell in row.items()} for row in legacy_rows]
    write_rows('out/assignments.csv', rows)
    expected = [(row['category'], row['labelled'] == 'True' or row['category'] == 'Finch') for row in rows]
    assert [(row.category, row.labelled) for row in export('out', 'exported.csv')] == expected


def test_invalid_table_does_not_prevent_the_migration_and_is_backed_up(legacy_rows, capsys):
    write_rows('out/assignments.csv', [row | {'labelled': '?'} for row in legacy_rows])
    table = Path('out/assignments.csv').read_bytes()
    assert len(recut('out', 3)) == len(legacy_rows)
    assert 'are not applied' in capsys.readouterr().err
    assert Path('out/assignments.1.csv').read_bytes() == table


def test_migration_matches_the_escaped_path_of_a_name_that_is_not_unicode(legacy_rows):
    saved = torch.load('out/model.pth')
    old_path, new_path = next(iter(saved['rows'])), '/photos/r\udcf6d.png'
    saved['rows'] = {new_path if path == old_path else path: row for path, row in saved['rows'].items()}
    torch.save(saved, 'out/model.pth')
    legacy_rows[0].update(path=r'/photos/r\udcf6d.png', category='Finch')
    write_rows('out/assignments.csv', legacy_rows)
    assert recut('out', 4)[0][:2] == (new_path, 'Finch')
