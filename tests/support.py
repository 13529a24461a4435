"""Test helpers: paths, golden data, assertions and reduced configs."""

import functools
from pathlib import Path

import numpy as np
import pytest
import torch

from mmpartgcd.apis import load_config
from tests.tiny_classifiers import build_tiny_classifier_options

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / 'shared' / 'data'
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason='needs real annotations and photographs')

TINY_VIT = dict(model_name='deit_tiny_patch16_224', pretrained=False, img_size=32, patch_size=4, embed_dim=24, depth=2)
BASELINES = ('selex', 'infosieve', 'pim', 'cipr', 'dccl', 'promptcal', 'gpc', 'uno', 'rankstats', 'orca', 'cure')
LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')
_VIEW_SIZES = dict(CropViews=dict(short_side=36, crop_size=32), TransformedViews=dict(crop_size=32))
_SMALLER = {
    'model.head': dict(hidden_channels=32, out_channels=16),
    'model.more_heads.prompt': dict(hidden_channels=32, out_channels=16),
    'model.prompt': dict(frame_width=4),
    'model.losses.affinity': dict(num_compared=20),
    'model.losses.prompt_affinity': dict(num_compared=20),
    'model.states.queue': dict(size=40),
    'model.states.prompt_queue': dict(size=40),
    'model.states.alternation': dict(period=2),
    'model.states.aux_batch': dict(per_cluster=4),
    'first_stage.train_dataloader.sampler': dict(num_draws=48),
    'first_stage.train_cfg': dict(max_epochs=1),
}
_SHORTER = {
    'InfoMaxAssigner': ('model.assigner.steps', 5),
    'ClusterHierarchy': ('model.states.pseudo_labels.labeler.interval', 1),
    'GraphCommunities': ('model.states.pseudo_labels.labeler.num_neighbors', 4),
}


def load_golden(name):
    with np.load(ROOT / 'tests' / 'golden' / f'{name}.npz') as arrays:
        return {key: value if value.dtype.kind == 'U' else torch.from_numpy(value) for key, value in arrays.items()}


def mask_hidden_labels(labels, is_labelled):
    """Return the labels of both views, with -1 for unlabelled images."""
    return labels.long().where(is_labelled, -1).repeat(2)


def close(actual, expected, tolerance=1e-8):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_dtype=False, check_device=False)


def build_tiny_options(config, **overrides):
    """Return overrides that reduce ``config`` to 32-pixel images, two narrow blocks and two epochs."""
    cfg = load_config(config)
    options = {'model.precision': 'fp32', 'log_level': 'ERROR'}
    if cfg.default_hooks.checkpoint:
        options['default_hooks.checkpoint.interval'] = 1
    for loader in LOADERS:
        options |= {f'{loader}.batch_size': 8, f'{loader}.num_workers': 0}
    if cfg.model.type == 'mmpartgcd.PartClassifier':
        return options | build_tiny_classifier_options(cfg, TINY_VIT, LOADERS) | overrides
    options |= {f'model.backbone.{key}': value for key, value in TINY_VIT.items()}
    for prefix, stage in {'': cfg, 'first_stage.': cfg.get('first_stage', {})}.items():
        if stage.get('model', {}).get('backbone', {}).get('tail_blocks', 1) > TINY_VIT['depth']:
            options[f'{prefix}model.backbone.tail_blocks'] = TINY_VIT['depth']
    for loader in LOADERS:
        sizes = _VIEW_SIZES[cfg[loader].dataset.pipeline[1]['type'].removeprefix('mmpartgcd.')]
        options |= {f'{loader}.dataset.pipeline.1.{key}': size for key, size in sizes.items()}
    if 'head' in cfg.model:
        options['train_cfg.max_epochs'] = 2
    for owner, changes in _SMALLER.items():
        component = functools.reduce(lambda parent, key: (parent or {}).get(key), owner.split('.'), cfg)
        if component and not str(component.get('type')).endswith(('CosineHead', 'LinearHead')):
            options |= {f'{owner}.{key}': value for key, value in changes.items()}
            if 'expanded_channels' in component:
                options[f'{owner}.expanded_channels'] = 32
    kinds = (str(cfg.model.get('assigner', {}).get('type')), str(cfg.model.get('states')))
    options |= {key: value for kind, (key, value) in _SHORTER.items() if kind in ''.join(kinds)}
    return options | overrides


def tiny(config, data_root, work_dir, **overrides):
    cfg = load_config(config, data_root, work_dir, options=build_tiny_options(config, **overrides))
    if reference := cfg.get('first_stage', {}).get('model', {}).get('states', {}).get('reference'):
        reference.data_root = str(Path(data_root, 'images'))
    return cfg


def build_tiny_arguments(config, **overrides):
    return ['--cfg-options', *(f'{key}={value}' for key, value in build_tiny_options(config, **overrides).items())]


def read_state_dict(path):
    return torch.load(path)['state_dict']
