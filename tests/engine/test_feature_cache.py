import errno
import itertools
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmpartgcd.apis import train
from mmpartgcd.apis.training import build_runner
from mmpartgcd.datasets import SeededIndex
from mmpartgcd.engine import FeatureCache, view_cache
from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.structures import CacheLayout
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.seeding import derive_seed
from tests.support import close, tiny

CONFIG = 'simgcd/simgcd_cub.py'


@pytest.fixture(autouse=True)
def _small_files(monkeypatch):
    monkeypatch.setattr(view_cache, '_IMAGES_PER_CHUNK', 16)


def open_cache(root, views=3, **options):
    runner = build_runner(tiny(CONFIG, root, 'work', **options))
    loader = runner.train_dataloader
    cache = FeatureCache('banks', runner.model, loader.dataset, views)
    cache.reserve_directory()
    return cache, runner.model, loader


def count_trunk_images(monkeypatch):
    counts, trunk = [], SplitViT.run_trunk
    monkeypatch.setattr(SplitViT, 'run_trunk', lambda self, images: counts.append(len(images)) or trunk(self, images))
    return counts


@given(st.integers(1, 6), st.integers(1, 6))
def test_selected_views_are_distinct_and_uniform(first_count, second_count):
    views_per_sample, num_views = sorted([first_count, second_count])
    seeds = np.arange(math.perm(num_views, views_per_sample))
    entries = CacheLayout(0, 10, num_views, views_per_sample, 'cpu').select_entries(seeds % 10, seeds)
    assert (entries % 10 == seeds % 10).all()
    assert sorted(map(tuple, (entries // 10).T)) == list(itertools.permutations(range(num_views), views_per_sample))


def test_cache_entries_contain_the_encoded_views(birds):
    cache, model, loader = open_cache(birds)
    cache.encode_missing_views(model, loader)
    for view, index in ((0, 0), (2, 17), (1, 41)):
        pixels = loader.dataset.run_pipeline(SeededIndex(index, derive_seed(view, index)))['inputs'][0]
        expected = model.backbone.encode_for_cache(model.data_preprocessor({'inputs': pixels[None]})['inputs'])
        close(cache.read_entries(torch.tensor([view * 42 + index])), expected, 2e-3)


@pytest.mark.parametrize(
    ('options', 'is_shared'),
    [
        ({'train_dataloader.dataset.known': 0.5, 'train_dataloader.batch_size': 4}, True),
        ({'randomness.seed': 1}, False),  # other random weights
        ({'model.precision': 'bf16'}, False),
        ({'model.backbone.num_heads': 2}, False),
        ({'model.data_preprocessor': dict(type='mmpartgcd.ViewPreprocessor', mean=(0, 0, 0))}, False),
        ({'train_dataloader.dataset.pipeline.1.short_side': 40}, False),
    ],
)
def test_cache_key_depends_on_weights_and_transform(birds, options, is_shared):
    assert (open_cache(birds)[0].directory == open_cache(birds, **options)[0].directory) == is_shared


def test_cache_key_depends_on_image_contents_and_not_paths(birds, tmp_path):
    copy, original = shutil.copytree(birds, tmp_path / 'copy'), open_cache(birds)[0].directory
    assert open_cache(copy)[0].directory == original
    Image.new('RGB', (256, 256)).save(max(copy.rglob('0003.jpg')))
    assert open_cache(copy)[0].directory != original


def test_only_missing_or_truncated_files_are_written(birds, monkeypatch):
    cache, model, loader = open_cache(birds, views=2)
    cache.encode_missing_views(model, loader)
    damaged = cache.directory / 'view1-00000.f16'
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:100])
    counts = count_trunk_images(monkeypatch)
    open_cache(birds, views=3)[0].encode_missing_views(model, loader)
    assert sum(counts) == 16 + 42
    assert damaged.read_bytes() == whole


def test_concurrent_writers_partition_the_cache_chunks(birds, monkeypatch):
    caches, counts = [open_cache(birds), open_cache(birds)], count_trunk_images(monkeypatch)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda opened: opened[0].encode_missing_views(*opened[1:]), caches))
    assert sum(counts) == 3 * 42


@pytest.mark.usefixtures('on_cpu')
def test_cache_larger_than_the_disk_stops_only_cached_training(birds, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, 'disk_usage', lambda path: shutil._ntuple_diskusage(1, 1, 1000))
    with pytest.raises(InputError, match=r'takes 0\.00 GB for 3 view'):
        train(tiny(CONFIG, birds, 'work', **{'default_hooks.view_bank.train_views': 3}))
    assert 'gcd/all' in train(tiny(CONFIG, birds, 'work'))
    assert not list(tmp_path.rglob('*.f16'))


def raise_os_error(code):
    raise OSError(code, os.strerror(code))


@pytest.mark.usefixtures('on_cpu')
@pytest.mark.parametrize('failure', ['quota', 'no locks', 'not a directory', 'size limit'])
def test_evaluation_continues_without_a_failing_cache(birds, monkeypatch, failure):
    if failure == 'quota':  # the second file fails
        replace = os.replace
        monkeypatch.setattr(
            os, 'replace', lambda *paths: raise_os_error(errno.EDQUOT) if '01.f16' in str(paths[1]) else replace(*paths)
        )
    elif failure == 'no locks':
        monkeypatch.setattr('fcntl.flock', lambda *_: raise_os_error(errno.ENOLCK))
    elif failure == 'not a directory':
        Path('banks').touch()
    else:
        monkeypatch.setenv('MMPARTGCD_CACHE_MAX_GB', '1e-6')
    options = {'model.assigner.restarts': 1, 'default_hooks.view_bank.root': 'banks'}
    metrics = train(tiny('kmeans/kmeans_cub.py', birds, 'work', **options))
    assert not list(Path().rglob('*.f16*'))
    options['default_hooks.view_bank.enabled'] = False
    assert metrics == train(tiny('kmeans/kmeans_cub.py', birds, 'uncached', **options))


@pytest.mark.usefixtures('on_cpu')
def test_failure_to_add_views_keeps_the_earlier_views(birds, monkeypatch):
    options = {'default_hooks.view_bank.root': 'banks', 'default_hooks.view_bank.train_views': 2}
    train(tiny(CONFIG, birds, 'work', **options))
    files, replace = set(Path('banks').rglob('*.f16*')), os.replace
    monkeypatch.setattr(
        os, 'replace', lambda *paths: raise_os_error(errno.EDQUOT) if 'view3' in str(paths[1]) else replace(*paths)
    )
    with pytest.raises(InputError, match='quota exceeded'):
        train(tiny(CONFIG, birds, 'more', **options | {'default_hooks.view_bank.train_views': 4}))
    assert set(Path('banks').rglob('*.f16*')) == files


def test_complete_cache_is_readable_without_write_access_and_after_deletion(birds, monkeypatch):
    cache, model, loader = open_cache(birds, views=2)
    cache.encode_missing_views(model, loader)
    expected = cache.read_entries(torch.arange(84))
    monkeypatch.setattr('fcntl.flock', lambda *_: raise_os_error(errno.EROFS))
    reopened = FeatureCache('banks', model, loader.dataset, 2)
    reopened.reserve_directory()
    reopened.encode_missing_views(model, loader)
    shutil.rmtree('banks')
    close(reopened.read_entries(torch.arange(84)), expected, 0)


@pytest.mark.usefixtures('on_cpu')
def test_evaluations_and_later_runs_reuse_the_trunks_output(birds, monkeypatch):
    counts, options = count_trunk_images(monkeypatch), {'train_cfg.val_interval': 1}
    train(tiny(CONFIG, birds, 'live', **options))
    assert sum(counts) == 2 * 5 * 16 + 42  # two epochs of live steps, and one pass for two evaluations
    for expected in (2 * 42, 0):
        counts.clear()
        train(tiny(CONFIG, birds, f'cached{expected}', **options, **{'default_hooks.view_bank.train_views': 2}))
        assert sum(counts) == expected


def test_corrupt_image_is_not_reported_as_a_cache_error(birds):
    path = max(Path(shutil.copytree(birds, 'birds')).rglob('0003.jpg'))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r'^Cannot decode the image .*0003'):
        train(tiny(CONFIG, 'birds', 'work', **{'default_hooks.view_bank.train_views': 2}))
