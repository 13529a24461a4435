"""MMEngine's and mmpretrain's own features work, or are rejected before the first step."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook
from mmengine.runner import CheckpointLoader

from mmpartgcd.apis import evaluate, load_config, train
from mmpartgcd.apis.runner_builder import build_runner, get_global_batch_size
from mmpartgcd.engine.optim import FiniteCheckOptimWrapper
from mmpartgcd.utils.checkpoints import load_checkpoint
from mmpartgcd.utils.errors import InputError
from tests.support import close, read_state_dict, tiny

SIMGCD, SPTNET, PDISCONET = 'simgcd/simgcd_cub.py', 'sptnet/sptnet_cub.py', 'pdisconet/parts4_cub.py'
EMA = {'custom_hooks': [dict(type='EMAHook', momentum=0.3)]}
VISUALIZATION = {'default_hooks.visualization': dict(type='VisualizationHook', enable=True, interval=100)}
VISUALIZER = {'visualizer': dict(type='UniversalVisualizer', vis_backends=[dict(type='LocalVisBackend')])}
PLATEAU = dict(_delete_=True, type='ReduceOnPlateauLR', monitor='gcd/all', rule='greater')


@pytest.mark.parametrize(
    ('config', 'options', 'message'),
    [
        ('cms/cms_cub.py', EMA, 'EMAHook does not support model.assigner'),
        ('uno/uno_cub.py', EMA, 'EMAHook does not support model.states'),
        ('dff/dff_cub.py', EMA, 'EMAHook requires optimizer steps'),
        ('cpu/simgcd_cub.py', EMA, 'EMAHook does not support warm_start.centre'),
        (SIMGCD, {'default_hooks.checkpoint.by_epoch': False}, 'cannot resume within an epoch'),
        (SIMGCD, {'default_hooks.checkpoint.save_best': 'auto'}, 'hidden labels'),
        (SIMGCD, {'default_hooks.checkpoint': dict(save_best='gcd/all', rule='greater')}, 'hidden labels'),
        (SIMGCD, {'custom_hooks': [dict(type='EarlyStoppingHook', monitor='gcd/all', rule='greater')]}, 'hidden'),
        (SIMGCD, {'param_scheduler': PLATEAU}, 'hidden labels'),
        (SIMGCD, VISUALIZATION, 'PartOverlayHook'),
        (PDISCONET, VISUALIZATION, 'UniversalVisualizer'),
        (PDISCONET, VISUALIZATION | VISUALIZER, 'num_classes=6'),
        (PDISCONET, {'default_hooks.checkpoint.save_best': 'auto'}, 'ambiguous'),
        ('part_clustering/self_training_cub.py', {'model.assigner.estimate_up_to': 12}, 'with a frozen config'),
        (SPTNET, {'model.states.alternation.period': 6}, r'period=6 must be in \[2, 5\]'),
        (SPTNET, {'optim_wrapper.accumulative_counts': 2}, 'accumulative_counts must be 1'),
    ],
)
def test_unsupported_feature_is_rejected_before_the_first_step(birds, monkeypatch, config, options, message):
    monkeypatch.setattr(FiniteCheckOptimWrapper, 'step', lambda self: pytest.fail('training started'))
    with pytest.raises(InputError, match=message):
        train(tiny(config, birds, 'work', **options))


def test_ema_weights_are_evaluated_saved_and_resumed(birds):
    metrics = train(tiny(SIMGCD, birds, 'work', **EMA))
    checkpoint = torch.load('work/epoch_2.pth')
    key = 'head.prototypes.weight'
    assert not torch.equal(checkpoint['state_dict'][key], checkpoint['ema_state_dict'][f'module.{key}'])
    assert evaluate(tiny(SIMGCD, birds, 'work'), 'work/epoch_2.pth') == metrics
    assert train(tiny(SIMGCD, birds, 'resumed', **EMA), resume='work/epoch_1.pth') == metrics
    close(read_state_dict('resumed/epoch_2.pth'), checkpoint['state_dict'], 0)


def test_part_classifier_saves_its_best_checkpoint_and_visualizations(birds):
    options = {
        'train_cfg.max_epochs': 1,
        'model.head.num_classes': 6,
        'default_hooks.checkpoint': dict(save_best='parts/nmi', rule='greater'),
    }
    metrics = train(tiny(PDISCONET, birds, 'work', **options, **VISUALIZATION, **VISUALIZER))
    assert list(Path('work').rglob('vis_image/*.png'))
    (best,) = Path('work').glob('best_*.pth')
    assert evaluate(tiny(PDISCONET, birds, 'work', **options), best) == metrics


def test_autotuning_is_disabled_only_while_evaluating_varying_shapes(birds):
    observed = set()

    class AutotuningProbe(Hook):
        def _before_iter(self, runner, batch_idx, data_batch=None, mode='train'):
            observed.add((mode, torch.backends.cudnn.benchmark))

    runner = build_runner(tiny(PDISCONET, birds, 'work', **{'train_cfg.val_interval': 1}))
    runner.register_hook(AutotuningProbe())
    runner.train()
    assert observed == {('train', True), ('val', False)}


@pytest.mark.parametrize(('config', 'factor'), [(SIMGCD, 1 / 16), ('pdiscoformer/pdiscoformer_cub.py', 1 / 2)])
def test_learning_rate_scales_by_the_recipes_rule(birds, config, factor):
    runner = build_runner(tiny(config, birds, 'work', **{'auto_scale_lr.enable': True}))  # a batch of 8
    wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    original_rates = [group['lr'] for group in wrapper.param_groups]
    runner.scale_lr(wrapper, runner.auto_scale_lr)
    assert [group['lr'] for group in wrapper.param_groups] == pytest.approx([factor * lr for lr in original_rates])


def test_global_batch_size_matches_the_config_unless_overridden(birds, monkeypatch):
    monkeypatch.setattr('mmpartgcd.apis.runner_builder.get_world_size', lambda: 3)
    Path('custom.py').write_text(f"_base_ = ['mmpartgcd::{SIMGCD}']\ntrain_dataloader = dict(batch_size=64)")
    assert get_global_batch_size(load_config(SIMGCD)) == 128
    assert get_global_batch_size(load_config(SIMGCD, options={'train_dataloader.batch_size': 128})) == 3 * 128
    assert get_global_batch_size(load_config('custom.py')) == 3 * 64
    with pytest.raises(InputError, match='128 is not divisible by 3 processes'):
        train(load_config(SPTNET, birds, 'work'))
    assert not Path('work/first_stage').exists()


def test_checkpoint_saved_under_numpy_1_loads():
    torch.save({'meta': {'score': np.float64(0.5), 'history': np.ones(2), 'config': 'text'}}, 'current.pth')
    with zipfile.ZipFile('current.pth') as source, zipfile.ZipFile('old.pth', 'w') as destination:
        for name in source.namelist():
            destination.writestr(name, source.read(name).replace(b'numpy._core', b'numpy.core'))
    assert load_checkpoint('old.pth')['meta']['score'] == 0.5
    assert CheckpointLoader.load_checkpoint('old.pth', 'cpu')['meta']['config'] == 'text'


def test_loading_for_other_models_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    monkeypatch.setattr(torch.hub, 'download_url_to_file', lambda *args, **kwargs: pytest.fail('a download started'))
    Path('hub/checkpoints').mkdir(parents=True)
    torch.save({'weight': 1}, 'hub/checkpoints/resnet-0123abcd.pth')
    url = 'http://127.0.0.1/resnet-0123abcd.pth'
    assert CheckpointLoader.load_checkpoint(url, 'cpu') == load_checkpoint(url) == {'weight': 1}

    torch.save([1, 2], 'list.pth')
    with torch.serialization.safe_globals([np.ndarray]):
        assert CheckpointLoader.load_checkpoint('list.pth', 'cpu') == [1, 2]
        assert np.ndarray in torch.serialization.get_safe_globals()
    with pytest.raises(FileNotFoundError):
        CheckpointLoader.load_checkpoint('missing.pth', 'cpu')
