"""The implementation of ``TrainingContext`` on MMEngine's Runner."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmengine.runner import Runner
from torch import Tensor
from torch.utils.data import Dataset

from ..datasets import DiscoveryDataset, SeededIndex
from ..utils.seeding import derive_seed
from .feature_extraction import build_subset_loader, extract_features, unwrap_model
from .training_set import get_training_set_loader


class RunnerContext:
    """A snapshot of ``runner`` that implements the ``TrainingContext`` protocol."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.model = unwrap_model(runner)
        self.model_config: dict = runner.cfg.get('model', {})
        self.seed: int = runner.seed
        self.epoch: int = runner.epoch
        self.num_epochs: int = runner.max_epochs
        self.iteration: int = runner.iter
        self.iterations_per_epoch = len(runner.train_dataloader)
        self.global_batch_size: int = (runner.train_dataloader.batch_size or 1) * runner.world_size

    def get_train_ids(self) -> Tensor:
        return _get_ids(self._runner.train_dataloader.dataset)

    def extract_features(
        self, output: str, augmented: bool, num_views: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        runner = self._runner
        loader = runner.train_dataloader if augmented else get_training_set_loader(runner)
        ids = _get_ids(loader.dataset).sort().values  # type: ignore[arg-type]
        if not augmented:
            runner.call_hook('before_extract_features', loader=loader)
        values, labels = extract_features(self.model, loader, output, derive_seed(self.seed, self.epoch), num_views)
        return values, labels, ids

    def iter_batches(self, indices: np.ndarray, seeds: np.ndarray, dataset: Dataset | None = None) -> Iterator[dict]:
        runner = self._runner
        samples = [SeededIndex(index, seed) for index, seed in zip(indices.tolist(), seeds.tolist(), strict=True)]
        loader = build_subset_loader(runner.train_dataloader, samples[runner.rank :: runner.world_size], dataset)
        return map(self.model.data_preprocessor, loader)

    def build_unlabeled_dataset(self, data_root: str) -> DiscoveryDataset:
        pipeline = self._runner.train_dataloader.dataset.pipeline_cfg
        return DiscoveryDataset(dict(type='mmpartgcd.ImageFolder'), data_root, 0, pipeline=pipeline)


def _get_ids(dataset: Any) -> Tensor:
    return torch.tensor([info['id'] for info in dataset.data_list])
