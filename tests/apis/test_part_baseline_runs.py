"""The part baselines, end to end on the synthetic birds."""

import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from mmpartgcd.apis import PartInferencer, evaluate, train
from mmpartgcd.apis.figures import draw_figure
from mmpartgcd.apis.saliency import select_salient_partition, write_saliency
from mmpartgcd.apis.training import build_runner, find_last_checkpoint
from mmpartgcd.datasets import CUB, CropBox, LoadForeground, LoadImage, SeededIndex
from mmpartgcd.datasets.foreground import find_foreground
from mmpartgcd.utils.errors import InputError
from tests.support import TINY_VIT, close, read_state_dict, tiny

PART_METRICS = {'parts/keypoint_error', 'parts/nmi', 'parts/ari'}
UNSUPERVISED = ['dino_vit', 'dff', 'scops', 'choudhury']
METHODS = ['huang', *UNSUPERVISED]


@pytest.fixture(scope='module')
def masked_birds(birds, tmp_path_factory):
    """Two synthetic species, with each bird's box as its mask."""
    root = shutil.copytree(birds, tmp_path_factory.mktemp('masked') / 'birds')
    for name in ('images.txt', 'image_class_labels.txt', 'train_test_split.txt'):
        (root / name).write_text(''.join((root / name).read_text().splitlines(keepends=True)[:18]))
    for split in ('train', 'test'):
        for sample in CUB(str(root), with_keypoints=True, split=split):
            (corner, size), path = sample['bbox'].reshape(2, 2), Path(sample['img_path'])
            mask = Image.new('L', (256, 256))
            ImageDraw.Draw(mask).rectangle([*corner, *corner + size], fill=255)
            (root / 'segmentations' / path.parent.name).mkdir(parents=True, exist_ok=True)
            mask.save(root / 'segmentations' / path.parent.name / f'{path.stem}.png')
    return root


def build_config(method, root, work_dir, **options):
    """Return a tiny config with frozen BatchNorm statistics, which would otherwise depend on the process count."""
    cfg = tiny(f'{method}/{method}_cub.py', root, work_dir, **options)
    if 'trainable_patterns' in cfg.model.backbone:
        cfg.model.backbone.update(trainable_patterns=['*conv?.weight'], update_frozen_norm_stats=False)
    cfg.train_dataloader.drop_last = True
    return cfg


@pytest.fixture(scope='module')
def get_trained_run(masked_birds, tmp_path_factory):
    """Return a memoized function from a method's name to its config and metrics after training."""
    directory, results = tmp_path_factory.mktemp('runs'), {}

    def get_run(method):
        if method not in results:
            cfg = build_config(method, masked_birds, directory / method)
            results[method] = cfg, train(cfg)
        return results[method]

    return get_run


@pytest.mark.parametrize('method', METHODS)
def test_part_baseline_trains_evaluates_and_predicts_parts(get_trained_run, masked_birds, method):
    cfg, metrics = get_trained_run(method)
    assert set(metrics) == PART_METRICS | ({'accuracy/top1'} if method == 'huang' else set())
    assert np.isfinite(list(metrics.values())).all()
    checkpoint, cfg = find_last_checkpoint(cfg.work_dir), cfg.copy()
    cfg.update(work_dir='test', custom_hooks=[dict(type='mmpartgcd.PartOverlayHook', out_dir='overlays')])
    runner = build_runner(cfg, checkpoint)
    assert runner.test() == pytest.approx(metrics)
    assert len(list(Path('overlays').iterdir())) == 4

    with torch.no_grad():
        expected = runner.model.test_step(next(iter(runner.test_dataloader)))[0]
    (result,) = PartInferencer(cfg, checkpoint, foreground=masked_birds / 'segmentations')(
        expected.img_path, show_dir='new'
    )
    close(result['part_maps'], expected.part_maps.numpy(), 1e-4)
    assert result['part_maps'].any() and result['part_maps'].sum(axis=0).max() < 1.001
    assert ('pred_class' in result) == (method == 'huang')


@pytest.mark.parametrize('method', UNSUPERVISED)
def test_unsupervised_methods_are_invariant_to_labels(get_trained_run, masked_birds, method):
    cfg, metrics = get_trained_run(method)
    relabelled = shutil.copytree(masked_birds, Path('birds'))
    (relabelled / 'image_class_labels.txt').write_text(''.join(f'{n} {n % 6 + 1}\n' for n in range(1, 19)))
    assert train(build_config(method, relabelled, 'work')) == metrics
    close(read_state_dict(find_last_checkpoint('work')), read_state_dict(find_last_checkpoint(cfg.work_dir)), 0)


def train_on_rank(rank, cfgs):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    torch.distributed.init_process_group('gloo', Path('rendezvous').absolute().as_uri(), rank=rank, world_size=2)
    for cfg in cfgs:
        train(cfg)


@pytest.mark.skipif(torch.cuda.is_available(), reason='forked processes cannot use CUDA')
def test_two_process_run_matches_single_process_run(get_trained_run, masked_birds):
    options = {'launcher': 'pytorch', 'train_dataloader.batch_size': 4}
    cfgs = [build_config(method, masked_birds, f'two/{method}', **options) for method in METHODS]
    ranks = [multiprocessing.get_context('fork').Process(target=train_on_rank, args=(rank, cfgs)) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(200)
        process.kill()
    assert [process.exitcode for process in ranks] == [0, 0]
    assert Path('two/huang/metrics.json').is_file()  # its own BatchNorms make its weights differ
    for method in UNSUPERVISED:
        two, one = (
            torch.load(find_last_checkpoint(directory))
            for directory in (f'two/{method}', get_trained_run(method)[0].work_dir)
        )
        close(two['state_dict'], one['state_dict'], 1e-5)
        close(two['optimizer']['state'], one['optimizer']['state'], 1e-3)  # momenta, as the steps are tiny


def test_masks_are_required_and_bound_the_parts(get_trained_run, masked_birds):
    cfg, _ = get_trained_run('choudhury')
    checkpoint, image = find_last_checkpoint(cfg.work_dir), next((masked_birds / 'images').rglob('0000.jpg'))
    Path('masks').mkdir()
    Image.fromarray(np.tile(np.uint8([255, 0]), (2, 1))).save('masks/0000.png')
    (result,) = PartInferencer(cfg, checkpoint, foreground='masks')(image)
    close(result['part_maps'].sum(axis=0), np.tile(np.repeat([1.0, 0.0], 4), (8, 1)), 1e-5)
    with pytest.raises(InputError, match='as foreground'):
        PartInferencer(cfg, checkpoint)(image)
    with pytest.raises(InputError, match=r'neither .*tools/saliency'):
        evaluate(
            build_config('choudhury', masked_birds, 'work', **{'test_dataloader.dataset.foreground': 'none'}),
            checkpoint,
        )
    draw_figure('overlays', build_config('choudhury', masked_birds, 'work'), checkpoint, 'parts.png')
    assert Image.open('parts.png').size == (4 * 64, 32)


def test_mask_is_transformed_with_its_image(masked_birds):
    """With the mask as the image, both must be equal after the crop and the flip."""
    dataset = build_runner(build_config('choudhury', masked_birds, 'work')).train_dataloader.dataset
    dataset.data_list[0]['img_path'] = dataset.data_list[0]['foreground_path']
    for seed in range(6):
        sample = dataset[SeededIndex(0, seed)]['data_samples']
        close(sample.foreground, sample.original[:1] / 255, 0.01)
        assert sample.foreground.mean() > 0.4 and sample.colours[0].max() == pytest.approx(100)


def test_a_box_crop_is_a_padded_square(monkeypatch):
    monkeypatch.setattr(np.random, 'uniform', lambda low, high, size: np.full(size, low))  # no margin
    image = np.arange(1, 25, dtype=np.uint8).reshape(4, 6, 1)
    cropped = CropBox()(dict(img=image, bbox=np.float32([1, 0, 4, 2])))['img'][:, :, 0]
    assert cropped.tolist() == [[0] * 4, *image[:3, 1:5, 0].tolist()]


@pytest.mark.parametrize(('mask', 'message'), [(np.eye(8), 'only 0 and 1'), (np.zeros((8, 4)), 'is 4 x 8')])
def test_invalid_masks_raise_input_errors(mask, message):
    Image.fromarray(mask.astype(np.uint8)).save('mask.png')
    with pytest.raises(InputError, match=message):
        LoadForeground()(dict(img=np.zeros((8, 8, 3), np.uint8), foreground_path='mask.png'))


def test_saliency_selects_the_partition_with_more_attention():
    on_object, attention = torch.zeros(5, 6, dtype=torch.bool), torch.zeros(1, 5, 6)
    on_object[1:4, 2:5], attention[0, 2, 3] = True, 1
    keys = torch.stack([on_object, ~on_object]).float()
    assert torch.equal(select_salient_partition(attention, keys) > 0.5, on_object)
    assert torch.equal(select_salient_partition(attention.roll(3, dims=2), keys) > 0.5, ~on_object)


def test_saliency_maps_are_written_to_the_foreground_paths(masked_birds):
    directory = next((masked_birds / 'images').iterdir())
    assert write_saliency(directory, 'maps', size=32, **TINY_VIT) == 9
    assert {Image.open(find_foreground('maps', image)).size for image in directory.iterdir()} == {(256, 256)}
    missing_path, existing_path, *_ = Path('maps').rglob('*.png')
    missing_path.unlink()
    existing_path.write_text('edited')
    assert write_saliency(directory, 'maps', size=32, **TINY_VIT) == 1
    assert missing_path.exists() and existing_path.read_text() == 'edited'


@pytest.mark.parametrize(('orientation', 'turn_count'), [(3, 2), (6, -1)])
def test_saliency_map_is_aligned_with_an_exif_rotated_image(orientation, turn_count):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Path('images').mkdir()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)).save(
        'images/a.jpg', exif=exif
    )
    write_saliency('images', 'maps', size=32, **TINY_VIT)
    stored, upright = (
        LoadForeground()(LoadImage(is_upright)(dict(img_path='images/a.jpg', foreground_path='maps/images/a.png')))[
            'img'
        ]
        for is_upright in (False, True)
    )
    assert np.ptp(stored[..., 3]) > 0
    np.testing.assert_array_equal(np.rot90(stored[..., 3], turn_count), upright[..., 3])
