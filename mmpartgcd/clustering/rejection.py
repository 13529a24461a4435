"""Rejecting points that belong to none of a partition's clusters."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.onednn import linear
from .chunked_distance import find_knn, find_knn_of_each_point
from .kmeans import compute_cluster_means
from .prototypes import NEIGHBOR_COUNT
from .whitening import compute_regularized_scatter

_REJECTED_FRACTION = 0.05
_FOLD_COUNT = 10
_MAX_CALIBRATION_POINTS = 1500
_MAX_SCATTER_POINTS = 20_000
_SHRINKAGE = 2.0
#: A point's distance to a set is the mean over this many neighbors. Its background distance is over the larger count.
_NEAREST_COUNT, _BACKGROUND_COUNT = 3, 64
#: The exponent of the local scale, by which a distance is divided.
_SCALE_EXPONENT = 0.7
#: The weight of the discriminant score, and the cluster count below which it falls, as the subspace gets too small.
_DISCRIMINANT_WEIGHT, _FULL_WEIGHT_CLUSTER_COUNT = 0.75, 25
_MIN_DISTANCE = 1e-4
#: The neighborhoods of a chunk stay below the size at which the allocator maps and unmaps a block.
_CHUNK_SIZE = 64
#: The correlation of two queries' scores is modelled as this power of their cosine.
_CORRELATION_EXPONENT = 6
#: Queries share the error of their category's estimate. At this category size or below, their scores count as one.
_FULLY_CORRELATED_SIZE = 2


class QueryPools(NamedTuple):
    """The ``indices`` (B, k) of the queries whose scores are summed for each query, and their ``weights`` (B, k)."""

    indices: Tensor
    weights: Tensor


def pool_queries(points: Tensor, queries: Tensor, neighbors: Tensor, category_sizes: Tensor) -> QueryPools:
    """Pool each of the unit ``queries`` (B, D) with the other queries that are nearer than its third nearest point.

    One query cannot tell an atypical member of a cluster from a member of a similar, unseen class, but several can.
    The weights give the sum the variance of a single score, so near-duplicates count as one query.

    Args:
        points: (N, D) The unit reference points.
        neighbors: (B, k) The indices of each query's nearest ``points``, nearest first.
        category_sizes: (B,) The number of points in the category that each query matches best.
    """
    indices = torch.cat([torch.arange(len(queries))[:, None], find_knn_of_each_point(queries, NEIGHBOR_COUNT)], dim=1)
    boundaries = points[neighbors[:, :_NEAREST_COUNT][:, -1]]
    min_cosines = (queries * boundaries).sum(dim=1, keepdim=True)
    min_correlations = (_FULLY_CORRELATED_SIZE / category_sizes).clamp(max=1).square()
    weights = []
    for rows in indices.split(_CHUNK_SIZE):
        cosines = (queries[rows] @ queries[rows].mT).clamp(min=0)
        cosines.diagonal(dim1=1, dim2=2).fill_(1)  # also for a zero vector
        correlations = (cosines**_CORRELATION_EXPONENT).maximum(min_correlations[rows[:, :1, None]])
        is_pooled = (cosines[:, 0] > min_cosines[rows[:, 0]]).index_fill(1, torch.tensor(0), True).float()
        weights.append(is_pooled * torch.einsum('bi,bij,bj->b', is_pooled, correlations, is_pooled).rsqrt()[:, None])
    return QueryPools(indices, torch.cat(weights))


def find_outliers(points: Tensor, clusters: Tensor, queries: Tensor, pools: QueryPools) -> Tensor:
    """Return a mask (B,) of the ``queries`` (B, D) that are unlike all ``clusters`` (N,) of centered ``points`` (N, D).

    The threshold rejects 5% of ``points`` under cross-validation. It applies to the sums over ``pools`` of the scores'
    deviations from the median.
    """
    if len(points) <= _NEAREST_COUNT:
        return torch.zeros(len(queries), dtype=torch.bool)
    fold_count = max(_FOLD_COUNT, len(points) // _MAX_CALIBRATION_POINTS)
    # The folds are stratified by cluster.
    folds = clusters.argsort(stable=True).argsort() % fold_count
    held_out_scores: list[Tensor] = []
    for fold in folds.unique():
        if sum(map(len, held_out_scores)) < _MAX_CALIBRATION_POINTS:
            is_kept = folds != fold
            held_out_scores.append(_compute_outlier_scores(points[is_kept], clusters[is_kept], points[~is_kept]))
    scores = torch.cat(held_out_scores)
    # A new point exceeds the k-th highest of n scores with probability k / (n + 1).
    threshold = scores.topk(max(1, int(_REJECTED_FRACTION * (len(scores) + 1)))).values[-1]
    deviations = _compute_outlier_scores(points, clusters, queries) - scores.median()
    return (deviations[pools.indices] * pools.weights).sum(dim=1) > threshold - scores.median()


def _compute_outlier_scores(points: Tensor, clusters: Tensor, queries: Tensor) -> Tensor:
    """Return the weighted sum (B,) of two log distances of ``queries``, each relative to the local scale.

    The distance to the nearest ``points`` detects another domain. The distance to the nearest of ``clusters`` in their
    discriminant subspace, which discards pose and background, detects a similar class.
    """
    clusters = clusters.unique(return_inverse=True)[1]
    means = compute_cluster_means(points, clusters)
    sample = slice(None, None, len(points) // _MAX_SCATTER_POINTS + 1)
    projection = _fit_discriminant_projection(means, points[sample] - means[clusters[sample]])
    centers = F.normalize(linear(means, projection), dim=1)
    weight = _DISCRIMINANT_WEIGHT * min(1, (len(means) - 1) / _FULL_WEIGHT_CLUSTER_COUNT)
    neighbors, scores = find_knn(queries, points, min(_BACKGROUND_COUNT, len(points))), []
    for chunk, indices in zip(queries.split(_CHUNK_SIZE), neighbors.split(_CHUNK_SIZE), strict=True):
        distances, scales = _measure_neighborhoods(chunk, points[indices])
        point_scores = distances[:, :_NEAREST_COUNT].mean(dim=1).log() - _SCALE_EXPONENT * scales.log()
        point_scores -= (1 - _SCALE_EXPONENT) * distances.mean(dim=1).log()
        rows, inverse = indices.unique(return_inverse=True)
        projected, references = (F.normalize(linear(values, projection), dim=1) for values in (chunk, points[rows]))
        scales = _measure_neighborhoods(projected, references[inverse])[1]
        center_distances = (1 - linear(projected, centers).amax(dim=1)).clamp(min=_MIN_DISTANCE)
        scores.append(point_scores + weight * (center_distances.log() - _SCALE_EXPONENT * scales.log()))
    return torch.cat(scores)


def _fit_discriminant_projection(means: Tensor, residuals: Tensor) -> Tensor:
    """Return the projection (R, D) that whitens ``residuals`` (N, D) and keeps only the span of ``means`` (M, D)."""
    factor = torch.linalg.cholesky(compute_regularized_scatter(residuals, _SHRINKAGE))
    basis = torch.linalg.qr(torch.linalg.solve_triangular(factor, means.T, upper=False)).Q
    return torch.linalg.solve_triangular(factor.T, basis, upper=True).T.contiguous()


def _measure_neighborhoods(queries: Tensor, neighborhoods: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sorted squared distances (B, k) of ``queries`` to ``neighborhoods`` (B, k, D), and the scales (B,).

    A query's local scale is the mean distance of its nearest points to their own nearest points in the neighborhood.
    """
    distances, order = torch.cdist(queries[:, None], neighborhoods)[:, 0].square().sort(dim=1)
    nearest = neighborhoods[torch.arange(len(queries))[:, None], order[:, :NEIGHBOR_COUNT]]
    # Column 0 is each point's distance to itself.
    spacings = torch.cdist(nearest, neighborhoods).square().sort(dim=2).values[..., 1 : _NEAREST_COUNT + 1]
    return distances.clamp(min=_MIN_DISTANCE), spacings.mean(dim=(1, 2)).clamp(min=_MIN_DISTANCE)
