"""The base class of assigners: a nearest-anchor classifier."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...utils.errors import InputError
from ..buffers import ResizableBuffers


class Assigner(ResizableBuffers):
    """Assign each image the category of the anchor nearest to its L2-normalized feature.

    :meth:`fit` computes ``anchors`` (A, D) and their ``categories`` (A,), which are saved in checkpoints.
    Subclasses implement :meth:`compute_anchors`.

    Args:
        num_classes: The number of known and novel classes.
        reads: The model output to cluster: the neck's ``'features'`` or the head's ``'embeddings'``.
        estimate_up_to: If set, ``num_classes`` is ignored, and a class count of at most this is estimated from the
            labelled images.
    """

    anchors: Tensor
    categories: Tensor

    def __init__(self, num_classes: int, reads: str = 'features', estimate_up_to: int | None = None) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.reads = reads
        self.estimate_up_to = estimate_up_to
        self.register_buffer('anchors', torch.zeros(0))
        self.register_buffer('categories', torch.zeros(0, dtype=torch.long))

    @property
    def is_fitted(self) -> bool:
        return len(self.anchors) > 0

    def reset_anchors(self) -> None:
        """Reset ``anchors`` and ``categories`` to empty tensors."""
        self.anchors, self.categories = self.anchors.new_zeros(0), self.categories.new_zeros(0)

    @full_precision
    def fit(self, features: Tensor, labels: Tensor, seed: int = 0) -> int:
        """Cluster ``features`` (N, D) with ``labels`` (N,), -1 if unlabelled. Return the number of clusters."""
        points, num_clusters = F.normalize(features, dim=1), self.num_classes
        if self.estimate_up_to is not None:
            min_count, max_count = self.get_count_range(labels, self.estimate_up_to)
            num_clusters = self.estimate_class_count(points, labels, min_count, max_count, seed)
        self.anchors, self.categories = self.compute_anchors(points, labels, num_clusters, seed)
        return num_clusters

    @staticmethod
    def get_count_range(labels: Tensor, estimate_up_to: int) -> tuple[int, int]:
        """Return the minimum and maximum class count that an estimate from ``labels`` (N,) may have."""
        num_known, num_unlabelled = int(labels.max()) + 1, int((labels < 0).sum())
        max_count = min(estimate_up_to, num_unlabelled)
        if not 0 < num_known < max_count:
            raise InputError(
                'Estimating the class count requires 0 < known classes < min(estimate_up_to, unlabelled images), '
                f'got {num_known} known classes, estimate_up_to={estimate_up_to} and {num_unlabelled} '
                'unlabelled images. Increase estimate_up_to, or set estimate_up_to=None and set '
                'model.num_classes.'
            )
        return num_known, max_count

    def estimate_class_count(self, points: Tensor, labels: Tensor, min_count: int, max_count: int, seed: int) -> int:
        """Return an estimate in [``min_count``, ``max_count``] of the number of classes among ``points``."""
        raise InputError(
            f'{type(self).__name__} does not support estimate_up_to={self.estimate_up_to}. Use KMeansAssigner, '
            'WardAssigner, WhitenedAssigner, SizePriorAssigner or DiscriminativeAssigner.'
        )

    def compute_similarity(self, points: Tensor, anchors: Tensor) -> Tensor:
        """Return the similarity (N, A) of ``points`` (N, D) to ``anchors`` (A, D).

        It is 1 - distance² / 2, which equals the cosine for unit vectors.
        """
        squared_norms = points.square().sum(dim=1, keepdim=True) + anchors.square().sum(dim=1)
        return 1 + points @ anchors.T - squared_norms / 2

    def compute_anchors(self, points: Tensor, labels: Tensor, num_clusters: int, seed: int) -> tuple[Tensor, Tensor]:
        """Cluster ``points`` (N, D) with ``labels`` (N,) into ``num_clusters`` clusters, using the random ``seed``.

        Return the anchors (A, D) and their categories (A,). A known class's category index equals its label.
        """
        raise NotImplementedError

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        """Return the similarity (B, K) of ``features`` (B, D) to the nearest anchor of each category."""
        if not self.is_fitted:
            raise InputError(
                f'model.assigner ({type(self).__name__}) has not been fitted. Use the last checkpoint of a finished '
                'run.'
            )
        similarity = self.compute_similarity(F.normalize(features, dim=1).double(), self.anchors.double())
        scores = similarity.new_full((features.shape[0], cast(int, self.categories.max().item()) + 1), -1)
        return scores.scatter_reduce(1, self.categories.expand_as(similarity), similarity, 'amax', include_self=False)
