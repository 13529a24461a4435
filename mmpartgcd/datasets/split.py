"""The benchmark protocol: the known classes and the labelled subset of their images."""

import gzip
import json
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from ..utils.errors import InputError

_SPLITS_DIRECTORY = files(__package__) / 'splits'


def read_benchmark_split(name: str) -> dict[str, list]:
    """Return the packaged ``known`` and ``novel`` source labels of the benchmark ``name``."""
    file_names = (path.name for path in _SPLITS_DIRECTORY.iterdir())
    names = sorted(file_name.removesuffix('.json') for file_name in file_names if file_name.endswith('.json'))
    if name not in names:
        raise InputError(f'known={name!r} matches no class split. Expected one of {", ".join(names)}.')
    return json.loads((_SPLITS_DIRECTORY / f'{name}.json').read_text(encoding='utf-8'))


def read_packaged_list(name: str) -> list[str]:
    """Return the lines of the packaged image list ``name``."""
    return gzip.decompress((_SPLITS_DIRECTORY / f'{name}.gz').read_bytes()).decode().splitlines()


def split_classes(
    known: str | float | Sequence[str], class_names: Sequence[str], source_labels: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Partition ``source_labels`` into known and novel labels, each list in training-label order.

    Args:
        known: A benchmark's name, the fraction of classes to sample as known, or the known classes' names.
        class_names: The class name of each source label.
        source_labels: The source labels that have images, ascending.
    """
    if isinstance(known, str):
        split = read_benchmark_split(known)
        class_count = len(split['known']) + len(split['novel'])
        if source_labels[-1] >= class_count:
            raise InputError(
                f'known={known!r} defines {class_count} classes, but the dataset has the label {source_labels[-1]}. '
                'Check data_root.'
            )
        return (
            [label for label in split['known'] if label in source_labels],
            [label for label in split['novel'] if label in source_labels],
        )
    if isinstance(known, int | float):
        if not 0 <= known <= 1:
            raise InputError(f'known must be a fraction in [0, 1], a benchmark name or class names, got {known}.')
        known_labels = sorted(_sample_fraction(np.asarray(source_labels), known).tolist())
    else:
        known = list(map(str, known))  # the command line parses numeric names as numbers
        label_by_name = {str(class_names[label]): label for label in source_labels}
        if missing_names := [name for name in known if name not in label_by_name]:
            raise InputError(
                f'known must list only classes that have images, got {", ".join(map(repr, missing_names))}.'
            )
        known_labels = [label_by_name[name] for name in dict.fromkeys(known)]
    return known_labels, [label for label in source_labels if label not in known_labels]


def sample_labelled_mask(is_known: np.ndarray, fraction: float) -> np.ndarray:
    """Return the mask of labelled images: a ``fraction`` of the ``is_known`` images, without stratification."""
    if not 0 <= fraction <= 1:
        raise InputError(f'labelled_fraction must be in [0, 1], got {fraction}.')
    is_labelled = np.zeros_like(is_known)
    is_labelled[_sample_fraction(np.flatnonzero(is_known), fraction)] = True
    return is_labelled


def _sample_fraction(population: np.ndarray, fraction: float) -> np.ndarray:
    # The protocol specifies both the legacy generator and its seed.
    permutation = np.random.RandomState(0).permutation(len(population))
    return population[permutation[: int(fraction * len(population))]]
