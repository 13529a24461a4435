"""The migration table: names in files of earlier releases, and their current equivalents.

Every function here is idempotent, and leaves current files unchanged.
"""

import re
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from .errors import InputError

if TYPE_CHECKING:  # `predict` imports this module, and neither MMEngine nor timm
    from mmengine.config import Config

#: The version in ``meta['mmpartgcd_format']`` of new checkpoints.
CHECKPOINT_FORMAT = 3

#: Registered types, without the ``mmpartgcd.`` scope.
RENAMED_TYPES = {
    'AlternationHook': 'AlternatingPhase',
    'BestHeadHook': 'HeadLossTracker',
    'CentreEquivarianceLoss': 'CenterEquivarianceLoss',
    'ClusterBatchHook': 'ClusterBatch',
    'ColourVarianceLoss': 'ColorVarianceLoss',
    'ColourViews': 'ColorViews',
    'CropCentre': 'CenterCropWithAnnotations',
    'DeferredInfoHook': 'DeferredRuntimeInfoHook',
    'DescribedViT': 'DualEncoderViT',
    'DrawPartMask': 'RasterizePartMask',
    'EqualShapeBatches': 'GroupByShapeBatchSampler',
    'ExplainedClassTokenNeck': 'ClassTokenWithPartsNeck',
    'GuardedOptimWrapper': 'FiniteCheckOptimWrapper',
    'InformationAssigner': 'InfoMaxAssigner',
    'MemoryHook': 'MemoryBank',
    'NeighbourClusters': 'SelectiveNeighborClusters',
    'NoStepsLoop': 'FitOnlyTrainLoop',
    'ReferenceBatchHook': 'ReferenceBatch',
    'RefreshHook': 'PseudoLabels',
    'SelectiveNeighbourAssigner': 'SelectiveNeighborAssigner',
    'SpreadLoss': 'SCOPSConcentrationLoss',
    'TrainedOnlyConstructor': 'TrainableParamsOptimWrapperConstructor',
    'ViewBankHook': 'FeatureCacheHook',
}

#: Constructor parameters, by the current name of their type.
RENAMED_PARAMETERS = {
    'WhitenedAssigner': {'neighbours': 'num_neighbors'},
    'AffinityLoss': {'neighbours': 'num_neighbors'},
    'BalancedSampler': {'favour_labelled': 'favor_labelled'},
    'ColorViews': {'jitter': 'jitter_prob', 'grey': 'grayscale_prob', 'both': 'augment_first_view'},
    'WardAssigner': {'neighbours': 'num_neighbors'},
    'CosegmentationNeck': {'interval': 'sample_stride', 'elbow': 'elbow_ratio', 'min_votes': 'min_vote_fraction'},
    'DeepLabNeck': {'enlarge': 'upsample_factor'},
    'GraphCommunities': {'neighbours': 'num_neighbors', 'smallest': 'min_cluster_size'},
    'MaskedEquivarianceLoss': {'bend': 'control_point_jitter'},
    'MeanShiftContrastiveLoss': {'neighbours': 'num_neighbors', 'weight': 'neighbor_weight'},
    'MomentumPrototypes': {'refresher': 'labeler'},
    'PartlyFrozenTIMM': {'trained': 'trainable_patterns', 'batch_statistics': 'update_frozen_norm_stats'},
    'PromptedViT': {'num_read': 'num_output_prompts', 'prompted_blocks': 'num_prompted_blocks'},
    'PartQueryNeck': {'gradient_share': 'straight_through_scale'},
    'PseudoLabels': {'refresher': 'labeler'},
    'ResidualPooling': {'gain': 'residual_scale', 'start': 'init_scale', 'focus': 'saliency_exponent'},
    'SecondStageHook': {'fresh': 'reinitialized_modules'},
    'RankStatisticsLoss': {'top': 'topk'},
    'SplineEquivarianceLoss': {'bend': 'control_point_jitter'},
    'SwappedSinkhornLoss': {'reserved': 'num_reserved_classes'},
}

#: Keys of ``default_hooks`` that are now keys of ``model.states``.
HOOK_KEYS_TO_STATES = {
    'alternation': 'alternation',
    'best_head': 'best_head',
    'memory': 'memory',
    'reference': 'reference',
    'refresh': 'pseudo_labels',
    'side_batch': 'aux_batch',
}
#: The current types of the hooks that are now states.
_STATE_TYPES = ('AlternatingPhase', 'ClusterBatch', 'HeadLossTracker', 'MemoryBank', 'PseudoLabels', 'ReferenceBatch')

#: State-dict keys, as patterns that match from the start of a key, and their replacements.
RENAMED_STATE_KEYS = {
    r'assigner\.fitted_certainty$': 'assigner.fitted_entropy_weight',
    r'backbone\.untuned\.': 'backbone.frozen_attention.',
    r'neck\.centres$': 'neck.centers',
    r'neck\.pooling\.usual$': 'neck.pooling.part_means',
    r'neck\.scene$': 'neck.coarse_centers',
    r'teacher\.': 'states.teacher.',
    r'losses\.(\w+?)(?<!affinity)\.queue': r'losses.\1_affinity.queue',
    r'losses\.(\w*)affinity\.queue$': r'states.\1queue.features',
    r'losses\.(\w*)affinity\.queue_labels$': r'states.\1queue.labels',
}

#: State-dict keys that no model has any more.
REMOVED_STATE_KEYS = ('assigner.memory_categories', 'assigner.memory_trust', 'assigner.merges')

#: Empty buffers, and the checkpoint format from which on they are always saved.
ADDED_BUFFERS = {'centring.mean': 2}

#: Checkpoints before this format do not store their normalization, which was ImageNet's unless the config set one.
_NORMALIZATION_FORMAT = 3
IMAGENET_STATISTICS = {'data_preprocessor.mean': (0.485, 0.456, 0.406), 'data_preprocessor.std': (0.229, 0.224, 0.225)}


def migrate_checkpoint(checkpoint: dict, model: nn.Module) -> None:
    """Update in place the state dict in ``checkpoint``, or ``checkpoint`` itself if it is one, for ``model``."""
    version = checkpoint.get('meta', {}).get('mmpartgcd_format', 1)
    state_dict, expected = checkpoint.get('state_dict', checkpoint), model.state_dict()
    for old_key in list(state_dict):
        key = old_key.removeprefix('module.')
        if key not in expected:
            for pattern, replacement in RENAMED_STATE_KEYS.items():
                key = re.sub(f'^{pattern}', replacement, key)
        state_dict[key] = state_dict.pop(old_key)
    for key, values in IMAGENET_STATISTICS.items():
        if version < _NORMALIZATION_FORMAT and key in expected:
            state_dict.setdefault(key, 255.0 * torch.tensor(values).view(3, 1, 1))
    if 'backbone.masks_outliers' in expected:
        migrate_outlier_masking(model, state_dict, 'backbone.')
    for key in REMOVED_STATE_KEYS:
        state_dict.pop(key, None)
    empty_keys = [key for key, since in ADDED_BUFFERS.items() if version < since and key not in state_dict]
    # A checkpoint of another assigner type, or of none, holds no fit for this one, which then loads as unfitted.
    assigner_keys = [key for key in expected if key.startswith('assigner.')]
    saved_assigner_keys = [key for key in state_dict if key.startswith('assigner.')]
    if assigner_keys and set(saved_assigner_keys) != set(assigner_keys):
        for key in saved_assigner_keys:
            del state_dict[key]
        empty_keys += assigner_keys
    state_dict.update({key: expected[key].new_zeros(0) for key in empty_keys if key in expected})


def migrate_outlier_masking(module: nn.Module, state_dict: dict, prefix: str, *_: Any) -> None:
    """Disable outlier masking if ``state_dict`` holds a ``SplitViT`` at ``prefix`` that was saved without that flag.

    It is also a load pre-hook, since mmpretrain's loaders do not call :func:`migrate_checkpoint`.
    """
    if any(key.startswith(prefix) for key in state_dict):
        state_dict.setdefault(f'{prefix}masks_outliers', torch.tensor(False))


def migrate_default_pooling(model_config: dict, read_checkpoint: Callable[[], dict]) -> None:
    """Set ``model_config['neck']['pooling']`` to ``PatchPooling`` if the checkpoint used that earlier default.

    This applies only to a ``PartQueryNeck`` without a ``pooling`` key.

    The config does not record which default it was written for. ``read_checkpoint`` is called only if needed.
    """
    neck = model_config.get('neck') or {}
    if _get_type_name(neck) != 'PartQueryNeck' or 'pooling' in neck:
        return
    checkpoint = read_checkpoint()
    if has_parameterless_pooling([key.removeprefix('module.') for key in checkpoint.get('state_dict', checkpoint)]):
        model_config['neck'] = dict(neck, pooling=dict(type='mmpartgcd.PatchPooling'))


def has_parameterless_pooling(keys: Collection[str], prefix: str = 'neck.') -> bool:
    """Return whether the state dict ``keys`` hold a ``PartQueryNeck`` at ``prefix`` without pooling weights."""
    return f'{prefix}queries' in keys and f'{prefix}pooling.weight' not in keys


def migrate_option_key(key: str) -> str:
    """Return the current name of ``key``, a dotted config key as given to ``--cfg-options``."""
    match = re.fullmatch(r'(first_stage\.)?default_hooks\.(\w+)(\..*)?', key)
    if match is None or match[2] not in HOOK_KEYS_TO_STATES:
        return key
    return f'{match[1] or ""}model.states.{HOOK_KEYS_TO_STATES[match[2]]}{match[3] or ""}'


def migrate_config_in_place(cfg: Config) -> None:
    """Apply :func:`migrate_config` to ``cfg``, which keeps its file name."""
    for key, value in migrate_config(cfg.to_dict()).items():
        cfg[key] = value


def migrate_config(config: Any) -> Any:
    """Return a copy of ``config``, a whole config as a dict or any part of one, with the current names."""
    config = _rename_types_and_parameters(config)
    if isinstance(config, dict) and isinstance(config.get('model'), dict):
        for stage in (config, config.get('first_stage') or {}):
            _move_hooks_to_states(stage)
        _move_queues_to_states(config)
        _select_feature_map_output(config['model'])
        _move_prototype_updates_to_states(config['model'])
        config = _rename_types_and_parameters(config)  # an override of a moved hook has only now met its type
    return config


def _get_type_name(component: Any) -> str:
    """Return ``component['type']`` without the ``mmpartgcd.`` scope, or ``''`` if it does not have that scope."""
    component_type = str(component.get('type')) if isinstance(component, dict) else ''
    return component_type.removeprefix('mmpartgcd.') if component_type.startswith('mmpartgcd.') else ''


def _merge_overrides(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    if overrides.get('_delete_'):
        return {key: value for key, value in overrides.items() if key != '_delete_'}
    return base | {key: _merge_overrides(base.get(key), value) for key, value in overrides.items()}


def _rename_types_and_parameters(config: Any) -> Any:
    if isinstance(config, list | tuple):
        return type(config)(map(_rename_types_and_parameters, config))
    if isinstance(config, str) and config.startswith('mmpartgcd.'):
        name = config.removeprefix('mmpartgcd.')
        return f'mmpartgcd.{RENAMED_TYPES.get(name, name)}'
    if not isinstance(config, dict):
        return config
    config = {key: _rename_types_and_parameters(value) for key, value in config.items()}
    for old_name, name in RENAMED_PARAMETERS.get(_get_type_name(config), {}).items():
        if old_name in config:
            config[name] = _rename_types_and_parameters(_merge_overrides(config.get(name), config.pop(old_name)))
    return config


def _move_hooks_to_states(stage: dict) -> None:
    """Move the hooks in the config ``stage`` that are now states to ``model.states``.

    ``TeacherHook`` is removed, since ``model.teacher_momentum`` alone adds the teacher.
    """
    default_hooks, moved = stage.get('default_hooks') or {}, {}
    for key, hook in list(default_hooks.items()):
        is_override = key in HOOK_KEYS_TO_STATES and 'type' not in (hook or {})
        if is_override or _get_type_name(hook) in _STATE_TYPES:
            moved[HOOK_KEYS_TO_STATES.get(key, key)] = default_hooks.pop(key)
        elif _get_type_name(hook) == 'TeacherHook':
            del default_hooks[key]
        elif _get_type_name(hook) == 'SecondStageHook':
            for modules in (value for value in hook.values() if isinstance(value, list) and 'teacher' in value):
                modules[modules.index('teacher')] = 'states'
    if custom_hooks := stage.get('custom_hooks'):
        moved |= {
            f'custom_{index}': hook for index, hook in enumerate(custom_hooks) if _get_type_name(hook) in _STATE_TYPES
        }
        removed_types = (*_STATE_TYPES, 'TeacherHook')
        stage['custom_hooks'] = [hook for hook in custom_hooks if _get_type_name(hook) not in removed_types]
    for key, hook in moved.items():
        states = stage.setdefault('model', {}).setdefault('states', {})
        state = hook and {name: value for name, value in hook.items() if name != 'priority'}
        states[key] = _merge_overrides(states.get(key), state)


def _move_queues_to_states(config: dict) -> None:
    """Migrate the queue of each ``AffinityLoss`` in ``config`` to a ``FeatureQueue`` in ``model.states``."""
    model, first_model = config['model'], (config.get('first_stage') or {}).get('model', {})
    for loss_key, loss in (model.get('losses') or {}).items():
        if _get_type_name(loss) != 'AffinityLoss':
            continue
        states, reads = model.setdefault('states', {}), loss.setdefault('reads', {})
        prefix = loss_key.removesuffix('affinity') if loss_key.endswith('affinity') else f'{loss_key}_'
        key = reads.get('queue', f'{prefix}queue')
        if key not in states and 'queue' not in reads:
            sources = {'features': reads.get('teacher_features', 'teacher_features')}
            states[key] = dict(type='mmpartgcd.FeatureQueue', reads=sources | {'labels': reads.get('labels', 'labels')})
            reads |= {'queue': key, 'queue_labels': f'{key}_labels'}
            if first_model.get('losses', {}).get(loss_key, loss) is None:
                first_model.setdefault('states', {})[key] = None
        if 'queue_size' in loss:
            states[key]['size'] = loss.pop('queue_size')
        if not reads:
            del loss['reads']


def _move_prototype_updates_to_states(model: dict) -> None:
    """Split ``MovingPrototypeLoss`` in ``model`` into a ``PrototypeLoss`` and a ``MomentumPrototypes`` state."""
    for loss in (model.get('losses') or {}).values():
        if _get_type_name(loss) != 'MovingPrototypeLoss':
            continue
        loss['type'] = 'mmpartgcd.PrototypeLoss'
        update = dict(reads=dict(loss.get('reads', {})), momentum=loss.pop('momentum', 0.1))
        for state in model.get('states', {}).values():
            if _get_type_name(state) == 'PseudoLabels':
                state.update(update, type='mmpartgcd.MomentumPrototypes')


def _select_feature_map_output(model: dict) -> None:
    """Configure an mmpretrain transformer in ``model['backbone']`` to output a feature map.

    This applies only with this package's necks, which cannot infer the grid shape from a token sequence.
    """
    backbone = model.get('backbone')
    if not (isinstance(backbone, dict) and _get_type_name(model.get('neck'))):
        return
    if backbone.get('out_type') == 'raw':
        backbone['out_type'] = 'featmap'
    is_timm = backbone.get('type') in ('TIMMBackbone', 'mmpretrain.TIMMBackbone')
    if is_timm and not backbone.get('features_only') and _get_type_name(model) != 'PartClassifier':
        backbone['type'] = 'mmpartgcd.PartlyFrozenTIMM'


#: The suffixes that the datasets of version 0.1 listed.
_RELEASE_SUFFIXES = (
    *('.jpg', '.jpeg', '.jfif', '.png', '.ppm', '.pgm', '.bmp', '.tif', '.tiff', '.webp'),
    *('.avif', '.gif', '.heic', '.heif'),
)


def validate_release_suffixes(paths: Iterable[str | None]) -> None:
    """Raise ``InputError`` if version 0.1 omitted one of ``paths``, so that its checkpoints have another split."""
    if omitted := [path for path in paths if path and not path.lower().endswith(_RELEASE_SUFFIXES)]:
        raise InputError(
            f'The checkpoint is from version 0.1, which did not read {len(omitted)} of these images, such as '
            f'{omitted[0]}. They change the labelled subset, so move them out of data_root.'
        )
