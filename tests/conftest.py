import copy
import functools
import gc
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from mmengine.config import Config
from PIL import Image

from mmpartgcd.datasets import draw_birds
from mmpartgcd.utils.allocator import configure_garbage_collector
from tests.support import ROOT

_BIRD_COUNTS = dict(num_classes=6, train_per_class=7, test_per_class=2)

settings.register_profile('quick', max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile('quick')
torch.set_num_threads(1)
configure_garbage_collector()


def pytest_runtest_logstart():
    """Exclude the surviving objects from later garbage collections, since every training run starts with one."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # extension modules report the objects that are alive at exit as leaks


@pytest.fixture(scope='session', autouse=True)
def _cache_shipped_configs():
    """Parse each file in configs/ once. MMEngine takes about 0.1 s for a config and its bases."""
    parse = Config._file2dict
    parse_cached = functools.cache(parse)

    def parse_config(filename, *args, **kwargs):
        if (path := Path(filename).resolve()).is_relative_to(ROOT / 'configs'):
            return copy.deepcopy(parse_cached(str(path), *args, **kwargs))
        return parse(filename, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Config, '_file2dict', staticmethod(parse_config))
        yield


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Redirect feature caches to the test's temporary directory, and keep the shared cache of downloaded weights."""
    cache = os.environ.get('XDG_CACHE_HOME', '~/.cache')
    monkeypatch.setenv('HF_HOME', os.environ.get('HF_HOME', os.path.expanduser(f'{cache}/huggingface')))
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('OMP_NUM_THREADS', '1')
    monkeypatch.setattr('mmengine.config.config.FormatCode', lambda text, **_: (text, False))  # slow, and cosmetic
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def birds(tmp_path_factory):
    """Return a synthetic dataset of 6 classes and 42 training images. Under CUB's split, classes 0 and 5 are known."""
    return draw_birds(tmp_path_factory.mktemp('birds'), **_BIRD_COUNTS)


@pytest.fixture(scope='session')
def small_birds(tmp_path_factory):
    """Return ``birds`` at 36 pixels, which decode faster. Their boxes are not rescaled."""
    root = draw_birds(tmp_path_factory.mktemp('small_birds'), **_BIRD_COUNTS)
    for path in root.rglob('*.jpg'):
        Image.open(path).resize((36, 36)).save(path)
    keypoints = np.loadtxt(root / 'parts/part_locs.txt')
    keypoints[:, 2:4] *= 36 / 256
    np.savetxt(root / 'parts/part_locs.txt', keypoints, '%d %d %.2f %.2f %d')
    return root


@pytest.fixture
def on_cpu(monkeypatch):
    """Disable CUDA for Runners, and return the environment variables that disable it in subprocesses."""
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'cpu')
    return {'CUDA_VISIBLE_DEVICES': ''}
