"""Each benchmark's directory layouts, sample order and split."""

import gzip
import hashlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

from mmpartgcd.datasets import CIFAR10, CIFAR100, DiscoveryDataset
from mmpartgcd.datasets.split import read_benchmark_split, sample_labelled_mask
from mmpartgcd.utils.errors import InputError
from tests.support import SHARED, needs_shared

ANNOTATIONS = SHARED / 'annotations'


def build_dataset(source, root, known, **options):
    return DiscoveryDataset(dict(type=f'mmpartgcd.{source}'), str(root), known, test_mode=True, **options)


def create_empty_files(directory, names):
    for name in names:
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, name).touch()


def unpack_annotations(name, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for path in (ANNOTATIONS / name).glob('*.txt.gz'):
        (directory / path.stem).write_bytes(gzip.decompress(path.read_bytes()))


def assert_expected_split(dataset, name):
    expected = json.loads((ANNOTATIONS / name / 'expected_split.json').read_text())
    ids = np.flatnonzero(dataset.get_visible_labels() >= 0).tolist()
    assert ids == expected['labelled_ids']
    names = [Path(dataset.get_data_info(index)['img_path']).name for index in ids]
    assert names == [Path(file).name for file in expected['labelled_files']]


def rewrite_annotation_file(path):
    """Rewrite ``path`` with a byte-order mark, CRLF, blank lines and no final newline."""
    path.write_bytes(('\ufeff' + '\r\n\r\n'.join(path.read_text().splitlines())).encode())


@needs_shared
@pytest.mark.parametrize('resaved', [False, True])
def test_cub_split_matches_the_protocol(tmp_path, resaved):
    root = tmp_path / 'CUB_200_2011'
    unpack_annotations('cub', root)
    create_empty_files(root / 'images', (root / 'images.txt').read_text().split()[1::2])
    for path in root.glob('*.txt') if resaved else ():
        rewrite_annotation_file(path)
    dataset = build_dataset('CUB', tmp_path if resaved else root, 'cub')
    assert_expected_split(dataset, 'cub')
    assert dataset.metainfo['num_known'] == 100
    assert [name[:3] for name in dataset.CLASSES[:2]] == ['151', '071']


@needs_shared
@pytest.mark.parametrize('resaved', [False, True])
def test_aircraft_split_matches_the_protocol(tmp_path, resaved):
    data = tmp_path / 'fgvc-aircraft-2013b' / 'data'
    unpack_annotations('aircraft', data)
    ann_file = data / 'images_variant_trainval.txt'
    create_empty_files(data / 'images', [f'{line[:7]}.jpg' for line in ann_file.read_text().splitlines()])
    if resaved:
        rewrite_annotation_file(ann_file)
    assert_expected_split(build_dataset('FGVCAircraft', tmp_path if resaved else data.parent, 'aircraft'), 'aircraft')


@needs_shared
@pytest.mark.parametrize('layout', ['original', 'nested', 'folders', 'folders_with_header'])
def test_cars_split_matches_the_protocol(tmp_path, layout):
    mat = ANNOTATIONS / 'scars' / 'cars_train_annos.mat'
    rows = [(str(row['fname']), int(row['class'])) for row in loadmat(mat, squeeze_me=True)['annotations']]
    if layout.startswith('folders'):
        create_empty_files(tmp_path / 'car_data/car_data/train', [f'car {label}/{name}' for name, label in rows])
        header = 'image,x1,y1,x2,y2,label\n' if 'header' in layout else ''
        (tmp_path / 'anno_train.csv').write_text(header + ''.join(f'{name},1,2,3,4,{y}\n' for name, y in rows[::-1]))
        if header:
            rewrite_annotation_file(tmp_path / 'anno_train.csv')
    else:
        create_empty_files(tmp_path / ('cars_train/cars_train' if layout == 'nested' else 'cars_train'), dict(rows))
        create_empty_files(tmp_path, ['cars_annos.mat', 'devkit/README.txt'])  # cars_annos.mat must be ignored
        shutil.copy(mat, tmp_path / 'devkit')
    assert_expected_split(build_dataset('StanfordCars', tmp_path, 'cars'), 'scars')


def test_combined_cars_release_is_rejected(tmp_path):
    create_empty_files(tmp_path, ['car_ims/000001.jpg', 'cars_annos.mat'])
    with pytest.raises(InputError, match='cannot give the benchmark split'):
        build_dataset('StanfordCars', tmp_path, 'cars')


@pytest.mark.parametrize(
    ('population_size', 'digest'),
    [
        (25000, 'b8913eb7168d2f76e879bc801f5e8c7f19db1f8be47a7c11f5e7e18c61047ade'),
        (40000, '22296eb740670fe008fc4e77737905103d85407cbb08a402edcd38d03695c655'),
    ],
)
def test_cifar_labelled_indices_match_the_protocol(population_size, digest):
    indices = np.flatnonzero(sample_labelled_mask(np.ones(population_size, bool), 0.5))
    assert hashlib.sha256(','.join(map(str, indices)).encode()).hexdigest() == digest


@pytest.mark.parametrize(
    ('dataset_class', 'key', 'classes', 'known'), [(CIFAR10, 'labels', 10, 5), (CIFAR100, 'fine_labels', 100, 80)]
)
def test_cifar_reader_yields_rgb_arrays(tmp_path, monkeypatch, dataset_class, key, classes, known):
    name = dataset_class.__name__
    with pytest.raises(InputError, match='Unpack https'):
        DiscoveryDataset(dict(type=dataset_class, download=False), str(tmp_path), name.lower())
    monkeypatch.setattr(dataset_class, '_check_integrity', lambda self: True)
    (tmp_path / dataset_class.base_folder).mkdir()
    red = np.repeat(np.uint8([[255, 0, 0]]), 1024, axis=1).repeat(classes, axis=0)
    for file, _ in dataset_class.train_list:
        (tmp_path / dataset_class.base_folder / file).write_bytes(
            pickle.dumps({'data': red, key: list(range(classes))})
        )
    pipeline = [dict(type='mmpartgcd.LoadImage'), dict(type='mmpartgcd.CropViews'), dict(type='PackInputs')]
    dataset = build_dataset(name, tmp_path, name.lower(), pipeline=pipeline)
    assert (len(dataset.CLASSES), dataset.metainfo['num_known']) == (classes, known)
    assert dataset[0]['inputs'][0][:, 100, 100].tolist() == [255, 0, 0]


def test_herbarium_sorts_class_directories_as_strings(tmp_path):
    create_empty_files(tmp_path / 'small-train', [f'{name}/a.jpg' for name in range(683)])
    dataset = build_dataset('Herbarium19', tmp_path, 'herbarium19')
    assert (dataset.CLASSES[0], dataset.metainfo['num_known']) == (sorted(map(str, range(683)))[113], 341)
    shutil.rmtree(tmp_path / 'small-train' / '7')
    with pytest.raises(InputError, match='682 class directories'):
        build_dataset('Herbarium19', tmp_path, 'herbarium19')


def test_imagenet_selects_its_classes_by_name(tmp_path):
    wnids = read_benchmark_split('imagenet100')['wnids']
    create_empty_files(
        tmp_path / 'train', [f'{wnid}/{index}.JPEG' for wnid in ['n00000000', *wnids] for index in range(2)]
    )
    dataset = build_dataset('ImageNet100', tmp_path, 'imagenet100')
    assert (list(dataset.CLASSES), len(dataset), (dataset.get_visible_labels() >= 0).sum()) == (wnids, 200, 50)
    shutil.rmtree(tmp_path / 'train' / wnids[3])
    with pytest.raises(InputError, match=wnids[3]):
        build_dataset('ImageNet100', tmp_path, 'imagenet100')


def test_image_folder_skips_hidden_and_non_image_files(tmp_path):
    images = ['Blåmes/a.JPG', 'Blåmes/2021/b.png', 'great tit/c.webp', 'great tit/d.jpeg']
    create_empty_files(
        tmp_path / 'photos', [*images, 'Blåmes/._a.JPG', '.thumbs/e.jpg', 'great tit/notes.txt', 'empty/.keep']
    )
    dataset = build_dataset('ImageFolder', tmp_path / 'photos', ['great tit'])
    assert (dataset.CLASSES, len(dataset)) == (('great tit', 'Blåmes'), 4)


def test_image_folder_accepts_numbers_as_known_class_names(tmp_path):
    create_empty_files(tmp_path, [f'{name}/{index}.jpg' for name in range(3) for index in range(2)])
    assert build_dataset('ImageFolder', tmp_path, [2]).CLASSES == ('2', '0', '1')


def test_image_folder_rejects_a_directory_of_splits(tmp_path):
    create_empty_files(tmp_path / 'photos', ['train/tit/a.jpg', 'Val/tit/b.jpg'])
    with pytest.raises(InputError, match='contains the splits Val, train'):
        build_dataset('ImageFolder', tmp_path / 'photos', 0.5)


@pytest.mark.parametrize('source', ['CUB', 'StanfordCars', 'FGVCAircraft', 'Herbarium19', 'ImageNet100', 'ImageFolder'])
def test_missing_dataset_raises_input_error(tmp_path, source):
    with pytest.raises(InputError, match=r'nowhere.*--data-root'):
        build_dataset(source, tmp_path / 'nowhere', 0.5)


@pytest.mark.parametrize(
    ('file', 'corrupt_text', 'message'),
    [
        ('train_test_split.txt', lambda text: text.replace(' 1', ' 0'), 'is empty'),
        ('train_test_split.txt', lambda text: text.replace('1 1', '1 yes', 1), 'Line 1 of'),
        ('image_class_labels.txt', lambda text: text.replace('1 1', '1 0', 1), 'Line 1 of'),
        ('image_class_labels.txt', lambda text: text.partition('\n')[2], 'different images'),
        ('images.txt', lambda text: text.replace('0000.jpg', 'gone.jpg'), r'6 of 42 .* missing.*gone\.jpg'),
    ],
)
def test_corrupt_annotations_raise_input_errors(birds, tmp_path, file, corrupt_text, message):
    root = shutil.copytree(birds, tmp_path / 'birds')
    (root / file).write_text(corrupt_text((root / file).read_text()))
    with pytest.raises(InputError, match=message):
        build_dataset('CUB', root, 0.5)
