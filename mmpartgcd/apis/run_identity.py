"""Extraction, comparison and hashing of the settings and data that determine a run's result."""

import fnmatch
import functools
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mmengine.config import Config
from mmengine.registry import DefaultScope

from ..registry import DATASETS
from ..utils.image_scanning import scan_images
from ..utils.provenance import combine_digests, compute_code_digest, compute_file_digest

#: Top-level config keys that the Runner reads for training and validation. Other keys are helper variables.
_SETTING_KEYS = (
    *('model', 'data_preprocessor', 'optim_wrapper', 'param_scheduler', 'auto_scale_lr', 'first_stage'),
    *('train_dataloader', 'train_cfg', 'val_dataloader', 'val_cfg', 'val_evaluator'),
    *('default_hooks', 'custom_hooks', 'randomness', 'load_from', 'split_global_batch', 'sync_bn'),
)
#: Patterns of dotted keys that affect only speed, logging or file locations.
_IGNORED_KEY_PATTERNS = (
    *('*.num_workers', '*.persistent_workers', '*.pin_memory', '*.prefetch_factor', '*.cache_gb', '*.data_root'),
    *('*default_hooks.logger', '*default_hooks.checkpoint', '*default_hooks.visualization'),
    *('*.view_bank.root', '*.view_bank.on_device', '*.view_bank.device_images'),
    *('*.view_bank.max_gb', '*val_dataloader.batch_size'),
    'randomness.seed',
)
_WEIGHT_FILE_KEYS = ('load_from', 'pretrained', 'checkpoint', 'weights', 'file')
_WEIGHT_FILE_SUFFIXES = ('.pth', '.pt', '.bin', '.ckpt', '.npz', '.pkl', '.safetensors', '.tar')
#: Unlike other roots, this one selects the evaluation images.
_HELD_OUT_ROOT_KEY = '.held_out.data_root'
#: Sample fields that only restate the sample's index.
_INDEX_FIELDS = ('id', 'sample_idx')
_DIGEST_THREAD_COUNT = 8
#: The value of a key that one side of a :class:`Difference` lacks.
UNSET = '<unset>'


class Difference(NamedTuple):
    """A setting whose ``old`` and ``new`` values differ, identified by its dotted ``key``."""

    key: str
    old: Any
    new: Any


def extract_settings(cfg: Config) -> dict:
    """Return the settings of ``cfg`` that can affect its metrics, except the seed, as JSON-compatible values.

    Paths are reduced to their file names, so the settings are equal on all machines.
    """
    config = cfg.to_dict()
    return _normalize_setting({key: config[key] for key in _SETTING_KEYS if config.get(key) is not None}, '')


def _normalize_setting(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        child_keys = {name: _join_key(key, name) for name in value}
        return {
            str(name): _normalize_setting(value[name], child_key)
            for name, child_key in child_keys.items()
            if child_key.endswith(_HELD_OUT_ROOT_KEY)
            or not any(fnmatch.fnmatchcase(child_key, pattern) for pattern in _IGNORED_KEY_PATTERNS)
        }
    if isinstance(value, list | tuple):
        return [_normalize_setting(item, _join_key(key, index)) for index, item in enumerate(value)]
    if isinstance(value, str | os.PathLike):
        return _remove_directories(str(value), key)
    if value is None or type(value) in (bool, int, float):
        return value
    return value.item() if isinstance(value, np.generic) else getattr(value, '__qualname__', str(value))


def _remove_directories(text: str, key: str) -> str:
    """Return the file name in ``text`` if the setting ``key`` is a path or the URL of a file, and else ``text``."""
    path = text.partition('?')[0] if '://' in text else text.removeprefix('local-dir:')  # a query may hold a token
    is_weight_file = key.rpartition('.')[2] in _WEIGHT_FILE_KEYS and path.endswith(_WEIGHT_FILE_SUFFIXES)
    is_path = is_weight_file or key.endswith(_HELD_OUT_ROOT_KEY) or os.path.isabs(os.path.expanduser(path))
    return Path(path).name if is_path else text


def _join_key(prefix: str, name: Any) -> str:
    return f'{prefix}.{name}' if prefix else str(name)


def iter_differences(old: Any, new: Any, key: str = '') -> Iterator[Difference]:
    """Yield the leaf values that differ between the settings ``old`` and ``new``, with ``key`` as their prefix."""
    if isinstance(new, dict) and (isinstance(old, dict) or old in (UNSET, None)):
        old = old if isinstance(old, dict) else {}
        for name in old | new:
            yield from iter_differences(old.get(name, UNSET), new.get(name, UNSET), _join_key(key, name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (old_item, new_item) in enumerate(zip(old, new, strict=True)):
            yield from iter_differences(old_item, new_item, _join_key(key, index))
    elif old != new:
        yield Difference(key, old, new)


class DataSummary(NamedTuple):
    """The ``digest`` of the training and validation data, and the training set size ``train_image_count``."""

    digest: str
    train_image_count: int


def summarize_data(cfg: Config) -> DataSummary:
    """Hash the classes, annotations and image contents, but not the paths, of the datasets in ``cfg``.

    The training and validation sets are hashed. Images that ``model.states`` reads are included by name and size.
    """
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
        datasets = [
            DATASETS.build(cfg[name].dataset) for name in ('train_dataloader', 'val_dataloader') if cfg.get(name)
        ]
    digests = []
    with ThreadPoolExecutor(_DIGEST_THREAD_COUNT) as executor:
        for dataset in datasets:
            digests.append(json.dumps(dataset.metainfo.get('classes'), default=str))
            digests += executor.map(_compute_sample_digest, map(dataset.get_data_info, range(len(dataset))))
    return DataSummary(combine_digests([*digests, *_list_state_images(cfg)]), len(datasets[0]))


def _list_state_images(stage: Mapping) -> Iterator[str]:
    """Yield the relative path and size of each image in the ``data_root`` of a state in ``stage``'s model.

    PromptCAL samples only a subset of ImageNet, so hashing the contents would read more files than training does.
    """
    for _, state in sorted((stage.get('model', {}).get('states') or {}).items()):
        if state and state.get('data_root') and (root := Path(state['data_root']).expanduser()).is_dir():
            yield from (f'{path.relative_to(root)} {path.stat().st_size}' for path in scan_images(root).images)


def _compute_sample_digest(sample: dict) -> str:
    fields = {
        name: _get_file_digest(value) if name.endswith('_path') and value else value
        for name, value in sample.items()
        if name not in _INDEX_FIELDS
    }
    return json.dumps(fields, sort_keys=True, default=_compute_array_digest)


def _compute_array_digest(value: Any) -> str:
    array = np.asarray(value)
    return str(value) if array.dtype == object else hashlib.sha256(array.tobytes()).hexdigest()


def _get_file_digest(path: str | os.PathLike) -> str:
    """Return the digest of the local file ``path``, or its file name if it is remote or missing."""
    if not os.path.isfile(path):
        return os.path.basename(path)
    status = os.stat(path)
    return _compute_cached_file_digest(os.path.abspath(path), status.st_size, status.st_ctime_ns)


@functools.lru_cache(maxsize=2**18)
def _compute_cached_file_digest(path: str, size: int, change_time_ns: int) -> str:
    """Return the digest of the file ``path``. ``size`` and ``change_time_ns`` serve only as cache keys."""
    return compute_file_digest(path)


def compute_config_code_digest(cfg: Config) -> str:
    """Return the digest of the code that ``cfg`` runs: this package and the config's ``custom_imports``."""
    modules = (cfg.get('custom_imports') or {}).get('imports', ())
    return compute_code_digest([modules] if isinstance(modules, str) else modules)


def compute_experiment_digest(cfg: Config) -> str:
    """Return a digest of the settings (except the seed), data, code and weight files of ``cfg``."""
    weight_paths = map(os.path.expanduser, _iter_weight_paths({'load_from': cfg.get('load_from'), 'model': cfg.model}))
    first_stage = {} if cfg.get('load_from') else cfg.get('first_stage') or {}
    return combine_digests(
        [
            json.dumps(extract_settings(cfg), sort_keys=True),
            summarize_data(cfg).digest,
            compute_config_code_digest(cfg),
            *(_get_file_digest(path) if os.path.isfile(path) else path for path in weight_paths),
            *_list_state_images(first_stage),
        ]
    )


def _iter_weight_paths(config: Any) -> Iterator[str]:
    """Yield the values of ``_WEIGHT_FILE_KEYS`` at any depth of ``config``."""
    children = sorted(config.items()) if isinstance(config, dict) else enumerate(config)
    for key, value in children:
        if isinstance(value, dict | list | tuple):
            yield from _iter_weight_paths(value)
        elif key in _WEIGHT_FILE_KEYS and isinstance(value, str | os.PathLike):
            yield os.fspath(value)
