"""Ward's clustering of features whitened with the statistics of the labelled classes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...clustering import (
    NeighborGraph,
    Whitening,
    build_neighbor_graph,
    build_ward_tree,
    estimate_category_count,
    find_knn,
    select_channel_scales,
    select_whitening,
)
from ...clustering.tree_cuts import compute_centers_from_tree
from ...precision import full_precision
from ...registry import MODELS
from .base import Assigner

#: A query within this distance of a row of the memory is that row.
_IDENTITY_TOLERANCE = 1e-3


@MODELS.register_module()
class WhitenedAssigner(Assigner):
    """Whiten, apply one mean-shift step, cut the Ward dendrogram, and refine by semi-supervised k-means.

    Cluster sizes are unconstrained, and ``estimate_up_to`` requires no labels.

    Args:
        num_neighbors: The number of neighbors in the mean-shift step.
        in_channels: The backbone's channel count. Extra channels, from a second encoder, are scaled relative to these.
    """

    mean: Tensor
    projection: Tensor
    memory: Tensor

    def __init__(self, num_classes: int, num_neighbors: int = 8, in_channels: int | None = None, **kwargs: Any) -> None:
        super().__init__(num_classes, **kwargs)
        self.num_neighbors = num_neighbors
        self.in_channels = in_channels
        for name in ('mean', 'projection', 'memory'):
            self.register_buffer(name, torch.zeros(0))

    @full_precision
    def fit(self, features: Tensor, labels: Tensor, seed: int = 0) -> int:
        """Cluster ``features`` (N, D) with ``labels`` (N,), and return the number of non-empty clusters.

        The result is deterministic, so ``seed`` is unused.
        """
        normalized = F.normalize(features, dim=1)
        scales = select_channel_scales(normalized, labels, self.in_channels or normalized.shape[1])
        self.mean = normalized.mean(dim=0)
        self.projection = scales[:, None] * select_whitening(normalized * scales, labels).projection
        self.memory = Whitening(self.mean, self.projection)(normalized)
        points, num_clusters = self.shift_points(self.memory), self.num_classes
        if self.estimate_up_to is not None:
            estimate = estimate_category_count(build_neighbor_graph(self.memory.cpu()), labels.cpu())
            num_clusters = min(estimate, self.estimate_up_to)
        self.anchors = compute_centers_from_tree(points, labels, build_ward_tree(points), num_clusters)
        self.categories = torch.arange(len(self.anchors), device=labels.device)
        return len(self.anchors)

    def shift_points(self, points: Tensor) -> Tensor:
        """Mean-shift ``points`` (N, D) by one step in ``memory``, excluding each point from its own neighbors."""
        nearest = find_knn(points, self.memory, min(self.num_neighbors + 1, len(self.memory)))
        is_itself = (points - self.memory[nearest[:, 0]]).norm(dim=1, keepdim=True) < _IDENTITY_TOLERANCE
        neighbors = nearest[:, 1:].where(is_itself, nearest[:, :-1])
        return NeighborGraph(self.memory, neighbors).shift_points(points, neighbors)

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        """Return the similarity (B, K) of the whitened and shifted ``features`` (B, D) to each category."""
        if self.is_fitted:
            features = self.shift_points(Whitening(self.mean, self.projection)(F.normalize(features, dim=1)))
        return super().forward(features).float()
