"""The formats of ``mmpartgcd export``."""

import base64
import io
import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from mmpartgcd.cli import main
from mmpartgcd.discover.commands import export
from mmpartgcd.discover.project import Project
from mmpartgcd.utils.errors import InputError
from tests.discover.projects import build_synthetic_project, read_rows


@pytest.fixture(autouse=True)
def _fully_labelled_project(_isolated):
    with Project.open(build_synthetic_project('out')) as project:
        project.confirm_images(range(1, 61))
        project.discard_images([60])
        project.rename_category(project.get_images([1])[0].category_id, '../a/b')
        project.rename_category(project.get_images([2])[0].category_id, '../a:b')
        project.recluster()


def test_tree_export_has_one_sanitized_directory_per_category():
    main(['export', 'out', 'tree'])
    sizes = {directory.name: len(list(directory.iterdir())) for directory in Path('tree').iterdir()}
    assert sorted(sizes.values()) == [9, 10, 10, 10, 10, 10]
    assert {'_._a_b', '_._a_b (2)', 'Class 2'} < set(sizes)
    with pytest.raises(InputError, match='already exists'):
        export('out', 'tree')


def test_csv_lists_every_file():
    export('out', 'labels.csv')
    rows = read_rows('labels.csv')
    assert [rows[index]['category'] for index in (0, 2, 59)] == ['../a/b', 'Class 2', '']
    assert {row['labelled'] for row in rows} == {'True'}


def test_fiftyone_dataset_has_typed_fields_and_embeddings():
    main(['export', 'out', 'dataset', '--format', 'fiftyone'])
    samples = json.loads(Path('dataset/samples.json').read_text())['samples']
    fields = {field['name']: field for field in json.loads(Path('dataset/metadata.json').read_text())['sample_fields']}
    assert len(samples) == 59
    assert samples[2]['original_path'] == 'class2_2.jpg'
    assert all(Path('dataset', sample['filepath']).is_file() for sample in samples)
    assert [samples[2]['category'][key] for key in ('_cls', 'label', 'confidence')] == [
        'Classification',
        'Class 2',
        1.0,
    ]
    assert fields['embedding']['ftype'] == 'fiftyone.core.fields.VectorField'
    embedding = np.load(io.BytesIO(zlib.decompress(base64.b64decode(samples[2]['embedding']['$binary']['base64']))))
    with Project.open('out') as project:
        assert embedding == pytest.approx(project.load_embeddings([3])[0], abs=1e-5)


def test_missing_originals_are_reported_and_skipped(capsys):
    Path('out-images/class5_53.jpg').unlink()
    assert len(export('out', 'tree')) == len(list(Path('tree').glob('*/*'))) == 58
    assert 'class5_53.jpg: the file was deleted' in capsys.readouterr().err
    Path('out-images').rename('elsewhere')
    with pytest.raises(InputError, match='None of the 59 original files'):
        export('out', 'second')


def test_failed_export_leaves_no_files():
    Path('out-images/class5_53.jpg').unlink()
    Path('out-images/class5_53.jpg').mkdir()
    with pytest.raises(InputError, match=r'class5_53\.jpg'):
        export('out', 'tree')
    assert sorted(path.name for path in Path().iterdir()) == ['out', 'out-images']
