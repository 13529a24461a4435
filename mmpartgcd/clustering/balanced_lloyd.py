"""Semi-supervised k-means with a size-balancing first phase (Rastegar et al., InfoSieve and SelEx)."""

import functools
import math

import torch
from torch import Tensor

from .kmeans import Clustering, rank_within_clusters, run_kmeans, sum_by_cluster

_ITERATIONS_PER_PHASE = 10
_TOLERANCE = 1e-4


def run_balanced_kmeans(
    points: Tensor, num_clusters: int, labels: Tensor, restarts: int = 10, seed: int = 0, balance: bool = True
) -> Clustering:
    """Run :func:`run_kmeans` with :func:`run_balanced_lloyd` as the refinement of each restart."""
    refine = functools.partial(run_balanced_lloyd, balance=balance)
    return run_kmeans(points, num_clusters, labels, restarts, seed, refine=refine)


def run_balanced_lloyd(points: Tensor, labels: Tensor, centers: Tensor, balance: bool = True) -> Clustering:
    """Fit the novel ``centers`` (K, D) to ``points`` (N, D), then all centers.

    If ``balance`` is set, the first phase has a cluster capacity of N / K. The iteration with the lowest inertia is
    returned, so the result is not necessarily balanced.
    """
    is_unlabelled = labels < 0
    unlabelled, labelled = points[is_unlabelled], points[~is_unlabelled]
    labelled_counts = labels[~is_unlabelled].bincount(minlength=len(centers))
    capacities = math.ceil(len(points) / len(centers)) - labelled_counts
    best = None
    for is_first_phase in (True, False):
        is_frozen = (labelled_counts > 0)[:, None] & is_first_phase
        for iteration in range(_ITERATIONS_PER_PHASE):
            distances = torch.cdist(unlabelled, centers).square()
            min_distances, assignments = distances.min(dim=1)
            inertia = float(min_distances.sum() + (labelled - centers[labels[~is_unlabelled]]).square().sum())
            for _ in range(iteration if is_first_phase and balance else 0):
                assignments = _reassign_overflow(distances, assignments, capacities)
            clusters = labels.masked_scatter(is_unlabelled, assignments)
            sums, counts = sum_by_cluster(points, clusters, len(centers))
            previous_centers = centers
            centers = torch.where((counts > 0) & ~is_frozen, sums / counts.clamp(min=1), centers)
            if best is None or inertia < best.inertia:
                best = Clustering(clusters, centers, inertia)
            if (centers - previous_centers).norm(dim=1).sum() ** 2 < _TOLERANCE:
                break
    assert best is not None
    return best


def _reassign_overflow(distances: Tensor, assignments: Tensor, capacities: Tensor) -> Tensor:
    """Reassign the farthest members of clusters that exceed ``capacities`` to the nearest cluster below capacity."""
    counts = assignments.bincount(minlength=len(capacities))
    has_capacity = (counts < capacities) | (counts == 1)
    if not has_capacity.any():
        return assignments
    ranks = rank_within_clusters(distances.gather(1, assignments[:, None])[:, 0], assignments)
    retained_counts = capacities.where(capacities >= 0, counts + capacities)
    is_overflow = ~has_capacity[assignments] & (ranks >= retained_counts[assignments])
    new_assignments = distances[is_overflow].masked_fill(~has_capacity, torch.inf).argmin(dim=1)
    return assignments.masked_scatter(is_overflow, new_assignments)
