"""Nearest-prototype classification of whitened, mean-shifted points. A category has one or more prototypes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.onednn import linear
from .chunked_distance import find_knn, find_knn_of_each_point, split_row_chunks
from .kmeans import compute_cluster_means

NEIGHBOR_COUNT = 8
_TEMPERATURE = 0.1
#: In a set of N points, only about the nearest N / 16 can be expected to share a point's class.
_POINTS_PER_NEIGHBOR = 16
_MAX_EXACT_POINTS = 10_000
_SEARCH_WIDTH = 256


class NeighborGraph(NamedTuple):
    """Unit ``points`` (N, D), and the indices (N, k) of each point's nearest other points, nearest first."""

    points: Tensor
    neighbors: Tensor

    @property
    def shift_count(self) -> int:
        """The number of neighbors in a mean-shift step."""
        return min(self.neighbors.shape[1], len(self.points) // _POINTS_PER_NEIGHBOR)

    def find_neighbors(self, queries: Tensor) -> Tensor:
        """Return the indices (B, k) of the ``points`` nearest to ``queries`` (B, D), nearest first."""
        return find_knn(queries, self.points, min(NEIGHBOR_COUNT, len(self.points)))

    def shift_points(self, queries: Tensor | None = None, neighbors: Tensor | None = None, weight: float = 1) -> Tensor:
        """Add ``weight`` times the mean of their ``neighbors`` to ``queries`` (default: ``points``), and normalize."""
        if queries is None or neighbors is None:
            queries, neighbors = self.points, self.neighbors
        if self.shift_count == 0:
            return F.normalize(queries, dim=1)
        shifted = F.embedding_bag(neighbors[:, : self.shift_count], self.points, mode='mean').mul_(weight).add_(queries)
        return F.normalize(shifted, dim=1)


def reduce_for_search(points: Tensor) -> Tensor:
    """Project unit ``points`` (N, D) onto their leading singular vectors if N is large, to accelerate k-NN search."""
    return points if len(points) <= _MAX_EXACT_POINTS else reduce_dimension(points, _SEARCH_WIDTH)


def reduce_dimension(points: Tensor, max_dimension: int) -> Tensor:
    """Project unit ``points`` (N, D) onto at most ``max_dimension`` leading singular vectors, and normalize them."""
    if points.shape[1] <= max_dimension:
        return points
    sample = points[:: max(len(points) // _MAX_EXACT_POINTS, 1)]
    directions = torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -max_dimension:]
    return F.normalize(points @ directions, dim=1)


def build_neighbor_graph(points: Tensor, neighbor_count: int = NEIGHBOR_COUNT) -> NeighborGraph:
    return NeighborGraph(points, find_knn_of_each_point(reduce_for_search(points), neighbor_count))


def extend_neighbor_graph(points: Tensor, neighbors: Tensor) -> NeighborGraph:
    """Recompute the k-NN of the ``points`` with a self-loop in ``neighbors`` (N, k), and of their new neighbors."""
    indices, neighbors = torch.arange(len(points)), neighbors.clone()
    rows = indices[(neighbors == indices[:, None]).any(dim=1)]
    for _ in range(2 if len(rows) else 0):
        neighbors[rows] = find_knn(points[rows], points, neighbors.shape[1], rows)
        rows = neighbors[rows].unique()
    return NeighborGraph(points, neighbors)


class Predictions(NamedTuple):
    """The classification results of N points, as tensors of shape (N,)."""

    categories: Tensor
    #: The second-best category, or -1 if there is only one.
    runners_up: Tensor
    #: In [0, 1]: the mean of the softmax probability and the neighbors' agreement, times the neighbors' stability.
    confidence: Tensor
    #: The similarity 1 - d² / 2 with the nearest prototype.
    typicality: Tensor


class PrototypeClassifier:
    """Assign a point to the category of its nearest prototype, the mean of a cluster of reference points.

    Args:
        points: (N, D) Mean-shifted reference points.
        prototypes, categories: (N,) The cluster of each reference point, and that cluster's category.
    """

    def __init__(self, points: Tensor, prototypes: Tensor, categories: Tensor) -> None:
        indices, prototypes = prototypes.unique(return_inverse=True)
        self.centers = compute_cluster_means(points, prototypes)
        self.center_categories = torch.zeros_like(indices).scatter_(0, prototypes, categories)
        self.reference_categories = categories
        self.category_count = int(categories.max()) + 1

    def compute_scores(self, points: Tensor) -> Tensor:
        """Return the similarity (B, K) of unit ``points`` with each category, or -inf for an empty category."""
        similarities = linear(points, self.centers, (1 - self.centers.square().sum(dim=1)) / 2)
        scores = similarities.new_full((len(points), self.category_count), -torch.inf)
        return scores.scatter_reduce_(1, self.center_categories.expand_as(similarities), similarities, 'amax')

    def predict(self, points: Tensor, neighbors: Tensor, stability: Tensor) -> Predictions:
        """Classify ``points`` (B, D), given their reference ``neighbors`` (B, k) and the references' ``stability``."""
        chunks = []
        for rows in split_row_chunks(torch.arange(len(points)), len(self.centers)):
            scores = F.pad(self.compute_scores(points[rows]), (0, 1), value=-torch.inf)
            top_scores, top_categories = scores.topk(2, dim=1)
            probability = (scores / _TEMPERATURE).softmax(dim=1).amax(dim=1)
            agreement = (self.reference_categories[neighbors[rows]] == top_categories[:, :1]).float().mean(dim=1)
            confidence = ((probability + agreement) / 2 * stability[neighbors[rows]].mean(dim=1)).nan_to_num(1.0)
            runners_up = top_categories[:, 1].where(top_scores[:, 1].isfinite(), -1)
            chunks.append((top_categories[:, 0], runners_up, confidence, top_scores[:, 0]))
        return Predictions(*map(torch.cat, zip(*chunks, strict=True)))

    def find_nearest_categories(self, points: Tensor) -> Tensor:
        """Return, per category (K,), the other category nearest to the mean of its reference ``points``, or -1."""
        means, nearest = compute_cluster_means(points, self.reference_categories), []
        for rows in split_row_chunks(torch.arange(len(means)), len(self.centers)):
            scores, others = self.compute_scores(means[rows]).scatter_(1, rows[:, None], -torch.inf).max(dim=1)
            nearest.append(others.where(scores.isfinite(), -1))
        return torch.cat(nearest).where(self.reference_categories.bincount() > 0, -1)


def classify_queries(
    queries: Tensor, neighbors: Tensor, graph: NeighborGraph, prototypes: Tensor, categories: Tensor, stability: Tensor
) -> Predictions:
    """Classify whitened ``queries`` (B, D) that are not in ``graph``, given their ``neighbors`` (B, k) in it."""
    classifier = PrototypeClassifier(graph.shift_points(), prototypes, categories)
    shifted = graph.shift_points(queries, neighbors)
    return classifier.predict(shifted, neighbors[:, : max(graph.shift_count, 1)], stability)
