"""Assignment to whitened clusters, with a prior on their sizes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...clustering import Whitening, assign_to_centers, build_neighbor_graph, build_ward_tree, select_whitening
from ...clustering.prototypes import NEIGHBOR_COUNT, reduce_dimension
from ...clustering.size_prior import estimate_prior_strength, run_size_prior_kmeans
from ...clustering.tree_cuts import compute_centers_from_tree, select_cluster_count
from ...precision import full_precision
from ...registry import MODELS
from ...utils.errors import InputError
from .base import Assigner


@MODELS.register_module()
class SizePriorAssigner(Assigner):
    """Cluster whitened features by soft k-means with a prior towards equal sizes, from coarse to fine.

    The clusters are first fitted to smoothed points, where Ward's tree finds whole classes, and then to the whitened
    features themselves. ``forward`` returns each image's cosine with each center, plus that cluster's offset (B, K).

    Args:
        num_classes: The number of known and novel classes.
        prior_strength: From 0, no prior, to 1, equal sizes. By default it is estimated from the known classes, and is
            0 if those are long-tailed, or much larger or smaller than the novel ones.
        temperature: The divisor of the cosines in the soft assignment.
        num_components: The number of principal components that smoothing keeps.
        num_shifts: The number of mean-shift steps in smoothing.
        kwargs: As for :class:`Assigner`.
    """

    mean: Tensor
    projection: Tensor
    offsets: Tensor

    def __init__(
        self,
        num_classes: int,
        prior_strength: float | None = None,
        temperature: float = 0.035,
        num_components: int = 256,
        num_shifts: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, **kwargs)
        if prior_strength is not None and not 0 <= prior_strength <= 1:
            raise InputError(f'prior_strength must be in [0, 1] or None, got {prior_strength}.')
        if temperature <= 0 or num_components <= 0:
            raise InputError(f'temperature={temperature} and num_components={num_components} must be positive.')
        self.prior_strength = prior_strength
        self.temperature = temperature
        self.num_components = num_components
        self.num_shifts = num_shifts
        for name in ('mean', 'projection', 'offsets'):
            self.register_buffer(name, torch.zeros(0))

    @full_precision
    def fit(self, features: Tensor, labels: Tensor, seed: int = 0) -> int:
        normalized = F.normalize(features, dim=1)
        self.mean, self.projection = whitening = select_whitening(normalized, labels)
        points = whitening(normalized)
        smoothed = reduce_dimension(points, self.num_components)
        # More neighbors than half of an average class would merge the small classes.
        class_count = self.num_classes if self.estimate_up_to is None else max(int(labels.max()) + 1, 1)
        neighbor_count = min(NEIGHBOR_COUNT, (len(points) // class_count - 1) // 2)
        for _ in range(self.num_shifts if neighbor_count > 0 else 0):
            smoothed = build_neighbor_graph(smoothed, neighbor_count).shift_points()

        tree, num_clusters = build_ward_tree(smoothed), self.num_classes
        if self.estimate_up_to is not None:
            num_clusters = select_cluster_count(tree, labels, *self.get_count_range(labels, self.estimate_up_to))
        centers = compute_centers_from_tree(smoothed, labels, tree, num_clusters)
        clusters, strength = labels.where(labels >= 0, assign_to_centers(smoothed, centers)), self.prior_strength
        if strength is None:
            strength = estimate_prior_strength(labels, clusters)
        clusters = run_size_prior_kmeans(smoothed, labels, clusters, strength, self.temperature).assign_points(
            smoothed, labels
        )
        self._fit_classifier(points, labels, clusters, strength, seed)
        self.categories = torch.arange(len(self.offsets), device=labels.device)
        return len(self.categories)

    def _fit_classifier(self, points: Tensor, labels: Tensor, clusters: Tensor, strength: float, seed: int) -> None:
        """Refine ``clusters`` (N,) of the whitened ``points`` (N, D), and set ``anchors`` and ``offsets`` (K,)."""
        fitted = run_size_prior_kmeans(points, labels, clusters, strength, self.temperature)
        is_used = find_used_clusters(fitted.assign_points(points, labels), labels, len(fitted.centers))
        self.anchors, self.offsets = fitted.centers[is_used], fitted.offsets[is_used]

    def compute_similarity(self, points: Tensor, anchors: Tensor) -> Tensor:
        return points @ anchors.T + self.offsets

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        if self.is_fitted:
            features = Whitening(self.mean, self.projection)(F.normalize(features, dim=1))
        return super().forward(features).float()


def find_used_clusters(clusters: Tensor, labels: Tensor, cluster_count: int) -> Tensor:
    """Return whether each cluster (``cluster_count``,) occurs in ``clusters`` (N,) or is a class of ``labels`` (N,)."""
    is_used = clusters.bincount(minlength=cluster_count) > 0
    is_used[: int(labels.max()) + 1] = True  # a known class's category index is its label
    return is_used
