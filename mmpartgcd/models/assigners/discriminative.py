"""Assignment by a kernel classifier that is trained jointly with its clusters."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...clustering.discriminative import DiscriminativeSearch
from ...clustering.kernel_ridge import KernelRidge, compute_gaussian_kernel
from ...clustering.kmeans import rank_within_clusters
from ...registry import MODELS
from ...utils.errors import InputError
from .size_prior import SizePriorAssigner, find_used_clusters


@MODELS.register_module()
class DiscriminativeAssigner(SizePriorAssigner):
    """A :class:`SizePriorAssigner` whose last stage searches for the clusters that a kernel classifier predicts best.

    ``anchors`` holds the whitened features that the classifier was fitted to. ``forward`` returns its scores (B, K),
    plus each cluster's offset. Those images score higher in their own cluster than new images do.

    Args:
        num_classes: The number of known and novel classes.
        num_rounds: The number of rounds that split and remove clusters.
        gamma: The kernel is exp(``gamma`` · (cosine - 1)).
        ridge: The weight of the classifier's regularizer.
        max_points: The last stage, whose memory is quadratic, uses a random sample of about this many images.
        kwargs: As for :class:`SizePriorAssigner`. Its ``temperature`` does not affect the last stage.
    """

    coefficients: Tensor

    def __init__(
        self,
        num_classes: int,
        num_rounds: int = 12,
        gamma: float = 2.0,
        ridge: float = 0.3,
        max_points: int = 16384,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, **kwargs)
        for name, value in dict(gamma=gamma, ridge=ridge, max_points=max_points).items():
            if value <= 0:
                raise InputError(f'{name}={value} must be positive.')
        if num_rounds < 0:
            raise InputError(f'num_rounds={num_rounds} must not be negative.')
        self.num_rounds = num_rounds
        self.gamma = gamma
        self.ridge = ridge
        self.max_points = max_points
        self.register_buffer('coefficients', torch.zeros(0))

    def _fit_classifier(self, points: Tensor, labels: Tensor, clusters: Tensor, strength: float, seed: int) -> None:
        is_sampled = _sample_points(labels, clusters, self.max_points, seed)
        points, labels, clusters = points[is_sampled], labels[is_sampled], clusters[is_sampled]
        classifier = KernelRidge(points, labels < 0, self.gamma, self.ridge)
        search = DiscriminativeSearch(points, labels, classifier, strength, seed)
        clusters, scales, offsets = search.search_clusters(clusters, self.num_rounds)
        is_used = find_used_clusters(clusters, labels, len(offsets))
        self.anchors, self.offsets = points, offsets[is_used]
        self.coefficients = classifier.compute_coefficients((F.one_hot(clusters, len(scales)) * scales)[:, is_used])

    def compute_similarity(self, points: Tensor, anchors: Tensor) -> Tensor:
        """Return the scores (N, K) of ``points`` (N, D): one for each category, not for each of ``anchors``."""
        return compute_gaussian_kernel(points, anchors, self.gamma) @ self.coefficients.to(points) + self.offsets


def _sample_points(labels: Tensor, clusters: Tensor, count: int, seed: int) -> Tensor:
    """Return a mask (N,) of ``count`` random points, extended to cover each of ``labels`` and ``clusters`` (N,)."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed)).to(labels.device)
    return (
        (order < count) | (rank_within_clusters(order, labels + 1) == 0) | (rank_within_clusters(order, clusters) == 0)
    )
