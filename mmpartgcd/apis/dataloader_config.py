"""Validation and completion of a config's dataloaders and evaluators."""

import inspect
import os
from collections.abc import Iterator
from pathlib import Path

from mmengine.config import Config
from torch.utils.data import DataLoader

from ..datasets import DiscoveryDataset, ImageFolder, SeededDataset, ShuffleSampler
from ..datasets.parts import PASS_KEYS
from ..models.normalization import FROM_BACKBONE
from ..registry import DATA_SAMPLERS, DATASETS, METRICS, TRANSFORMS
from ..utils.config_keys import resolve_component_type, validate_keys
from ..utils.errors import InputError
from .image_pipeline import is_rgb_pipeline

DATALOADER_NAMES = ('train_dataloader', 'val_dataloader', 'test_dataloader')
#: The arguments of ``DiscoveryDataset`` that define the known classes and the labelled images.
SPLIT_KEYS = ('known', 'labelled_fraction')
_DATALOADER_KEYS = {*inspect.signature(DataLoader).parameters, 'num_batch_per_epoch', 'disable_subprocess_warning'}


def iter_dataloader_configs(cfg: Config) -> Iterator[dict]:
    """Yield the training, validation and test dataloader configs that ``cfg`` defines."""
    return (cfg[name] for name in DATALOADER_NAMES if cfg.get(name))


def iter_leaf_datasets(dataset: dict) -> Iterator[dict]:
    """Yield the config ``dataset`` or, for a wrapper such as ``RepeatDataset``, the configs that it wraps."""
    children = [dataset['dataset']] if 'dataset' in dataset else dataset.get('datasets')
    if not children:
        yield dataset
    for child in children or ():
        yield from iter_leaf_datasets(child)


def set_data_root(cfg: Config, data_root: str | Path) -> None:
    """Replace the common parent directory of all ``data_root`` values in the dataloaders with ``data_root``.

    The roots ``data/pets/train`` and ``data/pets/val`` become ``<data_root>/train`` and ``<data_root>/val``.
    """
    datasets = [leaf for loader in iter_dataloader_configs(cfg) for leaf in iter_leaf_datasets(loader['dataset'])]
    datasets += [dataset['held_out'] for dataset in datasets if 'data_root' in (dataset.get('held_out') or {})]
    old_roots = [os.path.abspath(os.path.expanduser(dataset.get('data_root') or '')) for dataset in datasets]
    for dataset, old_root in zip(datasets, old_roots, strict=True):
        new_root = Path(data_root, os.path.relpath(old_root, os.path.commonpath(old_roots)))
        if len(set(old_roots)) > 1 and not new_root.expanduser().is_dir():
            raise InputError(
                f'The dataloaders have different roots, so --data-root replaces their common parent, and {old_root} '
                f'becomes {new_root}, which does not exist. Pass the parent directory, or set each root with '
                '--cfg-options train_dataloader.dataset.data_root=DIR val_dataloader.dataset.data_root=DIR.'
            )
        dataset['data_root'] = str(new_root)


def select_held_out_split(cfg: Config) -> None:
    """Set ``cfg.test_dataloader.dataset.held_out`` to the ``test`` split, unless it is already set."""
    dataset = (cfg.get('test_dataloader') or {}).get('dataset') or {}
    if not _has_subclass([resolve_component_type(DATASETS, dataset, 'test_dataloader.dataset')], DiscoveryDataset):
        raise InputError(f'--held-out requires a DiscoveryDataset, got {dataset["type"]}. Omit the option.')
    if dataset.get('held_out'):
        return
    dataset['held_out'] = dict(split='test')
    if resolve_component_type(DATASETS, dataset['source'], 'test_dataloader.dataset.source') is ImageFolder:
        raise InputError(
            '--held-out requires a test split, which an ImageFolder lacks. Add --cfg-options '
            'test_dataloader.dataset.held_out.data_root=DIR.'
        )


def resolve_dataloaders(cfg: Config) -> None:
    """Validate the dataloader and evaluator keys of ``cfg``, and copy the training split to the other dataloaders."""
    dataset_types = {name: _validate_dataloader(cfg[name], name) for name in DATALOADER_NAMES if cfg.get(name)}
    for name in ('val_evaluator', 'test_evaluator'):
        _validate_evaluator(cfg.get(name), name)

    _validate_channel_order(cfg)

    discovery_names = [name for name, types in dataset_types.items() if _has_subclass(types, DiscoveryDataset)]
    if 'train_dataloader' in discovery_names:
        for name in discovery_names[1:]:
            _inherit_split(cfg[name]['dataset'], cfg.train_dataloader.dataset, name)
    if discovery_names:
        cfg.setdefault('default_hooks', {})
        cfg.default_hooks.setdefault('split_check', dict(type='mmpartgcd.SplitCheckHook'))


def _validate_channel_order(cfg: Config) -> None:
    """Raise ``InputError`` if the backbone's RGB statistics would normalize BGR images."""
    preprocessor = cfg.model.get('data_preprocessor') or {}
    if preprocessor.get('mean') != FROM_BACKBONE or preprocessor.get('to_rgb'):
        return
    datasets = (leaf for loader in iter_dataloader_configs(cfg) for leaf in iter_leaf_datasets(loader['dataset']))
    if not all(is_rgb_pipeline(dataset.get('pipeline', ())) for dataset in datasets):
        raise InputError(
            f'LoadImageFromFile decodes to BGR, but model.data_preprocessor.mean={FROM_BACKBONE!r} is for RGB. Set '
            'model.data_preprocessor.to_rgb=True.'
        )


def _has_subclass(types: list, base: type) -> bool:
    return any(inspect.isclass(each) and issubclass(each, base) for each in types)


def _inherit_split(dataset: dict, training_dataset: dict, name: str) -> None:
    parameters = inspect.signature(DiscoveryDataset).parameters
    for key in SPLIT_KEYS:
        expected = training_dataset.get(key, parameters[key].default)
        if key in training_dataset:
            dataset.setdefault(key, expected)
        actual = dataset.get(key, expected)
        if actual != expected and not (isinstance(actual, list | tuple) and expected in (list(actual), tuple(actual))):
            raise InputError(
                f'{name}.dataset.{key}={actual!r} differs from train_dataloader.dataset.{key}={expected!r}. All '
                f'dataloaders must use one split; set {name}.dataset.{key}={expected!r}.'
            )


def _validate_dataloader(loader: dict, name: str) -> list:
    """Validate ``loader``, the config at the key ``name``, and return the classes of its leaf datasets."""
    validate_keys(loader, _DATALOADER_KEYS, name)
    dataset_types = _validate_dataset(loader.get('dataset', {}), f'{name}.dataset')
    sampler_types = [
        resolve_component_type(DATA_SAMPLERS, loader[key], f'{name}.{key}')
        for key in ('sampler', 'batch_sampler')
        if loader.get(key)
    ]
    if not _has_subclass(dataset_types, SeededDataset):
        if _has_subclass(sampler_types, ShuffleSampler):
            raise InputError(
                f'{name}.sampler.type={loader["sampler"]["type"]!r} requires a DiscoveryDataset or a PartDataset, got '
                f"{loader['dataset'].get('type')!r}. Use dict(type='DefaultSampler'), or set {name}.dataset.type to "
                'mmpartgcd.DiscoveryDataset or mmpartgcd.PartDataset and pass the current dataset config as '
                f'{name}.dataset.source.'
            )
        return dataset_types

    # Samplers, pseudo-labels and the feature cache address these datasets by image id, which a wrapper hides.
    is_wrapped = next(iter_leaf_datasets(loader['dataset'])) is not loader['dataset']
    if is_wrapped or loader.get('num_batch_per_epoch') is not None:
        option = f'dataset.type={loader["dataset"]["type"]!r}' if is_wrapped else 'num_batch_per_epoch'
        raise InputError(
            f'{name}.{option} is not supported with a DiscoveryDataset or a PartDataset. Set '
            'train_dataloader.sampler.num_draws to change the number of samples per epoch, or dataset.indices to '
            'select a subset.'
        )
    return dataset_types


def _validate_dataset(dataset: dict, name: str) -> list:
    dataset_type = resolve_component_type(DATASETS, dataset, name)
    _validate_pipeline(dataset, name)
    for pass_name, overrides in (dataset.get('more_passes') or {}).items():
        validate_keys(overrides or {}, PASS_KEYS, f'{name}.more_passes.{pass_name}')
        _validate_pipeline(overrides or {}, f'{name}.more_passes.{pass_name}')
    children = {'dataset': dataset['dataset']} if 'dataset' in dataset else {}
    children |= {f'datasets.{index}': child for index, child in enumerate(dataset.get('datasets') or ())}
    leaf_types = [leaf for key, child in children.items() for leaf in _validate_dataset(child, f'{name}.{key}')]
    return leaf_types or [dataset_type]


def _validate_pipeline(owner: dict, name: str) -> None:
    for index, transform in enumerate(owner.get('pipeline') or ()):
        if not callable(transform):
            resolve_component_type(TRANSFORMS, transform, f'{name}.pipeline.{index}')


def _validate_evaluator(evaluator: dict | list | None, name: str) -> None:
    if isinstance(evaluator, list | tuple):
        for index, metric in enumerate(evaluator):
            _validate_evaluator(metric, f'{name}.{index}')
    elif isinstance(evaluator, dict) and 'metrics' not in evaluator:  # with that key, it configures an Evaluator
        resolve_component_type(METRICS, evaluator, name)
