"""A second batch of images in each step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from ...registry import MODELS
from ...structures.outputs import add_prefix
from ...structures.state import MethodState, TrainingContext
from ...utils.errors import InputError
from ...utils.seeding import fork_seeded_rng
from ..backbones import PromptedViT, SplitViT
from ..builder import get_parameter_names


class AuxiliaryBatch(MethodState):
    """Loads a second batch of the same size as the main batch. Its samples are independent of the process count.

    Provides the model's ``side_features`` (B, C) of that batch, and its other tensors as ``side_<name>``.
    """

    def __init__(self) -> None:
        super().__init__()
        self._batches: Iterator[dict[str, Any]] = iter(())
        self._batch: dict[str, Any] = {}

    def generate_batches(
        self, context: TrainingContext, sample_count: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        """Yield this rank's ``inputs`` and other tensors, for an epoch of ``sample_count`` images over all ranks.

        ``context`` provides the data, and ``rng`` samples the images.
        """
        raise NotImplementedError

    def before_epoch(self, context: TrainingContext) -> None:
        rng = np.random.default_rng([context.seed, context.epoch, 1])
        self._batches = self.generate_batches(context, context.iterations_per_epoch * context.global_batch_size, rng)

    def before_iter(self, context: TrainingContext, batch_index: int) -> None:
        self._batch = next(self._batches, {})

    def forward(self, model: Any) -> dict[str, Tensor]:
        if not self._batch:
            return {}
        features = model.extract_outputs(self._batch['inputs'])['features']
        return add_prefix('side', self._batch | {'features': features})


@MODELS.register_module()
class ClusterBatch(AuxiliaryBatch):
    """DCCL's cluster-balanced batch (Pu et al., CVPR 2023), with two views of each image.

    Provides ``side_features`` (B, C) and ``side_pseudo_labels`` (B,).

    Args:
        per_cluster: The number of consecutive samples from each cluster of ``pseudo_labels``.
    """

    output_shapes = {'side_features': ('B', 'C'), 'side_pseudo_labels': ('B',)}
    dependencies = ('pseudo_labels',)

    def __init__(self, per_cluster: int = 16) -> None:
        super().__init__()
        if per_cluster < 1:
            raise InputError(f'ClusterBatch requires per_cluster >= 1, got {per_cluster}.')
        self.per_cluster = per_cluster

    def generate_batches(
        self, context: TrainingContext, sample_count: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        labels_by_id = context.model.states.get_provider('pseudo_labels').pseudo_labels
        indices = self._sample_indices(labels_by_id.cpu()[context.get_train_ids()].numpy(), sample_count, rng)
        for batch in context.iter_batches(indices, rng.integers(2**32, size=sample_count)):
            ids = [sample.id for sample in batch['data_samples']]
            yield {'inputs': batch['inputs'], 'pseudo_labels': labels_by_id[ids * 2]}

    def _sample_indices(self, clusters: np.ndarray, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        # Outliers (-1) are sampled only if there is no cluster. Their loss is zero.
        lowest_cluster = min(clusters.max(), 0)
        groups = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters[clusters >= lowest_cluster])]
        indices: list[int] = []
        while len(indices) < sample_count:
            for group_index in rng.permutation(len(groups)):
                group = groups[group_index]
                indices.extend(rng.choice(group, self.per_cluster, replace=len(group) < self.per_cluster))
        return np.array(indices[:sample_count])


@MODELS.register_module()
class ReferenceBatch(AuxiliaryBatch):
    """PromptCAL's distillation batch (Zhang et al., CVPR 2023): one view of images from another dataset.

    Provides ``side_features`` (B, C), and ``side_targets`` (B, C): the class tokens of the pretrained backbone.

    Args:
        data_root: A directory with one subdirectory per class, such as ImageNet's training set. Labels are unused.
        epochs: The number of initial epochs that have this batch.
    """

    output_shapes = {'side_features': ('B', 'C'), 'side_targets': ('B', 'C')}

    def __init__(self, data_root: str, epochs: int = 5) -> None:
        super().__init__()
        self.data_root = data_root
        self.epochs = epochs
        # In a tuple, so that the frozen backbone is no submodule and stays out of checkpoints.
        self._source: tuple[Any, SplitViT] | None = None

    def before_train(self, context: TrainingContext) -> None:
        if context.epoch >= self.epochs:
            return
        try:
            dataset = context.build_unlabeled_dataset(self.data_root)
        except InputError as error:
            raise InputError(
                f"PromptCAL's first stage reads ImageNet from states.reference.data_root={self.data_root!r}. {error} "
                'configs/promptcal/README.md shows how to change the path or disable this loss.'
            ) from error
        self._source = (dataset, _build_pretrained_backbone(context))

    def generate_batches(
        self, context: TrainingContext, sample_count: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        if context.epoch >= self.epochs or self._source is None:
            return
        dataset, backbone = self._source
        indices = rng.integers(len(dataset), size=sample_count)
        for batch in context.iter_batches(indices, rng.integers(2**32, size=sample_count), dataset):
            first_view = batch['inputs'][: len(batch['data_samples'])]
            yield {'inputs': first_view, 'targets': backbone(first_view)[-1].cls}


def _build_pretrained_backbone(context: TrainingContext) -> SplitViT:
    """Build a frozen copy, without prompts, of the pretrained backbone that ``context.model_config`` specifies."""
    prompt_keys = set(get_parameter_names(PromptedViT)) - set(get_parameter_names(SplitViT))
    cfg = {key: value for key, value in context.model_config['backbone'].items() if key not in prompt_keys}
    with fork_seeded_rng(context.seed):
        backbone = MODELS.build(cfg | dict(type='mmpartgcd.SplitViT', precision=context.model.precision))
    return backbone.to(context.model.data_preprocessor.device).eval().requires_grad_(False)
