"""Method states in a run: the epoch, resuming, and the hook-style config keys that the docs show."""

import json
import shutil
from pathlib import Path

import pytest
import timm
import torch

from mmpartgcd.apis import load_config, train
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.migrations import migrate_config
from tests.support import TINY_VIT, close, read_state_dict, tiny


def test_iteration_based_loop_is_rejected_before_the_first_step(birds):
    cfg = tiny('simgcd/simgcd_cub.py', birds, 'work')
    cfg.train_cfg, cfg.param_scheduler = dict(by_epoch=False, max_iters=4), None
    with pytest.raises(InputError, match='IterBasedTrainLoop never advances the epoch'):
        train(cfg)
    assert not list(Path('work').glob('*.pth'))


def test_run_without_the_state_hook_is_rejected(birds):
    cfg = tiny('simgcd/simgcd_cub.py', birds, 'work')
    del cfg.default_hooks['progress']
    with pytest.raises(InputError, match='exactly one MethodStateHook, got 0'):
        train(cfg)


def test_resumed_reference_batch_uses_the_pretrained_backbone(birds):
    torch.save(timm.create_model(**TINY_VIT, num_classes=0).state_dict(), 'pretrained.pth')
    options = {'model.backbone.pretrained': 'pretrained.pth', 'first_stage.train_cfg.max_epochs': 2}
    train(tiny('promptcal/promptcal_cub.py', birds, 'work', **options, **{'train_cfg.max_epochs': 1}))
    first_stage = load_config('work/first_stage/promptcal_cub.py', work_dir='resumed')
    train(first_stage, resume='work/first_stage/epoch_1.pth')
    close(read_state_dict('resumed/epoch_2.pth'), read_state_dict('work/first_stage/epoch_2.pth'), 0)


def test_result_of_two_stages_keeps_the_first_stage_metrics(birds):
    train(tiny('sptnet/sptnet_cub.py', birds, 'work', **{'train_cfg.max_epochs': 1}))
    first_stage_metrics = json.loads(Path('work/first_stage/metrics.json').read_text())
    assert 'gcd/all' in first_stage_metrics
    assert json.loads(Path('work/result.json').read_text())['first_stage_metrics'] == first_stage_metrics

    # A second stage that starts from another checkpoint does not report the first stage in its directory.
    shutil.copytree('work/first_stage', 'other/first_stage')
    options = {'train_cfg.max_epochs': 1, 'load_from': 'work/first_stage/epoch_1.pth'}
    train(tiny('sptnet/sptnet_cub.py', birds, 'other', **options), resume=True)
    assert 'first_stage_metrics' not in json.loads(Path('other/result.json').read_text())


@pytest.mark.parametrize('value', ['elsewhere', None])
def test_reference_hook_options_are_passed_to_the_state(value):
    key = 'first_stage.default_hooks.reference' + ('.data_root' if value else '')
    first_stage = load_config('promptcal/promptcal_cub.py', options={key: value}).first_stage
    assert first_stage.model.states.reference == (value and dict(type='mmpartgcd.ReferenceBatch', data_root=value))
    assert 'reference' not in first_stage.default_hooks


def test_hook_types_in_a_user_config_are_migrated_to_states():
    Path('mine.py').write_text(
        "_base_ = ['mmpartgcd::gcd/gcd_cub.py']\n"
        "_refresher = dict(type='mmpartgcd.BalancedClusters')\n"
        "default_hooks = dict(clusters=dict(type='mmpartgcd.RefreshHook', refresher=_refresher))\n"
        "custom_hooks = [dict(type='mmpartgcd.ClusterBatchHook', priority='LOW'), dict(type='mmpartgcd.TeacherHook')]\n"
    )
    cfg = load_config('mine.py')
    assert list(cfg.model.states.values()) == [
        dict(type='mmpartgcd.PseudoLabels', labeler=dict(type='mmpartgcd.BalancedClusters')),
        dict(type='mmpartgcd.ClusterBatch'),
    ]
    assert cfg.custom_hooks == [] and 'clusters' not in cfg.default_hooks


def test_hook_override_in_a_user_config_updates_the_inherited_state():
    Path('mine.py').write_text(
        "_base_ = ['mmpartgcd::selex/selex_cub.py']\ndefault_hooks = dict(refresh=dict(refresher=dict(interval=3)))\n"
    )
    labeler = load_config('mine.py').model.states.pseudo_labels.labeler
    assert labeler == dict(type='mmpartgcd.ClusterHierarchy', interval=3)


@pytest.mark.parametrize('method', ['promptcal', 'dccl', 'sptnet'])
def test_migration_is_idempotent(method):
    config = load_config(f'{method}/{method}_cub.py').to_dict()
    assert migrate_config(config) == config
