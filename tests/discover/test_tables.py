"""Label tables and edits to assignments.csv, as spreadsheets save them."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.discover.commands import export, recut
from mmpartgcd.discover.label_sources import read_label_table
from mmpartgcd.discover.outputs import write_outputs
from mmpartgcd.discover.project import Project
from mmpartgcd.discover.spreadsheet import escape_cell, unescape_cell
from mmpartgcd.utils.errors import InputError
from tests.discover.projects import build_synthetic_project, read_rows, write_rows

TABLE = Path('out/assignments.csv')


@pytest.fixture
def rows():
    """The rows of a project's table. Row ``i`` is of class ``i % 6``, and classes 3 to 5 are new."""
    build_synthetic_project('out')
    return read_rows(TABLE)


def read_labels(text):
    Path('table.csv').write_bytes(text.encode())
    return {str(row.path.relative_to(Path.cwd())): row.label for row in read_label_table(Path('table.csv').resolve())}


def replace_all(old, new):
    TABLE.write_bytes(TABLE.read_bytes().replace(old.encode(), new.encode()))


def get_category_ids():
    with Project.open('out', read_only=True) as project:
        return {category.name: category.id for category in project.list_categories()}


@pytest.mark.parametrize(
    'text',
    [
        'path,label\nd/a b.jpg,Wren\nc.jpg\n',
        '\ufeffMy birds;\r\n\r\nLabel;PATH\r\nWren;d/a b.jpg\r\n;\r\n;c.jpg',
        '"path"\t"category"\n"d\\a b.jpg"\t"Wren" \n.\\c.jpg\t\n',
    ],
)
def test_label_table_is_read_in_common_dialects(text):
    assert read_labels(text) == {'d/a b.jpg': 'Wren', 'c.jpg': None}


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('path,label\na.jpg,"Wren\nb.jpg,Tit\n', 'line 2: unbalanced quotes'),
        ('path,label,note\na.jpg,Wren,"far\nb.jpg,Tit,"near, left"\n', 'line 2: unbalanced quotes'),
        ('path,label\na.jpg,"Wren\nb.jpg,Tit"\n', 'line 2: path=.* or category=.* spans several lines'),
        ('path,label\na.jpg,Wren, winter\n', 'line 2: 3 cells, expected 2'),
        ('path,label,label\na.jpg,Wren,Tit\n', 'more than one category column'),
        ('path,category,confidence\na.jpg,Wren,0.5\n', 'missing the column "suggested"'),
        ('path,category,labelled,suggested\na.jpg,Wren,maybe,Wren\n', "line 2: labelled='maybe'"),
    ],
)
def test_ambiguous_table_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        read_labels(text)


def test_table_without_checksums_keeps_only_edits_and_merges():
    text = (
        'path,category,known,suggested\n'
        'a,new-1,False,new-1\nb,new-1,False,new-2\nc,new-1,False,new-2\n'  # a merge
        'd,new-3,False,new-3\ne,new-3,False,new-4\n'  # the only row of new-4 is moved
        'f,Wren,False,Wren\ng,Tit,True,Tit\n'  # Replace All, and a prediction
    )
    assert list(read_labels(text).values()) == ['new-1', 'new-1', 'new-1', None, 'new-3', 'Wren', None]


def test_replace_all_renames_a_category_and_keeps_its_id(rows):
    old_name, ids = rows[3]['category'], get_category_ids()
    replace_all(old_name, 'Wren')
    replace_all('class0', 'Robin')  # also changes paths
    replace_all('Class 0', 'Robin')
    edited = TABLE.read_bytes()
    assignments = recut('out', 6)
    assert {row.category for row in assignments[3::6]} == {'Wren'}
    assert [row.path for row in assignments] == [row['path'] for row in rows]
    assert (get_category_ids()['Wren'], get_category_ids()['Robin']) == (ids[old_name], ids['Class 0'])
    assert Path('out/assignments.1.csv').read_bytes() == edited


def test_replace_all_merges_two_categories(rows):
    replace_all(rows[3]['category'], rows[4]['category'])
    assignments = recut('out', 5)
    assert {row.category for row in assignments[3::6] + assignments[4::6]} == {rows[4]['category']}


def test_swapped_table_names_swap_category_names(rows):
    exchange = {'Class 0': 'Class 1', 'Class 1': 'Class 0', 'Class 2': 'Wren', rows[3]['category']: 'Class 2'}
    write_rows(TABLE, [row | {'category': exchange.get(row['category'], row['category'])} for row in rows])
    assert [row.category for row in recut('out', 6)[:4]] == ['Class 1', 'Class 0', 'Wren', 'Class 2']


def test_localized_booleans_keep_the_labels(rows):
    rows[59]['labelled'], rows[0]['labelled'] = 'True', 'False'
    write_rows(TABLE, rows, delimiter=';')
    replace_all('True', 'WAHR')
    replace_all('False', 'FALSCH')
    assert [str(row.labelled) for row in recut('out', 6)] == [row['labelled'] for row in rows]


def test_moving_one_image_labels_only_that_image(rows):
    rows[3]['category'], rows[20]['category'] = rows[4]['category'], 'class 0'
    write_rows(TABLE, rows)
    assignments = recut('out', 6)
    assert [row.category for row in assignments] == [row['category'].replace('class', 'Class') for row in rows]
    assert sum(row.labelled for row in assignments) == 9 + 2


def test_user_columns_are_preserved(rows):
    write_rows(TABLE, [row | {'Note': f'seen, "{index}"', 'Altitude': '-3'} for index, row in enumerate(rows)][::-1])
    recut('out', 5)
    recut('out', 6)
    assert [(row['Note'], row['Altitude']) for row in read_rows(TABLE)] == [(f'seen, "{i}"', '-3') for i in range(60)]


def test_stale_table_does_not_revert_newer_decisions(rows):
    with Project.open('out') as project:
        project.rename_category(get_category_ids()['Class 0'], 'Robin')
        project.discard_images([2])
    rows[59]['category'] = 'Wren'
    write_rows(TABLE, rows)
    assignments = export('out', 'exported.csv')
    assert [assignments[index].category for index in (0, 1, 59)] == ['Robin', '', 'Wren']


@given(st.text("'=+-@1e. a", max_size=6))
def test_escaped_cell_round_trips_and_is_not_a_formula(text):
    assert unescape_cell(escape_cell(text)) == text
    assert not escape_cell(text).startswith(tuple('=+-@'))


def test_only_cells_that_a_spreadsheet_would_change_are_escaped():
    assert all(escape_cell(text) == f"'{text}" for text in ('May 2020', '1-Mar', 'TRUE', '$5', '1.5e3', '10 am'))
    assert all(escape_cell(text) == text for text in ('May', 'new-001', '003.Sooty_Albatross', '/photos/1.jpg'))


def test_reverted_edit_is_not_kept(rows):
    replace_all(rows[3]['category'], 'Wren')
    with pytest.raises(InputError, match='num_classes=1'):
        recut('out', 1)
    write_rows(TABLE, rows)
    expected = [(row['category'], row['labelled']) for row in rows]
    assert [(row.category, str(row.labelled)) for row in recut('out', 6)] == expected


def test_second_save_does_not_repeat_imported_edits(rows):
    rows[59]['category'] = 'Wren'
    write_rows(TABLE, rows)
    with Project.open('out') as project:
        project.move_images([60], 'Tit')
    rows[58]['category'] = 'Finch'
    write_rows(TABLE, rows)
    assert [row.category for row in recut('out', 8)[58:]] == ['Finch', 'Tit']


def test_export_applies_edits_without_the_lock_or_a_write(rows):
    with Project.open('out'):
        replace_all(rows[3]['category'], 'Wren')
        stored = Path('out/project.sqlite').read_bytes()
        assert export('out', 'exported.csv')[3].category == 'Wren'
        assert Path('out/project.sqlite').read_bytes() == stored


def test_previous_name_can_be_assigned_to_another_category(rows):
    with Project.open('out') as project:
        project.rename_category(get_category_ids()['Class 0'], 'Robin')
    recut('out', 6)
    replace_all(rows[3]['category'], 'Class 0')
    assert [row.category for row in recut('out', 6)[:4:3]] == ['Robin', 'Class 0']


def test_merged_category_is_not_recreated(rows):
    with Project.open('out') as project:
        project.rename_category(get_category_ids()[rows[3]['category']], 'Wren')
        project.recluster()
        # The model has moved one image of the named group elsewhere.
        project.database.execute('UPDATE predictions SET category_id = 1 WHERE image_id = 4')
        project.database.update_members()
        write_outputs(project)
    replace_all('Wren', 'Class 1')
    assert 'Wren' not in {row.category for row in recut('out', 5)}


def test_table_is_written_when_thumbnails_are_missing(rows):
    shutil.rmtree('out/pictures')
    recut('out', 5)
    assert len({row['category'] for row in read_rows(TABLE)}) == 5
