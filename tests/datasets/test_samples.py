"""Data samples, transforms and samplers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from mmpartgcd.datasets import (
    BalancedSampler,
    CropViews,
    DiscoveryDataset,
    LoadImage,
    SeededIndex,
    draw_birds,
    samplers,
)
from mmpartgcd.datasets.synthetic_birds import KEYPOINTS
from mmpartgcd.utils.errors import InputError


def build_dataset(root, random_views=2, **options):
    pipeline = [
        dict(type='mmpartgcd.LoadImage'),
        dict(type='mmpartgcd.CropViews', random_views=random_views),
        dict(type='PackInputs', algorithm_keys=['keypoints']),
    ]
    return DiscoveryDataset(dict(type='mmpartgcd.CUB', with_keypoints=True), str(root), pipeline=pipeline, **options)


def test_training_samples_have_no_ground_truth(birds):
    train, test = build_dataset(birds), build_dataset(birds, test_mode=True)
    for index in range(len(train)):
        sample = train[index]['data_samples']
        assert 'gt_label' not in sample
        assert 'gt_label' not in train.get_data_info(index)
        assert sample.id == index
        assert sample.label in (-1, int(test[index]['data_samples'].gt_label))
        assert sample.label < train.metainfo['num_known']


def test_subset_preserves_ids(birds):
    assert [item['data_samples'].id for item in (build_dataset(birds, indices=[5, 2])[i] for i in range(2))] == [5, 2]


def test_held_out_images_share_the_classes_and_have_no_labels(birds):
    held_out = build_dataset(birds, held_out=dict(split='test'), test_mode=True)
    assert (held_out.CLASSES, len(held_out)) == (build_dataset(birds).CLASSES, 12)
    assert (held_out.get_visible_labels() == -1).all()


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(known=1, labelled_fraction=1), 'Every image is labelled'),
        (dict(labelled_fraction=0), 'No image is labelled'),
        (dict(known=3), 'must be a fraction'),
        (dict(known=['dodo']), 'dodo'),
        (dict(known='birds'), 'no class split'),
    ],
)
def test_invalid_splits_raise_input_errors(birds, options, message):
    with pytest.raises(InputError, match=message):
        build_dataset(birds, **options)


def test_views_depend_only_on_the_key_and_preserve_the_rng_state(birds):
    dataset, state = build_dataset(birds), np.random.get_state()[1].copy()
    first, repeated, other = (torch.stack(dataset[SeededIndex(3, seed)]['inputs']) for seed in (1, 1, 2))
    assert torch.equal(first, repeated)
    assert not torch.equal(first, other)
    assert not torch.equal(*first)
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize('size', [(500, 375), (333, 401), (32, 32)])
def test_center_view_matches_the_reference_pil_pipeline(size):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8)).resize(size)
    resized = transforms.Resize(256, transforms.InterpolationMode.BICUBIC)(image)
    expected = transforms.PILToTensor()(transforms.CenterCrop(224)(resized))
    assert (CropViews()({'img': np.array(image)})['img'][0].int() - expected).abs().max() <= 2


def test_keypoints_are_mapped_to_crop_coordinates():
    keypoints = np.float32([[300, 256, 1], [20, 256, 1], [300, 256, 0]])
    cropped = CropViews()({'img': np.zeros((512, 600, 3), np.uint8), 'keypoints': keypoints})['keypoints']
    assert cropped.tolist() == [[112, 112, 1], [-28, 112, 0], [112, 112, 0]]


@pytest.mark.parametrize(
    ('mode', 'name'), [('L', 'a.jpg'), ('CMYK', 'a.jpg'), ('RGBA', 'å.png'), ('P', 'a.png'), ('RGB', 'a.webp')]
)
@pytest.mark.parametrize('upright', [True, False])
def test_common_image_modes_load_as_rgb(mode, name, upright):
    image = Image.new('RGB', (8, 6), (204, 51, 0)).convert(mode)
    image.save(name)
    loaded = LoadImage(upright)({'img_path': name})['img']
    assert np.abs(loaded.astype(int) - np.array(image.convert('RGB'))).max() <= 6


def test_16_bit_images_are_scaled_and_alpha_is_composited_over_white():
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save('deep.png')
    Image.new('RGBA', (4, 4), (9, 9, 9, 0)).save('clear.png')
    assert [set(LoadImage()({'img_path': name})['img'].flat) for name in ('deep.png', 'clear.png')] == [{128}, {255}]


def test_exif_rotation_is_applied_on_request():
    exif = Image.Exif()
    exif[274] = 6
    Image.new('RGB', (8, 6)).save('a.jpg', exif=exif)
    assert [LoadImage(upright)({'img_path': 'a.jpg'})['img'].shape[0] for upright in (True, False)] == [8, 6]


@pytest.mark.parametrize('content', [b'', b'not an image'])
def test_decoding_error_names_the_file(tmp_path, content):
    (tmp_path / 'bad.jpg').write_bytes(content)
    with pytest.raises(InputError, match=r'bad\.jpg'):
        LoadImage()({'img_path': 'bad.jpg'})


class LabelOnlyDataset(list):
    def get_visible_labels(self):
        return np.array(self)


def test_sampler_balances_subsets_and_reshuffles_each_epoch():
    sampler = BalancedSampler(LabelOnlyDataset([0] * 500 + [-1] * 3500), seed=0)
    keys = list(sampler)
    assert len(keys) == 4000
    assert np.mean([key.index < 500 for key in keys]) == pytest.approx(0.5, abs=0.03)
    sampler.set_epoch(1)
    assert list(sampler) != keys


@given(st.lists(st.integers(-1, 2), min_size=1, max_size=30), st.integers(1, 4))
def test_ranks_shard_the_single_process_epoch(labels, world_size):
    expected, shards = list(BalancedSampler(LabelOnlyDataset(labels), seed=1)), []
    for rank in range(world_size):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(samplers, 'get_dist_info', lambda rank=rank: (rank, world_size))
            shards.append(list(BalancedSampler(LabelOnlyDataset(labels), seed=1)))
    assert [key for row in zip(*shards, strict=True) for key in row] == expected[
        : len(expected) // world_size * world_size
    ]


def test_synthetic_birds_are_seeded(tmp_path):
    roots = [draw_birds(tmp_path / str(n), 2, 1, 0, seed) for n, seed in enumerate((0, 0, 1))]
    first, repeated, other = ([path.read_bytes() for path in sorted(root.rglob('*.*g'))] for root in roots)
    assert first == repeated != other


def test_synthetic_keypoints_lie_on_their_part(birds):
    for item in (build_dataset(birds, random_views=0, test_mode=True)[index] for index in range(7)):
        x, y, _ = item['data_samples'].keypoints[list(KEYPOINTS).index('crown')]
        red, green, _ = item['inputs'][0][:, int(y) + 1, int(x)].tolist()
        assert red > green + 80  # the first species has a red head
