"""Validation of ``name=None`` entries, which disable an inherited loss, state, head, pass or hook."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..registry import MODELS
from ..utils.config_keys import validate_keys
from ..utils.migrations import migrate_config_in_place

#: Mappings from arbitrary names to components, in which ``None`` removes an inherited entry.
_NAMED_COLLECTIONS = ('losses', 'states', 'more_heads', 'more_passes', 'default_hooks')
_RUNNER_HOOK_NAMES = ('runtime_info', 'timer', 'sampler_seed', 'logger', 'param_scheduler', 'checkpoint')


def validate_removal(cfg: Config, key: str) -> None:
    """Raise ``InputError`` if the override ``key=None`` removes a named entry that ``cfg`` does not have."""
    *parent_keys, entry_name = key.split('.')
    if parent_keys and parent_keys[-1] in _NAMED_COLLECTIONS:
        validate_keys([entry_name], _get_entry_names(cfg, parent_keys, include_removed=True), '.'.join(parent_keys))


def validate_file_removals(cfg: Config, path: Path) -> None:
    """Raise ``InputError`` if ``cfg``, read from ``path``, removes a named entry that none of its bases defines.

    A file without bases, such as the config saved beside a checkpoint, is not checked.
    """
    removals = list(_iter_removals(cfg.to_dict(), []))
    if not removals or not _get_base_paths(path):
        return
    for parent_keys, entry_name in removals:
        entry_names = _get_entry_names(cfg, parent_keys, include_removed=False)
        pending_paths = _get_base_paths(path)
        while pending_paths and entry_name not in entry_names:
            base_path = pending_paths.pop(0)
            base = Config.fromfile(base_path, import_custom_modules=False)
            migrate_config_in_place(base)
            next_paths = _get_base_paths(base_path)
            entry_names |= _get_entry_names(base, parent_keys, include_removed=not next_paths)
            pending_paths += next_paths
        validate_keys([entry_name], entry_names, '.'.join(parent_keys))


def _get_base_paths(path: Path) -> list[Path]:
    if Config._is_lazy_import(str(path)):
        return []
    return [Path(Config._get_cfg_path(base, str(path))[0]) for base in Config._get_base_files(str(path))]


def _iter_removals(config: dict, parent_keys: list[str]) -> Iterator[tuple[list[str], str]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _iter_removals(value, [*parent_keys, str(key)])
        elif value is None and parent_keys and parent_keys[-1] in _NAMED_COLLECTIONS:
            yield parent_keys, key


def _get_entry_names(cfg: Config, parent_keys: list[str], include_removed: bool) -> set[str]:
    """Return the names in the collection at ``parent_keys``, including those that the neck or the Runner adds."""
    entry_names: set[str] = set()
    # The first stage inherits the entries of the main config.
    for keys in (parent_keys, [key for key in parent_keys if key != 'first_stage']):
        collection: Any = cfg
        for key in keys:
            collection = collection.get(key) or {}
        entry_names |= {name for name, entry in collection.items() if include_removed or entry is not None}
    if parent_keys[-1] == 'losses':
        neck_type = (cfg.get('model', {}).get('neck') or {}).get('type')
        neck_class = MODELS.get(neck_type) if isinstance(neck_type, str) else neck_type
        entry_names |= set(getattr(neck_class, 'default_losses', {}))
    if parent_keys[-1] == 'default_hooks':
        entry_names |= set(_RUNNER_HOOK_NAMES)
    return entry_names
