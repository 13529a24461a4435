"""The constructor's check of the declared data flow, and the rejection of mistyped config keys."""

import copy
from pathlib import Path

import pytest
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope

from mmpartgcd.apis import load_config
from mmpartgcd.models.heads import CosineHead
from mmpartgcd.registry import MODELS
from mmpartgcd.utils.errors import InputError
from tests.support import BASELINES, ROOT, build_tiny_options

MEMORY_BANK = dict(type='mmpartgcd.MemoryBank')


def load_tiny_config(config, **options):
    cfg = load_config(config, options=build_tiny_options(config) | options)
    if 'num_classes' in cfg.model:
        cfg.model.update(num_classes=6, num_known=2)
    elif 'head' in cfg.model:
        cfg.model.head.num_classes = 6
    return cfg


def build_model(model_cfg):
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        return MODELS.build(model_cfg)


@pytest.mark.parametrize(
    ('config', 'options', 'message'),
    [
        ('cms/cms', {'model.states.memory': None}, "losses.mean_shift reads 'memory', which no component provides"),
        (
            'cms/cms',
            {'model.states.second': MEMORY_BANK},
            "states.memory and model.states.second both provide 'memory'",
        ),
        ('cms/cms', {'model.assigner.reads': 'embedding'}, "assigner reads 'embedding'.*Did you mean 'embeddings'"),
        ('cms/cms', {'model.losses.supcon.reads.labels': 'lables'}, "Did you mean 'labels'"),
        ('cms/cms', {'model.states.memory.reads.features': 'logits'}, r"unknown keys \['features'\]"),
        ('cms/cms', {'model.states.progress': MEMORY_BANK}, 'is reserved'),
        ('cms/cms', {'model.states.memory.type': 'mmpartgcd.InfoNCELoss'}, 'must be a MethodState'),
        ('cms/cms', {'model.losses.meanshift.loss_weight': 2}, "no loss 'meanshift'. Did you mean 'mean_shift'"),
        ('orca/orca', {'model.states.memory': MEMORY_BANK}, "states.memory reads 'embeddings'"),
        ('gcd/gcd', {'model.states.batch.type': 'mmpartgcd.ClusterBatch'}, "states.batch reads 'pseudo_labels'"),
        ('gcd/gcd', {'model.more_heads.extra.type': 'mmpartgcd.CosineHead'}, "reads 'extra_features'"),
        ('promptcal/promptcal', {'model.teacher_momentum': None}, "reads 'teacher_features'"),
        ('scops/scops', {'model.losses.equivariance': None}, "reads 'warped_logits'"),
        ('scops/scops', {'model.losses.second.type': 'mmpartgcd.MaskedEquivarianceLoss'}, 'both provide'),
    ],
)
def test_constructor_rejects_an_inconsistent_data_flow(config, options, message):
    with pytest.raises(InputError, match=message):
        build_model(load_tiny_config(f'{config}_cub.py', **options).model)


def test_an_output_must_have_its_declared_shape():
    class TransposedHead(CosineHead):
        def forward(self, features):
            return {'logits': self.prototypes(features).T}

    model_cfg = load_tiny_config('rankstats/rankstats_cub.py').model
    model = build_model(dict(model_cfg, head=dict(type=TransposedHead)))
    with pytest.raises(InputError, match=r"model.head declares 'logits' with shape \(B, 6\), got \(6, 4\)"):
        model.compute_losses(torch.randn(4, 3, 32, 32), torch.arange(4), torch.zeros(4, dtype=torch.long))


def test_compute_losses_leaves_the_state_unchanged_until_the_update():
    model = build_model(load_tiny_config('promptcal/promptcal_cub.py').model)
    before = copy.deepcopy(model.state_dict())
    model.compute_losses(torch.randn(4, 3, 32, 32), torch.arange(4), torch.tensor([0, -1, 0, -1]))
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    model.states.apply_updates(model)
    assert model.states.queue.labels.tolist() == [0, -1, 0, -1]


@pytest.mark.parametrize(
    ('config', 'expected'),
    [
        *((f'{directory}/{name}', True) for name in ('simgcd', 'cms', 'gcd', 'selex') for directory in (name, 'apl')),
        *((f'{name}/{name}', False) for name in ('sptnet', 'promptcal', 'dccl', 'uno')),
        ('pdisconet/simgcd', False),
    ],
)
def test_is_step_static_has_the_expected_value_per_method(config, expected):
    assert build_model(load_tiny_config(f'{config}_cub.py').model).is_step_static is expected


def iter_component_configs(config):
    if 'type' in config:
        yield config
    for value in config.values():
        if isinstance(value, dict):
            yield from iter_component_configs(value)


def test_every_model_component_rejects_an_unknown_key():
    methods = ('sptnet', 'cms', *BASELINES, 'pdisconet', 'huang', 'dff', 'dino_vit', 'scops', 'choudhury')
    checked_types = {'mmpartgcd.VGGFeatures'}  # as a describer, it is built only at the first step
    for config in (*(f'{name}/{name}_cub.py' for name in methods), 'cpu/apl_residual_simgcd_cub.py'):
        model_cfg = load_tiny_config(config).model
        for component in iter_component_configs(model_cfg):
            if component['type'] not in checked_types or (component is model_cfg.backbone and config.startswith('dff')):
                checked_types.add(component['type'])
                component['mistyped_key'] = 1
                with pytest.raises((InputError, TypeError), match='mistyped_key'):
                    build_model(model_cfg)
                del component['mistyped_key']


@pytest.mark.parametrize(
    ('paramwise_cfg', 'message'),
    [
        (dict(flat_decay_mul=0), "mean 'flat_decay_mult'"),
        (dict(custom_keys={'head': dict(lr_mul=2)}), "mean 'lr_mult'"),
    ],
)
def test_mistyped_paramwise_key_is_rejected(paramwise_cfg, message):
    optim_wrapper = dict(load_config('simgcd/simgcd_cub.py').optim_wrapper, paramwise_cfg=paramwise_cfg)
    with DefaultScope.overwrite_default_scope('mmpretrain'), pytest.raises(InputError, match=message):
        build_optim_wrapper(torch.nn.Linear(2, 2), optim_wrapper)


def write_child_config(base, source):
    Path('child.py').write_text(f"_base_ = ['mmpartgcd::{base}']\n{source}\n")
    return 'child.py'


@pytest.mark.parametrize(
    ('source', 'message'),
    [
        ('model = dict(losses=dict(allmin=None))', "no key 'allmin'. Did you mean 'all_min'"),
        ('model = dict(states=dict(memroy=None))', "no key 'memroy'"),
        ('default_hooks = dict(warmstart=None)', "no key 'warmstart'"),
    ],
)
def test_config_file_cannot_disable_an_unknown_entry(source, message):
    with pytest.raises(InputError, match=message):
        load_config(write_child_config('apl/cms_cub.py', source))


def test_config_file_disables_an_inherited_loss_and_its_saved_copy_loads():
    cfg = load_config(write_child_config('apl/ablations/all_min_cars.py', 'model = dict(losses=dict(all_min=None))'))
    cfg.dump('saved.py')
    Path('grandchild.py').write_text("_base_ = ['saved.py']\n")
    for path in ('saved.py', 'grandchild.py'):
        losses = load_config(path).model.losses
        assert losses.all_min is None and losses.diversity is None


def test_cpu_sptnet_recipes_state_their_purpose():
    for name in ('sptnet_cub.py', 'apl_sptnet_cub.py'):
        assert 'only exercises the code' in (ROOT / 'configs/cpu' / name).read_text()
