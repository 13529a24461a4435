"""Semi-supervised k-means, in which labelled samples are fixed to their class (Vaze et al., CVPR 2022)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ..utils.errors import InputError
from .chunked_distance import iter_shifted_squared_distances


class Clustering(NamedTuple):
    """A k-means result: the ``clusters`` (N,), the ``centers`` (K, D) and the ``inertia`` (sum of squared errors)."""

    clusters: Tensor
    centers: Tensor
    inertia: float


def assign_to_centers(points: Tensor, centers: Tensor) -> Tensor:
    """Return the index (N,) of the nearest of ``centers`` (K, D) for each of ``points`` (N, D)."""
    return torch.cat([chunk.min(dim=1).indices for chunk in iter_shifted_squared_distances(points, centers)])


def sum_by_cluster(points: Tensor, clusters: Tensor, num_clusters: int) -> tuple[Tensor, Tensor]:
    """Return the sum (K, D) and the count (K, 1) of ``points`` by ``clusters`` (N,), where K is ``num_clusters``."""
    sums = points.new_zeros(num_clusters, points.shape[1])
    if points.is_cpu:  # each operator is deterministic on one device type only, and k-means amplifies rounding errors
        sums.index_add_(0, clusters, points)
    else:
        sums.index_put_((clusters,), points, accumulate=True)
    return sums, torch.bincount(clusters, minlength=num_clusters)[:, None]


def rank_within_clusters(keys: Tensor, clusters: Tensor) -> Tensor:
    """Return each point's 0-based rank (N,) by ascending ``keys`` (N,) among the points of its ``clusters`` (N,)."""
    by_key = keys.argsort(stable=True)
    by_cluster_and_key = by_key[clusters[by_key].argsort(stable=True)]
    sizes = clusters.bincount()
    return by_cluster_and_key.argsort() - (sizes.cumsum(dim=0) - sizes)[clusters]


def compute_cluster_means(points: Tensor, clusters: Tensor, num_clusters: int | None = None) -> Tensor:
    """Return the mean (K, D) of ``points`` by ``clusters`` (N,), zero if empty. Points of cluster -1 are ignored."""
    num_clusters = int(clusters.max()) + 1 if num_clusters is None else num_clusters
    sums, counts = sum_by_cluster(points, clusters + 1, num_clusters + 1)
    return (sums / counts.clamp(min=1))[1:]


def init_kmeans_plusplus(
    points: Tensor, labels: Tensor, num_clusters: int, restarts: int, seed: int, candidates: int = 1
) -> Tensor:
    """Return centers (``restarts``, ``num_clusters``, D): the mean of each class in ``labels``, or a k-means++ sample.

    Args:
        candidates: The number of points sampled per center, of which the one with the lowest inertia is kept.
    """
    if int(labels.max()) >= num_clusters:
        raise InputError(
            f'num_clusters={num_clusters} is below the {int(labels.max()) + 1} known classes in labels. Expected at '
            f'least {int(labels.max()) + 1}.'
        )
    class_means = compute_cluster_means(points, labels, num_clusters)
    is_known = labels[labels >= 0].bincount(minlength=num_clusters) > 0
    novel_clusters = (~is_known).nonzero()[:, 0].tolist()
    unlabelled = points[labels < 0]
    if len(novel_clusters) > len(unlabelled):
        raise InputError(
            f'num_clusters={num_clusters} requires at least {len(novel_clusters)} unlabelled samples, '
            f'got {len(unlabelled)}.'
        )

    centers = class_means.repeat(restarts, 1, 1)
    squared_norms = unlabelled.square().sum(dim=1)
    if is_known.any():
        known_means = class_means[is_known]
        distances = (unlabelled - known_means[assign_to_centers(unlabelled, known_means)]).square().sum(dim=1)
    else:  # a uniform upper bound, so that the first center is sampled uniformly
        distances = torch.full_like(squared_norms, 4 * float(squared_norms.max()))
    distances = distances.expand(restarts, -1)
    uniforms = np.random.RandomState(seed).rand(restarts, len(novel_clusters), candidates)
    quantiles = torch.from_numpy(uniforms).to(points)
    restart_indices = torch.arange(restarts, device=points.device)
    for step, cluster in enumerate(novel_clusters):
        cumulative = distances.cumsum(dim=1)
        sampled = torch.searchsorted(cumulative, quantiles[:, step] * cumulative[:, -1:]).clamp(max=len(unlabelled) - 1)
        # (restarts, candidates, N)
        candidate_distances = squared_norms[sampled, None] - 2 * unlabelled[sampled] @ unlabelled.T + squared_norms
        updated_distances = torch.minimum(distances[:, None], candidate_distances.clamp(min=0))
        best = updated_distances.sum(dim=2).argmin(dim=1)
        distances = updated_distances[restart_indices, best]
        centers[:, cluster] = unlabelled[sampled[restart_indices, best]]
    return centers


def run_lloyd(
    points: Tensor, labels: Tensor, centers: Tensor, max_iter: int = 200, tolerance: float = 1e-4
) -> Clustering:
    """Run Lloyd's algorithm from ``centers`` until the square of their summed displacement is below ``tolerance``.

    An empty cluster keeps its center. The inertia is that of the last assignment, before the centers' update.
    """
    is_unlabelled = labels < 0
    unlabelled = points[is_unlabelled]
    labelled_sums, labelled_counts = sum_by_cluster(points[~is_unlabelled], labels[~is_unlabelled], len(centers))
    for _ in range(max_iter):
        previous_centers, assignments = centers, assign_to_centers(unlabelled, centers)
        sums, counts = sum_by_cluster(unlabelled, assignments, len(centers))
        counts += labelled_counts
        centers = torch.where(counts > 0, (sums + labelled_sums) / counts.clamp(min=1), previous_centers)
        if (centers - previous_centers).norm(dim=1).sum() ** 2 < tolerance:
            break
    clusters = labels.masked_scatter(is_unlabelled, assignments)
    return Clustering(clusters, centers, float((points - previous_centers[clusters]).square().sum()))


def run_kmeans(
    points: Tensor,
    num_clusters: int,
    labels: Tensor | None = None,
    restarts: int = 10,
    seed: int = 0,
    candidates: int = 1,
    refine: Callable[[Tensor, Tensor, Tensor], Clustering] = run_lloyd,
) -> Clustering:
    """Cluster ``points`` ``restarts`` times, and return the lowest-inertia result. Unsupervised without ``labels``.

    Args:
        refine: Maps ``(points, labels, initial_centers)`` to the result of one restart.
    """
    if labels is None:
        labels = torch.full((len(points),), -1, device=points.device)
    initializations = init_kmeans_plusplus(points, labels, num_clusters, restarts, seed, candidates)
    progress = tqdm(initializations, 'k-means', delay=5, leave=False, disable=None)
    return min((refine(points, labels, centers) for centers in progress), key=lambda result: result.inertia)
