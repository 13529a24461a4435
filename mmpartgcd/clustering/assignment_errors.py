"""Logistic models of whether a point, or a subtree of its category's dendrogram, is assigned to the wrong category."""

from typing import NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor

from .discovery import Partition
from .hartigan import compute_category_costs
from .prototypes import NeighborGraph

#: One weight for each feature column, and then the bias. Fitted to simulated reviews of birds and groceries. The
#: subgroups' bias was then adjusted for the points that follow a moved subgroup in the next refinement.
_POINT_WEIGHTS = (4.16, -2.74, 1.56)
_SUBGROUP_WEIGHTS = (2.28, -2.59, -1.17, -0.8, -1.08, 4.5)
#: A larger category is subsampled to this size, because its dendrogram takes quadratic memory.
_MAX_TREE_POINTS = 500
#: The mean category size is capped, so that the subgroups of large categories stay in the queue.
_MAX_MEAN_SIZE = 25
_EPSILON = 1e-3


class Subgroups(NamedTuple):
    """G subtrees of unconfirmed points: their ``rows``, each with its medoid first, and their ``features`` (G, 5)."""

    rows: list[np.ndarray]
    features: np.ndarray


class AssignmentErrors(NamedTuple):
    """The probability (N,) that each point is misassigned, and the ``subgroups`` that may be misassigned as a whole."""

    point_probabilities: np.ndarray
    subgroups: list[np.ndarray]
    #: (G,) The expected number of points that are corrected by moving a subgroup to the true category of its medoid.
    subgroup_gains: np.ndarray


def score_assignment_errors(
    graph: NeighborGraph, partition: Partition, is_confirmed: Tensor, is_reviewed: Tensor
) -> AssignmentErrors:
    """Score each point of ``partition``, and each subtree that contains no ``is_confirmed`` (N,) point.

    Args:
        is_reviewed: (N,) The confirmed points that the user checked after a clustering, as opposed to input labels.
    """
    point_features, subgroups = compute_error_features(graph, partition, is_confirmed, is_reviewed)
    sizes = np.array([len(rows) for rows in subgroups.rows])
    return AssignmentErrors(
        _apply_logistic_model(point_features, _POINT_WEIGHTS),
        subgroups.rows,
        sizes * _apply_logistic_model(subgroups.features, _SUBGROUP_WEIGHTS),
    )


def _apply_logistic_model(features: np.ndarray, weights: tuple[float, ...]) -> np.ndarray:
    return scipy.special.expit(features @ weights[:-1] + weights[-1])


def compute_error_features(
    graph: NeighborGraph, partition: Partition, is_confirmed: Tensor, is_reviewed: Tensor
) -> tuple[np.ndarray, Subgroups]:
    """Return the features (N, 2) of the points of ``partition``, and its subgroups.

    A point's columns are the log ratio of its costs in its own and in the best other category, and the fraction of
    its neighbors in its own category, weighted by reciprocal rank. A subgroup's columns are that log ratio with the
    rest of its category as its own; its cosine ratio with that rest; its unweighted fraction of such neighbors; and the
    logs of 1 + its expected number of ``is_reviewed`` points and of the mean category size.
    """
    points, categories = graph.points, partition.categories
    own_costs, other_costs = (costs.clamp(_EPSILON, 2) for costs in compute_category_costs(points, *partition))
    is_same = (categories[graph.neighbors] == categories[:, None]).float()
    rank_weights, agreements = 1 / torch.arange(1, is_same.shape[1] + 1), is_same.mean(dim=1)
    margins = (own_costs / other_costs).log().clamp(-0.4, 0.1)
    point_features = torch.stack([margins, is_same @ (rank_weights / rank_weights.sum())], dim=1)
    shifted, sizes = graph.shift_points(), categories.bincount()
    log_mean_size = np.log(min(len(points) / int((sizes > 0).sum()), _MAX_MEAN_SIZE))
    all_rows, features = [], [np.zeros((0, 5))]
    for rows in categories.argsort(stable=True).split(sizes.tolist()):
        rows = rows[:: len(rows) // _MAX_TREE_POINTS + 1]
        masks = _list_subtrees(shifted[rows], is_confirmed[rows].numpy())
        if len(masks):
            cosines, counts = (points[rows] @ points[rows].T).numpy(), masks.sum(axis=1)
            inner_sums = masks @ cosines
            all_rows += [
                rows.numpy()[np.argsort(np.where(mask, -sums, np.inf))[:count]]
                for mask, sums, count in zip(masks, inner_sums, counts, strict=True)
            ]
            rest_costs, cosine_ratios = _compare_with_rest(masks, cosines)
            reviewed_fractions = int(is_reviewed[rows].sum()) / (len(rows) - counts)
            columns = (
                np.log(rest_costs * counts / (masks @ other_costs[rows].numpy())).clip(-1, 0.3),
                cosine_ratios,
                masks @ agreements[rows].numpy() / counts,
                np.log1p(counts * reviewed_fractions),
                np.full(len(masks), log_mean_size),
            )
            features.append(np.stack(columns, axis=1))
    return point_features.numpy(), Subgroups(all_rows, np.concatenate(features))


def _list_subtrees(points: Tensor, is_confirmed: np.ndarray) -> np.ndarray:
    """Return masks (G, N) of the proper subtrees of Ward's tree of unit ``points`` without ``is_confirmed`` points.

    If no point is confirmed, the majority defines the category, so a subtree may have at most half of the points.
    """
    if (size := len(points)) < 3:
        return np.zeros((0, size), bool)
    distances = (2 - 2 * points @ points.T).clamp(min=0).sqrt().numpy()
    masks = np.eye(2 * size - 2, size, dtype=bool)
    merges = scipy.cluster.hierarchy.linkage(scipy.spatial.distance.squareform(distances, checks=False), 'ward')
    for index, children in enumerate(merges[:-1, :2].astype(int)):
        masks[size + index] = masks[children].any(axis=0)
    masks = masks[size:]
    return masks[~(masks @ is_confirmed) if is_confirmed.any() else 2 * masks.sum(axis=1) <= size]


def _compare_with_rest(masks: np.ndarray, cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compare the points of each of ``masks`` (G, N) with the other points, given all their ``cosines`` (N, N).

    Returns:
        Their mean Hartigan cost (G,) in the cluster of the other points, and the ratio (G,) of the mean cosine
        between the two sets to that within them.
    """
    counts, rest_counts = masks.sum(axis=1), (~masks).sum(axis=1)
    rest_sums = ~masks @ cosines
    across = (rest_sums * masks).sum(axis=1) / counts / rest_counts
    totals = ((masks @ cosines * masks).sum(axis=1), (rest_sums * ~masks).sum(axis=1))
    costs = (1 - 2 * across + totals[1] / rest_counts**2) * rest_counts / (rest_counts + 1)
    # One pseudo-pair at the nearest-neighbor cosine defines the cosine within a single point.
    neighbor_cosine = np.sort(cosines, axis=1)[:, -2].mean()
    within = [
        ((total - size + neighbor_cosine) / (size * (size - 1) + 1)).clip(min=0.01)
        for total, size in zip(totals, (counts, rest_counts), strict=True)
    ]
    return costs.clip(min=_EPSILON), (across / np.sqrt(within[0] * within[1])).clip(0, 1.2)
