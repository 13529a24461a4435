"""Properties that a GPU run requires, checked on any device."""

import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine.runner import EpochBasedTrainLoop
from PIL import Image
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from mmpartgcd.apis import train
from mmpartgcd.apis.training import build_runner
from mmpartgcd.engine.device_images import DeviceImages
from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.onednn import FastLinearLayers
from tests.support import TINY_VIT, close, read_state_dict, tiny


class SynchronizationRecorder(TorchDispatchMode):
    """Records the operations that force a host-device synchronization: scalar reads and data-dependent shapes."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        has_boolean_index = name in ('index', 'index_put_') and any(
            i is not None and i.dtype == torch.bool for i in args[1]
        )
        if has_boolean_index or name in (
            '_local_scalar_dense',
            'nonzero',
            'masked_select',
            '_unique2',
            'bincount',
            'equal',
        ):
            self.operations.append(name)
        return func(*args, **(kwargs or {}))


class HostCopyRecorder(TorchFunctionMode):
    """Records device-to-host copies, which bypass the dispatcher for CPU tensors."""

    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func in (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.cpu):
            self.operations.append(func.__name__)
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    'config',
    ['apl/simgcd', 'apl/cms', *(f'{n}/{n}' for n in ('gcd', 'selex', 'infosieve', 'uno', 'orca', 'rankstats'))],
)
def test_step_has_no_host_synchronization(birds, config):
    options = {'optim_wrapper.clip_grad.max_norm': 2.0, 'default_hooks.logger.interval': 50}
    runner, recorder = build_runner(tiny(f'{config}_cub.py', birds, 'work', **options)), SynchronizationRecorder()
    run_iter = runner.train_loop.run_iter

    def run_recorded_iter(index, batch):
        if index != 2:
            return run_iter(index, batch)
        with recorder, HostCopyRecorder(recorder.operations):
            run_iter(index, batch)

    runner.train_loop.run_iter = run_recorded_iter
    runner.train()
    assert runner.iter == 10 and recorder.operations == []


def test_device_cache_equals_disk_cache(birds):
    for on_device in (True, False):
        options = {'default_hooks.view_bank.on_device': on_device, 'train_dataloader.num_workers': 1}
        train(tiny('cpu/apl_simgcd_cub.py', birds, str(on_device), **options))
    close(read_state_dict('True/epoch_2.pth'), read_state_dict('False/epoch_2.pth'), 0)


@pytest.mark.parametrize('config', ['cpu/apl_residual_simgcd_cub.py', 'cpu/apl_cms_cub.py', 'cpu/gcd_cub.py'])
def test_cached_view_loop_equals_the_stock_loop(birds, config, monkeypatch):
    """On a GPU, this compares the CUDA graph with eager steps."""
    stock = tiny(config, birds, 'stock')
    del stock.train_cfg['by_epoch']
    stock.train_cfg.type = 'EpochBasedTrainLoop'
    train(stock)
    monkeypatch.setattr(EpochBasedTrainLoop, 'run_iter', lambda *args: pytest.fail('the data loader was used'))
    train(tiny(config, birds, 'cached', **{'train_cfg.cuda_graph': True}))
    close(
        read_state_dict('cached/epoch_2.pth'),
        read_state_dict('stock/epoch_2.pth'),
        1e-5 if torch.cuda.is_available() else 0,
    )


def test_crops_on_the_device_equal_those_of_the_pipeline(birds, tmp_path):
    rng, data_root = np.random.default_rng(0), shutil.copytree(birds, tmp_path / 'resized')
    for path in data_root.rglob('*.jpg'):
        Image.open(path).resize(rng.integers(20, 90, 2).tolist()).save(path)
    runner = build_runner(tiny('simgcd/simgcd_cub.py', data_root, 'work'))
    model, loader = runner.model, runner.train_dataloader
    expected = [model.data_preprocessor(batch)['inputs'] for batch in loader]
    (images := DeviceImages(model, loader)).attach_to_dataset(model, loader.dataset)
    close([model.data_preprocessor(batch)['inputs'] for batch in loader], expected, 0)
    with (recorder := SynchronizationRecorder()):
        images.read_entries(torch.arange(2))
    assert recorder.operations == []


def test_training_from_device_images_equals_the_stock_loop(birds, monkeypatch):
    config = 'cms/cms_cub.py'  # which also encodes augmented views between epochs
    options = {'optim_wrapper.optimizer.lr': 0.001}
    train(tiny(config, birds, 'stock', **options))
    monkeypatch.setattr(EpochBasedTrainLoop, 'run_iter', lambda *args: pytest.fail('the data loader was used'))
    options |= {'default_hooks.view_bank.device_images': True, 'train_cfg.cuda_graph': True}
    train(tiny(config, birds, 'device', **options))
    close(read_state_dict('device/epoch_2.pth'), read_state_dict('stock/epoch_2.pth'), 1e-4)


def test_device_images_reject_a_pipeline_with_other_augmentations(birds):
    with pytest.raises(InputError, match='no area_range'):
        train(
            tiny(
                'part_clustering/self_training_cub.py', birds, 'work', **{'default_hooks.view_bank.device_images': True}
            )
        )


def test_augmentation_on_the_device_trains(birds):
    config = 'pdisconet/device_augmentation_cub.py'
    cfg = tiny(config, birds, 'work', **{'model.data_preprocessor.augment.3.size': 32})
    runner = build_runner(cfg)
    batch = next(iter(runner.train_dataloader))
    first, second = (runner.model.data_preprocessor(batch, True)['inputs'] for _ in range(2))
    assert first.shape == (8, 3, 32, 32) and not torch.equal(first, second)
    train(cfg)
    first_epoch, second_epoch = (read_state_dict(f'work/epoch_{epoch}.pth')['neck.prototypes'] for epoch in (1, 2))
    assert not torch.equal(first_epoch, second_epoch)


@pytest.mark.skipif(not shutil.which('g++'), reason='torch.compile needs a compiler')
def test_compiled_trunk_matches_eager_mode():
    backbone, images = SplitViT(**TINY_VIT, precision='fp32'), torch.randn(2, 3, 32, 32)
    eager, backbone.compile_trunk = backbone.run_trunk(images), True
    close(backbone.run_trunk(images), eager, 1e-4)


def test_fast_linear_layers_keep_values_and_gradients():
    inputs, weight, bias = torch.randn(4, 300, 256), torch.randn(256, 256), torch.randn(256)
    expected = F.linear(inputs, weight, bias)
    with FastLinearLayers():
        close(F.linear(inputs, weight, bias), expected, 1e-4)
        with torch.autocast('cpu', torch.bfloat16):
            for _ in range(2):
                close(F.linear(inputs, weight, bias) / 16, expected / 16, 0.03)
        assert F.linear(inputs.requires_grad_(), weight, bias).requires_grad
