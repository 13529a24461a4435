"""Serialization of a shared model's config, and its validation when it is read from an untrusted file.

MMEngine imports any ``type`` that it cannot find in a registry, and several registered classes evaluate, unpickle or
download what their arguments name. A shared config is therefore JSON, checked against allowlists before use.
"""

import json
import re
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.registry import Registry

from ..registry import MODELS, TRANSFORMS
from ..utils.errors import InputError

#: Keys of ``model`` that only training reads.
_TRAINING_KEYS = ('losses', 'states', 'teacher_momentum', 'describer', 'train_cfg')
#: Arguments that name a file or a URL of initial weights.
_WEIGHT_SOURCE_KEYS = ('init_cfg', 'checkpoint_path', 'pretrained_cfg', 'pretrained_cfg_overlay', 'cache_dir')
#: ``TIMMBackbone`` resolves ``norm_layer`` as a ``type``.
_FORBIDDEN_KEYS = (*_WEIGHT_SOURCE_KEYS, 'norm_layer', 'backend_args', 'file_client_args')
#: The accepted classes of OpenMMLab and PyTorch. Their arguments are plain values or nested configs.
_STOCK_TYPES = {
    *('ImageClassifier', 'ClsDataPreprocessor', 'GlobalAveragePooling'),
    *('ResNet', 'ResNeXt', 'ConvNeXt', 'SwinTransformer', 'VisionTransformer', 'TIMMBackbone'),
    *('LinearClsHead', 'VisionTransformerClsHead', 'CrossEntropyLoss', 'LabelSmoothLoss'),
    *('BN', 'SyncBN', 'GN', 'LN', 'LN2d', 'ReLU', 'GELU'),
    *('LoadImageFromFile', 'Resize', 'ResizeEdge', 'CenterCrop', 'EfficientNetCenterCrop', 'PackInputs'),
}
_STOCK_PACKAGES = ('mmpretrain', 'mmengine', 'mmcv', 'torch', 'torchvision', 'transformers')
#: No leading underscore, which marks MMEngine's directives such as ``_scope_``.
_KEY_PATTERN = re.compile(r'[A-Za-z0-9]\w*')
#: Names and glob patterns. Without ``:``, a value cannot be a URL or select timm's ``hf-hub:`` and ``local-dir:``.
_VALUE_PATTERN = re.compile(r'[\w .*?!/+\[\]-]*')
_TUPLE_KEY = '__tuple__'


def extract_shared_config(cfg: Config) -> dict:
    """Return the model and the test pipeline of ``cfg``, without training settings or local paths.

    A backbone that was initialized from a local file gets ``pretrained=False``, so that all its tensors are shared.
    """
    config = cfg.to_dict()
    model = {key: value for key, value in config['model'].items() if key not in _TRAINING_KEYS}
    model['data_preprocessor'] = model.get('data_preprocessor') or config.get('data_preprocessor')
    if (model['data_preprocessor'] or {}).get('type') == 'mmpartgcd.AugmentingPreprocessor':
        model['data_preprocessor'].pop('type')
        model['data_preprocessor'].pop('augment')
    if _has_local_weights(model['backbone']) and 'pretrained' in model['backbone']:
        model['backbone']['pretrained'] = False
    model.pop('pretrained', None)
    pipeline = config['test_dataloader']['dataset']['pipeline']
    return _remove_weight_sources(dict(model=model, test_dataloader=dict(dataset=dict(pipeline=pipeline))))


def _is_local_weights_entry(key: str, value: Any) -> bool:
    return key in _WEIGHT_SOURCE_KEYS or (key == 'weights' and str(value).endswith('.safetensors'))


def _has_local_weights(component: dict) -> bool:
    return not isinstance(component.get('pretrained', False), bool) or any(
        (value and _is_local_weights_entry(key, value)) or (isinstance(value, dict) and _has_local_weights(value))
        for key, value in component.items()
    )


def _remove_weight_sources(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_remove_weight_sources, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _remove_weight_sources(item)
        for key, item in value.items()
        if not _is_local_weights_entry(key, item) and key not in ('_delete_', '_scope_')
    }


def validate_shared_config(config: Any) -> None:
    """Raise an InputError unless building ``config`` can neither import a module nor load a file that it names."""
    match config:
        case {'model': {'backbone': dict()}, 'test_dataloader': {'dataset': {'pipeline': list() as pipeline}}}:
            if config != dict(model=config['model'], test_dataloader=dict(dataset=dict(pipeline=pipeline))):
                raise InputError(
                    'A shared config may contain only model and test_dataloader.dataset.pipeline, got the keys '
                    f'{list(config)} and test_dataloader={config["test_dataloader"]}.'
                )
            _validate_value(config['model'], 'model', MODELS)
            _validate_value(pipeline, 'test_dataloader.dataset.pipeline', TRANSFORMS)
            if not all(isinstance(component, dict) for component in pipeline):
                raise InputError(f'Each entry of test_dataloader.dataset.pipeline must be a dict, got {pipeline!r}.')
        case _:
            raise InputError(
                f'A shared config requires model.backbone and test_dataloader.dataset.pipeline, got {config!r:.200}.'
            )


def _validate_value(value: Any, path: str, registry: Registry) -> None:
    if isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _validate_value(item, f'{path}.{index}', registry)
    elif isinstance(value, dict):
        for key, item in value.items():
            is_weights_file = (key == 'pretrained' and not isinstance(item, bool)) or _is_local_weights_entry(key, item)
            if key in _FORBIDDEN_KEYS or is_weights_file or not _KEY_PATTERN.fullmatch(key):
                raise InputError(f'{path} has the entry {key!r}: {item!r}, which a shared config must not contain.')
            if key == 'type':
                _validate_type(item, path, registry)
            _validate_value(item, f'{path}.{key}', registry)
    elif isinstance(value, str) and not _VALUE_PATTERN.fullmatch(value):
        raise InputError(
            f'{path}={value!r} has characters that a shared config must not contain. Expected a match of '
            f'{_VALUE_PATTERN.pattern!r}.'
        )


def _validate_type(name: Any, path: str, registry: Registry) -> None:
    """Raise ``InputError`` unless the type ``name`` at the config key ``path`` is allowed.

    It must be in ``_STOCK_TYPES``, or be a class that this package or the application added to ``registry`` or its
    parent.
    """
    if isinstance(name, str) and name in _STOCK_TYPES:
        return
    registry.import_from_location()
    owner = registry if str(name).startswith('mmpartgcd.') else registry.parent
    component = owner.module_dict.get(str(name).removeprefix('mmpartgcd.'))  # Registry.get would import the name
    # mmpretrain registers torchvision's transforms as partial functions, which evaluate their `dtype` argument.
    if not isinstance(component, type) or component.__module__.partition('.')[0] in _STOCK_PACKAGES:
        raise InputError(
            f'{path}.type={name!r} is not accepted in a shared config. If it is a custom component that you trust, '
            'import its module first, or pass a config with custom_imports.'
        )


def encode_json(value: Any) -> str:
    """Serialize ``value`` with its tuples tagged, since several constructors reject lists in their place."""
    try:
        return json.dumps(_tag_tuples(value))
    except TypeError as error:
        raise InputError(f'A shared model requires a config of plain values: {error}.') from error


def _tag_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tag_tuples(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_tag_tuples(item) for item in value]
        return {_TUPLE_KEY: items} if isinstance(value, tuple) else items
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def decode_json(text: str) -> Any:
    """Deserialize ``text``, an output of :func:`encode_json`, restoring the tagged tuples."""
    return json.loads(
        text, object_hook=lambda entries: tuple(entries[_TUPLE_KEY]) if _TUPLE_KEY in entries else entries
    )
