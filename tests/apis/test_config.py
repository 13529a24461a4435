"""Config loading, and the validation of dataloader and evaluator configs."""

import re
import sys
from pathlib import Path

import pytest
import torch

from mmpartgcd.apis import evaluate, load_config, train
from mmpartgcd.apis.runner_keys import validate_runner_keys
from mmpartgcd.apis.training import build_runner
from mmpartgcd.engine.hooks import SafeCheckpointHook
from mmpartgcd.utils.errors import InputError
from tests.support import tiny

SIMGCD, PDISCONET = 'simgcd/simgcd_cub.py', 'pdisconet/parts4_cub.py'


@pytest.mark.parametrize(
    ('config', 'key', 'message'),
    [
        (SIMGCD, 'train_dataloder.batch_size', "Did you mean 'train_dataloader'"),
        (SIMGCD, 'test_dataloader.batchsize', "Did you mean 'batch_size'"),
        (SIMGCD, 'train_dataloader.dataset.labeled_fraction', "Did you mean 'labelled_fraction'"),
        (SIMGCD, 'train_dataloader.dataset.filter_cfg', "no key 'filter_cfg'"),
        (SIMGCD, 'train_dataloader.dataset.source.splt', "Did you mean 'split'"),
        (SIMGCD, 'train_dataloader.dataset.source.data_root', 'must not contain data_root'),
        (SIMGCD, 'train_dataloader.sampler.shuffle', "no key 'shuffle'"),
        (SIMGCD, 'test_dataloader.dataset.pipeline.1.cropsize', "Did you mean 'crop_size'"),
        (SIMGCD, 'test_evaluator.0.prefx', "Did you mean 'prefix'"),
        ('apl/simgcd_cub.py', 'model.losses.allmin', "Did you mean 'all_min'"),
        (PDISCONET, 'train_dataloader.dataset.pipeline.3.brightnes', "Did you mean 'brightness'"),
        (PDISCONET, 'val_dataloader.dataset.more_passes.fit.splt', "Did you mean 'split'"),
        (PDISCONET, 'val_dataloader.dataset.more_passes.crp', "Did you mean 'crop'"),
    ],
)
def test_unknown_keys_are_rejected_before_training(birds, config, key, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build_runner(tiny(config, birds, 'work', **{key: None}))


@pytest.mark.parametrize('config', [SIMGCD, PDISCONET])
@pytest.mark.parametrize('wrapper', ['RepeatDataset', 'ClassBalancedDataset', 'KFoldDataset', 'ConcatDataset', None])
def test_wrappers_around_seeded_datasets_are_rejected(birds, config, wrapper):
    cfg = tiny(config, birds, 'work')
    loader = cfg.train_dataloader
    if wrapper is None:
        loader.num_batch_per_epoch = 2
    elif wrapper == 'ConcatDataset':
        loader.dataset = dict(type=wrapper, datasets=[loader.dataset] * 2)
    else:
        arguments = {'RepeatDataset': dict(times=2), 'ClassBalancedDataset': dict(oversample_thr=0.1)}.get(wrapper, {})
        loader.dataset = dict(type=wrapper, dataset=loader.dataset, **arguments)
    with pytest.raises(InputError, match=r'sampler\.num_draws'):
        build_runner(cfg)


def test_misspelled_top_level_key_and_assigner_key_are_rejected(birds):
    cfg = tiny(SIMGCD, birds, 'work')
    cfg.optim_wraper = dict(optimizer=dict(lr=1.0))
    with pytest.raises(InputError, match="Did you mean 'optim_wrapper'"):
        train(cfg)
    with pytest.raises(InputError, match="Did you mean 'estimate_up_to'"):
        build_runner(tiny('kmeans/kmeans_cub.py', birds, 'work', **{'model.assigner.estimate_upto': 9}))


@pytest.mark.parametrize(
    ('statement', 'message'),
    [
        ('modle = dict(precision="fp32")', "Did you mean 'model'"),
        ('max_epochs = 3', "'max_epochs', which nothing reads"),
        ('auto_scale_lr = dict(enabel=True)', "Did you mean 'enable'"),
        ('env_cfg = dict(cudnn_benchmarks=False)', "Did you mean 'cudnn_benchmark'"),
        ('first_stage = dict(train_cgf=dict(max_epochs=3))', "Did you mean 'train_cfg'"),
    ],
)
def test_keys_that_the_runner_would_ignore_are_rejected(statement, message):
    Path('mine.py').write_text(f"_base_ = ['mmpartgcd::sptnet/sptnet_cub.py']\n{statement}\n")
    cfg = load_config('mine.py')
    with pytest.raises(InputError, match=message):
        train(cfg)
    with pytest.raises(InputError, match=message):
        evaluate(cfg, 'absent.pth')


def test_used_and_private_variables_are_accepted_and_renamed_overrides_are_converted():
    Path('mine.py').write_text(
        "_base_ = ['mmpartgcd::apl/simgcd_cub.py']\nepochs = 3\n_note = 1\ntrain_cfg = dict(max_epochs=epochs)\n"
    )
    cfg = load_config('mine.py', options={'model.neck.gradient_share': 0.5})
    validate_runner_keys(cfg)
    assert cfg.model.neck.straight_through_scale == 0.5 and 'gradient_share' not in cfg.model.neck


def test_overrides_apply_equally_to_several_configs():
    options = {'param_scheduler': dict(_delete_=True, type='ConstantLR')}
    for _ in range(2):
        assert load_config(SIMGCD, options=options).param_scheduler == dict(type='ConstantLR')


def test_unknown_checkpoint_hook_key_is_rejected_before_the_first_save():
    with pytest.raises(InputError, match="Did you mean 'interval'"):
        SafeCheckpointHook(intervall=1)


def test_stock_sampler_does_not_repeat_the_training_views(birds):
    cfg = tiny(SIMGCD, birds, 'work')
    cfg.train_dataloader.sampler = dict(type='DefaultSampler', shuffle=False)
    loader = build_runner(cfg).train_dataloader
    first_epoch, second_epoch = (next(iter(loader))['inputs'][0] for _ in range(2))
    assert not torch.equal(first_epoch, second_epoch)


def test_custom_imports_find_a_module_beside_the_config_and_from_its_saved_copy(monkeypatch):
    original_path = list(sys.path)
    for directory in ('project', 'child', 'work'):
        Path(directory).mkdir()
    Path('project/module_beside_config.py').write_text('VALUE = 7\n')
    Path('project/base.py').write_text("custom_imports = dict(imports=['module_beside_config'])\n")
    Path('child/config.py').write_text("_base_ = ['../project/base.py']\n")
    for path in ('project/base.py', 'child/config.py', 'work/saved.py'):
        monkeypatch.setattr(sys, 'path', list(original_path))
        load_config(path).dump('work/saved.py')
        assert sys.modules.pop('module_beside_config').VALUE == 7
        assert sys.path[: len(original_path)] == original_path


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ("custom_imports = dict(imports=['absent_module'])", 'absent_module'),
        ("_base_ = ['absent.py']", 'absent.py'),
        ('model = dict(', 'SyntaxError'),
    ],
)
def test_invalid_config_files_raise_input_errors(monkeypatch, text, message):
    monkeypatch.setattr(sys, 'path', list(sys.path))
    Path('config.py').write_text(text)
    with pytest.raises(InputError, match=message):
        load_config('config.py')
