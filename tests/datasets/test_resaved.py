"""Every reader returns the same samples regardless of its annotation files' line endings and byte-order mark."""

import json
import shutil
from functools import partial

import numpy as np
import pytest

from mmpartgcd.datasets import CUB, CelebA, FGVCAircraft, PartImageNet, StanfordCars
from tests.apis.test_part_runs import celeba, part_imagenet  # noqa: F401
from tests.datasets.test_benchmarks import create_empty_files

TEXT_EDITS = {
    'CRLF': lambda text: text.replace('\n', '\r\n'),
    'byte-order mark': lambda text: '\ufeff' + text,
    'no final newline': str.rstrip,
    'blank lines': lambda text: '\n' + text.replace('\n', '\n \n\n'),
    'all': lambda text: '\ufeff' + text.rstrip().replace('\n', '\r\n\r\n'),
}


@pytest.fixture
def cub(birds, tmp_path):
    return shutil.copytree(birds, tmp_path / 'cub')


@pytest.fixture
def aircraft(tmp_path):
    create_empty_files(tmp_path, ['data/images/0000007.jpg'])
    (tmp_path / 'data/images_variant_trainval.txt').write_text('0000007 Cessna 172\n0000002 F/A-18\n1000003 A310\n')
    return tmp_path


@pytest.fixture
def cars(tmp_path):
    create_empty_files(tmp_path, ['car_data/train/a/00001.jpg'])
    (tmp_path / 'anno_train.csv').write_text('00002.jpg,1,2,3,4,196\n00001.jpg,1,2,3,4,14\n')
    return tmp_path


@pytest.mark.parametrize(
    ('fixture_name', 'reader_class'),
    [
        ('cub', partial(CUB, with_keypoints=True)),
        ('aircraft', FGVCAircraft),
        ('cars', StanfordCars),
        ('celeba', partial(CelebA, split='fit')),
        ('part_imagenet', partial(PartImageNet, split='test')),
    ],
)
def test_resaved_annotations_give_the_same_samples(request, fixture_name, reader_class):
    root = request.getfixturevalue(fixture_name)
    texts = {path: path.read_text() for path in root.rglob('*') if path.suffix in ('.txt', '.csv')}
    texts |= {path: json.dumps(json.loads(path.read_text()), indent=1) + '\n' for path in root.glob('*.json')}

    def read_samples():
        dataset = reader_class(str(root), serialize_data=False)
        return dataset.CLASSES, dataset.data_list

    expected = read_samples()
    assert texts and len(expected[1]) > 1
    for name, edit_text in TEXT_EDITS.items():
        for path, text in texts.items():
            path.write_bytes(edit_text(text).encode())
        np.testing.assert_equal(read_samples(), expected, name)
