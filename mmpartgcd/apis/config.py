"""Loading a config file and applying overrides to it."""

import copy
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from ..datasets.split import read_benchmark_split
from ..registry import DATASETS
from ..utils.config_keys import validate_keys
from ..utils.errors import InputError
from ..utils.files import PACKAGE_DATA_DIRECTORY
from ..utils.migrations import migrate_config_in_place, migrate_option_key
from .config_removals import validate_file_removals, validate_removal
from .dataloader_config import DATALOADER_NAMES, SPLIT_KEYS, iter_dataloader_configs, set_data_root
from .runner_keys import TOP_LEVEL_KEYS


def get_run_name(config: str | Path) -> str:
    """Return the run name of the path ``config``, such as ``apl/simgcd_cub`` for ``configs/apl/simgcd_cub.py``.

    The name includes the directory because file names are not unique.
    """
    path = Path(config).resolve()
    configs_directory = next((parent for parent in path.parents if parent.name == 'configs'), path.parent.parent)
    return path.relative_to(configs_directory).with_suffix('').as_posix()


def load_config(
    config: str | Path,
    data_root: str | Path | None = None,
    work_dir: str | Path | None = None,
    seed: int | None = None,
    options: dict[str, Any] | None = None,
) -> Config:
    """Load ``config``, a file path or the name of a packaged config such as ``apl/simgcd_cub.py``.

    Args:
        data_root: Replaces the dataloaders' ``data_root`` or, if their roots differ, their common parent directory.
        options: Overrides by dotted key, applied last. An override of the training loader's ``known`` or
            ``labelled_fraction`` also applies to the other loaders.
    """
    path = _find_config_file(config)
    try:
        cfg = Config.fromfile(path, import_custom_modules=False)
    except (OSError, SyntaxError, NameError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f'Cannot load the config {path}: {type(error).__name__}: {error}') from error
    migrate_config_in_place(cfg)
    if data_root is not None:
        set_data_root(cfg, data_root)
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or Path('work_dirs', get_run_name(path)))
    if seed is not None:
        cfg.merge_from_dict({'randomness.seed': seed})
    options = {migrate_option_key(key): value for key, value in (options or {}).items()}
    if custom_imports := {key: options.pop(key) for key in list(options) if key.startswith('custom_imports')}:
        cfg.merge_from_dict(custom_imports)
    if cfg.get('custom_imports'):  # before the other overrides, whose validation looks up registered types
        _import_custom_modules(cfg, path)
    validate_file_removals(cfg, path)
    if 'train_dataloader.batch_size' in options:
        cfg.split_global_batch = False  # an explicit batch size is per process
    apply_overrides(cfg, options)
    validate_seed(cfg.get('randomness', {}).get('seed') or 0)
    return cfg


def validate_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f'randomness.seed must be in [0, {2**32 - 1}], got {seed}.')


def _find_config_file(config: str | Path) -> Path:
    configs_directory = PACKAGE_DATA_DIRECTORY / 'configs'
    for path in (Path(config).expanduser(), PACKAGE_DATA_DIRECTORY / config, configs_directory / config):
        if path.is_file():
            return path
    raise InputError(f'config={config}: no such file. The shipped configs are in {configs_directory}.')


def apply_overrides(cfg: Config, options: dict[str, Any]) -> None:
    """Merge ``options``, values by dotted key, into ``cfg`` after validating them."""
    # The rows of a reproduced table share their overrides, and only some rows have a first stage.
    overrides = {
        key: value for key, value in options.items() if 'first_stage' in cfg or not key.startswith('first_stage.')
    }
    validate_keys((key.partition('.')[0] for key in overrides), TOP_LEVEL_KEYS | set(cfg), 'The config')
    for key, value in overrides.items():
        if value is None:
            validate_removal(cfg, key)

    old_split = _get_training_split(cfg)
    try:
        cfg.merge_from_dict(copy.deepcopy(overrides))  # merging pops `_delete_` from the caller's dicts
    except (KeyError, TypeError) as error:
        raise InputError(f'Cannot apply the config overrides {list(overrides)}: {error}') from error
    migrate_config_in_place(cfg)  # an override may name a renamed type or parameter
    for split_key, value in _get_training_split(cfg).items():
        if value == old_split.get(split_key):
            continue
        for name in DATALOADER_NAMES[1:]:
            dataset = (cfg.get(name) or {}).get('dataset', {})
            if split_key in dataset and f'{name}.dataset.{split_key}' not in overrides:
                dataset[split_key] = value


def _get_training_split(cfg: Config) -> dict[str, Any]:
    dataset = (cfg.get('train_dataloader') or {}).get('dataset', {})
    return {key: dataset[key] for key in SPLIT_KEYS if key in dataset}


def _import_custom_modules(cfg: Config, path: Path) -> None:
    """Import the modules in ``cfg.custom_imports``.

    The search path includes the directories of the config file ``path`` and of its bases, and the working directory.
    """
    # A config saved in a work directory retains the directories of its original.
    directories = [*cfg.get('custom_import_directories', ()), *_iter_config_directories(path), os.getcwd()]
    new_directories = [directory for directory in dict.fromkeys(directories) if directory not in sys.path]
    sys.path[:0] = new_directories
    importlib.invalidate_caches()
    try:
        modules = import_modules_from_strings(**cfg.custom_imports)
    except (ImportError, TypeError) as error:
        raise InputError(
            f'Cannot import custom_imports={cfg.custom_imports}: {error.__context__ or error}. Modules are searched '
            f'in {", ".join(dict.fromkeys(directories))} and on PYTHONPATH.'
        ) from error
    finally:
        # Spawned workers need these directories, but at the front they could shadow packages that are imported later.
        for directory in new_directories:
            sys.path.remove(directory)
        sys.path.extend(new_directories)

    modules = modules if isinstance(modules, list) else [modules]
    package_names = {module.__name__.partition('.')[0] for module in modules if module}
    cfg.custom_import_directories = [
        directory
        for directory in dict.fromkeys(directories)
        if any(Path(directory, name + suffix).exists() for name in package_names for suffix in ('', '.py'))
    ]


def _iter_config_directories(path: Path) -> Iterator[str]:
    yield str(path.resolve().parent)
    if not Config._is_lazy_import(str(path)):
        for base in Config._get_base_files(str(path)):
            if '::' not in base:
                yield from _iter_config_directories(path.parent / base)


def resolve_num_classes(cfg: Config, metainfo: dict | None = None) -> None:
    """Set ``cfg.model.num_classes`` from the dataset if it is ``None`` or the class count of the full benchmark.

    A subset of a benchmark therefore trains with the benchmark's config, and any other count is left unchanged.
    ``model.num_known`` and a classifier's ``head.num_classes`` are set if they are ``None``.

    Args:
        metainfo: The dataset's metainfo. By default the first dataloader's dataset is built to obtain it.
    """
    dataset = next(iter_dataloader_configs(cfg))['dataset']
    is_discovery_model = 'num_classes' in cfg.model
    if not is_discovery_model and dataset['type'] != 'mmpartgcd.PartDataset':
        return
    metainfo = metainfo or DATASETS.build(dataset).metainfo
    if is_discovery_model and 'num_known' not in metainfo:
        raise InputError(
            f'{cfg.model.type} requires a mmpartgcd.DiscoveryDataset, got {dataset["type"]}. Pass the '
            f'{dataset["type"]} config as DiscoveryDataset.source.'
        )
    class_count = len(metainfo['classes'])

    if not is_discovery_model:
        head = cfg.model.get('head') or {}
        head['num_classes'] = head.get('num_classes') or class_count
        if head['num_classes'] < class_count:
            raise InputError(
                f"model.head.num_classes={head['num_classes']} must be at least the dataset's {class_count} classes."
            )
        return

    if cfg.model.get('num_known', 0) is None:
        cfg.model.num_known = metainfo['num_known']
    split = read_benchmark_split(dataset['known']) if isinstance(dataset.get('known'), str) else None
    if cfg.model.num_classes is None or (split and cfg.model.num_classes == len(split['known'] + split['novel'])):
        cfg.model.num_classes = class_count
    elif cfg.model.num_classes < metainfo['num_known']:
        raise InputError(
            f'model.num_classes={cfg.model.num_classes} is below the {metainfo["num_known"]} known classes. Expected '
            f'at least {metainfo["num_known"]}.'
        )
