"""Samplers and batch samplers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info, sync_random_seed
from torch.utils.data import Sampler

from ..registry import DATA_SAMPLERS
from .discovery import DiscoveryDataset
from .seeded import SeededDataset, SeededIndex


@DATA_SAMPLERS.register_module()
class ShuffleSampler(Sampler[SeededIndex]):
    """Yield a random permutation of the dataset, with an augmentation seed for each index.

    An epoch depends only on ``seed`` and the epoch number. Ranks take its elements round-robin, so the global
    batch is independent of the number of processes and workers.

    Args:
        num_draws: The number of samples per epoch over all ranks. By default, the size of the dataset.
    """

    def __init__(self, dataset: SeededDataset, seed: int | None = None, num_draws: int | None = None) -> None:
        self.num_images = len(dataset)
        self.num_draws = num_draws or len(dataset)
        self.seed = sync_random_seed() if seed is None else seed
        self.rank, self.world_size = get_dist_info()
        self.epoch = 0

    def sample_indices(self, rng: np.random.Generator) -> np.ndarray:
        """Return the dataset indices (``num_draws``,) of one epoch over all ranks."""
        return np.resize(rng.permutation(self.num_images), self.num_draws)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.num_draws // self.world_size

    def sample_epoch(self) -> tuple[np.ndarray, np.ndarray]:
        """Return this rank's dataset indices and augmentation seeds for the current epoch."""
        rng = np.random.default_rng([self.seed, self.epoch])
        indices, seeds = self.sample_indices(rng), rng.integers(2**32, size=self.num_draws)
        shard = slice(self.rank, len(self) * self.world_size, self.world_size)
        return indices[shard], seeds[shard]

    def __iter__(self) -> Iterator[SeededIndex]:
        indices, seeds = self.sample_epoch()
        return map(SeededIndex, indices.tolist(), seeds.tolist(), strict=True)


@DATA_SAMPLERS.register_module()
class BalancedSampler(ShuffleSampler):
    """Sample with replacement, so that the labelled and the unlabelled subset have equal probability.

    Args:
        favor_labelled: Weight an unlabelled image by 1 / N instead of 1 / N_unlabelled, as SelEx does.
    """

    def __init__(
        self,
        dataset: DiscoveryDataset,
        seed: int | None = None,
        num_draws: int | None = None,
        favor_labelled: bool = False,
    ) -> None:
        super().__init__(dataset, seed, num_draws)
        is_labelled = dataset.get_visible_labels() >= 0
        unlabelled_divisor = len(is_labelled) if favor_labelled else (~is_labelled).sum()
        weights = 1 / np.where(is_labelled, is_labelled.sum(), unlabelled_divisor)
        self.probabilities = weights / weights.sum()

    def sample_indices(self, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.num_images, self.num_draws, p=self.probabilities)


@DATA_SAMPLERS.register_module()
class LabelledSampler(ShuffleSampler):
    """Yield a random permutation of only the labelled images. ``num_draws`` is their count by default."""

    def __init__(self, dataset: DiscoveryDataset, seed: int | None = None, num_draws: int | None = None) -> None:
        self.labelled_indices = np.flatnonzero(dataset.get_visible_labels() >= 0)
        super().__init__(dataset, seed, num_draws or len(self.labelled_indices))

    def sample_indices(self, rng: np.random.Generator) -> np.ndarray:
        return np.resize(rng.permutation(self.labelled_indices), self.num_draws)


@DATA_SAMPLERS.register_module()
class GroupByShapeBatchSampler(Sampler[list[int]]):
    """Batch the evaluation images of a ``PartDataset`` by input shape, because padding would change the part maps.

    Args:
        sampler: A sampler with a ``dataset`` attribute, whose order is the same in every epoch.
        batch_size: The maximum number of indices per batch.
    """

    def __init__(self, sampler: Any, batch_size: int) -> None:
        self.sampler = sampler
        self.batch_size = batch_size

    @cached_property
    def _batches(self) -> list[list[int]]:
        indices_by_shape = defaultdict(list)
        for index in self.sampler:
            indices_by_shape[self.sampler.dataset.get_input_shape(index)].append(index)
        return [
            indices[start : start + self.batch_size]
            for indices in indices_by_shape.values()
            for start in range(0, len(indices), self.batch_size)
        ]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self._batches)
