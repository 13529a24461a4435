"""Part classifiers, end to end on the synthetic birds and on small fixtures of the other datasets."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmpartgcd.apis import evaluate, train
from mmpartgcd.apis.training import build_runner, find_last_checkpoint
from mmpartgcd.datasets import CelebA, PartImageNet, RasterizePartMask
from mmpartgcd.datasets.split import read_packaged_list
from mmpartgcd.utils.errors import InputError
from tests.support import close, load_golden, read_state_dict, tiny

ALL_METRICS = {'parts/keypoint_error', 'parts/nmi', 'parts/ari', 'accuracy/top1'}
NOISE_METRICS = {f'noise{sigma}/top1' for sigma in (3, 7, 15, 30, 75, 150)}


def save_random_image(path, width, height):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(width).integers(256, size=(height, width, 3), dtype=np.uint8)).save(
        path, 'JPEG'
    )


@pytest.fixture
def celeba(tmp_path):
    """Ten images of each MAFL list, in CelebA's layout and with its headers. Every fifth face fails the size filter."""
    names = [name for part in ('training', 'testing') for name in sorted(read_packaged_list(f'MAFL_{part}.txt'))[:10]]
    rng, root = np.random.default_rng(0), tmp_path / 'celeba'
    for index, name in enumerate(names):
        save_random_image(root / 'Img/img_celeba' / name, 40, 40 + 8 * (index % 2))
    (root / 'Anno').mkdir()
    for file, header, row in (
        ('identity_CelebA.txt', '', lambda index: [index + 1]),
        (
            'list_bbox_celeba.txt',
            '20\nimage_id x_1 y_1 width height\n',
            lambda index: [1, 1, 30, 30 if index % 5 else 9],
        ),
        ('list_landmarks_celeba.txt', '20\nlefteye_x lefteye_y\n', lambda _: rng.permutation(38)[:10]),
    ):
        lines = (f'{name}   {"  ".join(map(str, row(index)))}\r\n' for index, name in enumerate(names))
        (root / 'Anno' / file).write_text(header + ''.join(lines))
    return root


@pytest.fixture
def part_imagenet(tmp_path):
    """The first 60 listed images. All but the first have a two-polygon part and a degenerate polygon."""
    rows = [line.split('\t') for line in read_packaged_list('partimagenet_ood_pdisconet.tsv')[:60]]
    polygons_by_part = {
        3: [[2, 2, 20, 2, 20, 20], [22, 22, 30, 22, 30, 30]],
        7: [[1, 1, 5, 5], [0, 25, 12, 25, 12, 36, 0, 36]],
    }
    for number, _, _, wnid, name in rows:
        save_random_image(tmp_path / 'parts/train' / wnid / name, 40 + 8 * (int(number) % 2), 40)
    coco = dict(
        images=[dict(id=int(row[0]), file_name=row[4]) for row in rows],
        categories=[dict(id=part, supercategory='Bird') for part in range(40)],
        annotations=[
            dict(image_id=n, category_id=p, segmentation=s) for n in range(1, 60) for p, s in polygons_by_part.items()
        ],
    )
    (tmp_path / 'parts/train.json').write_text(json.dumps(coco))
    return tmp_path / 'parts'


@pytest.mark.parametrize(
    ('config', 'fixture_name', 'expected_keys'),
    [
        ('pdisconet/pdisconet_cub.py', 'birds', ALL_METRICS),
        ('pdisconet/ablations/no_modulation_cub.py', 'birds', ALL_METRICS),
        ('pdisconet/noise_cub.py', 'birds', NOISE_METRICS | {'accuracy/top1'}),
        ('pdisconet/resnet101_cub.py', 'birds', {'accuracy/top1'}),
        ('pdiscoformer/pdiscoformer_cub.py', 'birds', ALL_METRICS),
        ('apl/classifier_cub.py', 'birds', ALL_METRICS),
        ('pdisconet/parts4_celeba.py', 'celeba', ALL_METRICS - {'accuracy/top1'}),
        *(
            (config, 'part_imagenet', ALL_METRICS - {'parts/keypoint_error'} | {'centroids/nmi', 'centroids/ari'})
            for config in ('pdisconet/pdisconet_partimagenet.py', 'pdiscoformer/pdiscoformer_partimagenet.py')
        ),
    ],
)
def test_training_and_evaluation_report_the_same_metrics(request, config, fixture_name, expected_keys):
    cfg = tiny(config, request.getfixturevalue(fixture_name), 'work')
    metrics = train(cfg)
    assert set(metrics) == expected_keys
    assert np.isfinite(list(metrics.values())).all()
    cfg.test_dataloader.batch_size = 1
    assert evaluate(cfg, find_last_checkpoint('work')) == pytest.approx(metrics, abs=0.5)


def test_resumed_run_equals_an_uninterrupted_run(birds):
    metrics = train(tiny('pdisconet/parts4_cub.py', birds, 'uninterrupted'))
    assert train(tiny('pdisconet/parts4_cub.py', birds, 'resumed'), resume='uninterrupted/epoch_1.pth') == metrics
    # On a GPU, the gradients of convolutions and of resizing are summed in a nondeterministic order.
    close(
        read_state_dict('resumed/epoch_2.pth'),
        read_state_dict('uninterrupted/epoch_2.pth'),
        1e-4 * torch.cuda.is_available(),
    )


def test_part_metrics_score_a_discovery_model(birds):
    cfg, parts = tiny('apl/simgcd_cub.py', birds, 'work'), tiny('pdiscoformer/pdiscoformer_cub.py', birds, 'work')
    train(cfg)
    cfg.test_dataloader, cfg.test_evaluator = parts.test_dataloader, parts.test_evaluator[:2]
    assert set(evaluate(cfg, find_last_checkpoint('work'))) == ALL_METRICS - {'accuracy/top1'}


def test_celeba_splits_match_mafl_lists_and_face_size_filter(celeba):
    names = {
        split: {Path(s['img_path']).name for s in CelebA(str(celeba), split)} for split in ('train', 'fit', 'test')
    }
    assert [len(split_names) for split_names in names.values()] == [8, 8, 8]
    assert names['test'] <= set(read_packaged_list('MAFL_testing.txt')) - names['train']
    (celeba / 'Anno/list_bbox_celeba.txt').unlink()
    with pytest.raises(InputError, match='list_bbox_celeba'):
        CelebA(str(celeba))


def test_each_polygon_keeps_its_part_label(part_imagenet):
    unannotated, sample, *_ = PartImageNet(str(part_imagenet), 'test')
    assert unannotated['polygons'] == []
    mask = RasterizePartMask()(sample | {'img': np.zeros((40, 40, 3))})['part_mask']
    assert [int(mask[y, x]) for x, y in ((15, 5), (28, 23), (5, 30), (38, 38))] == [3, 3, 7, 40]


def test_rasterized_polygons_match_the_reference():
    arrays = load_golden('eval_partimagenet')
    # The reference gives the n-th polygon the n-th annotation's part, so the golden file is read that way.
    polygons = list(zip(arrays['poly_annotation_category'].tolist(), arrays['poly_xy'].numpy(), strict=False))
    masks = arrays['poly_masks']
    mask = RasterizePartMask()(dict(img=np.zeros(masks.shape[1:]), polygons=polygons))['part_mask']
    assert torch.equal(mask.long(), masks.byte().argmax(dim=0).where(masks.any(dim=0), 40))


def test_annotations_are_resized_and_cropped_with_the_image(birds):
    dataset = build_runner(tiny('pdiscoformer/pdiscoformer_cub.py', birds, 'work')).val_dataloader.dataset
    info, sample = dataset.get_data_info(0), dataset[0]['data_samples']
    np.testing.assert_allclose(sample.keypoints[:, :2], info['keypoints'][:, :2] / 8)
    np.testing.assert_allclose(sample.bbox, info['bbox'] / 8)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'model.losses.equivarience': None}, "no key 'equivarience'"),
        ({'model.losses.border.size': 0}, "no loss 'border'"),
        ({'model.head.in_channels': 7}, 'Set it to 24'),
        ({'model.head.num_classes': 3}, "at least the dataset's 6"),
        ({'default_hooks.view_bank.train_views': 2}, 'requires a DiscoveryDataset'),
    ],
)
def test_invalid_settings_raise_input_errors(birds, options, message):
    with pytest.raises(InputError, match=message):
        train(tiny('pdisconet/parts4_cub.py', birds, 'work', **options))
