"""Cluster stability: the probability that a cluster should be merged or split."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..utils.bisection import bisect_points
from .agglomeration import compute_merge_threshold
from .cluster_pairs import ClusterPairs, score_nearest_pairs, score_pairs
from .discovery import Partition
from .prototypes import NeighborGraph

#: The slope and the offset that turn the log-odds of a final pair into the probability that it is wrong.
_ERROR_SLOPE, _ERROR_OFFSET = 1.5, 1.0


class StructuralErrors(NamedTuple):
    """The merge and split candidates of a partition into M prototypes."""

    #: Pairs (P,) of prototypes of different categories, and the probability (P,) that they are one class.
    merges: ClusterPairs
    merge_probabilities: Tensor
    #: (N,) Whether a point is in the smaller half of its prototype, and the probability (M,) that the halves differ.
    is_in_smaller_half: Tensor
    split_probabilities: Tensor


def score_structural_errors(graph: NeighborGraph, partition: Partition, is_labelled: Tensor) -> StructuralErrors:
    """Score merging each prototype of ``partition`` with its nearest prototypes, and bisecting each prototype."""
    prototypes, sizes = partition.prototypes, partition.prototypes.bincount()
    threshold = compute_merge_threshold(prototypes)
    points, is_in_smaller_half = graph.shift_points(), torch.zeros_like(is_labelled)
    for rows in prototypes.argsort(stable=True).split(sizes.tolist()):
        if len(rows) > 1:
            is_in_smaller_half[rows[bisect_points(points[rows].numpy())[1]]] = True
    del points
    split_probabilities, empty = torch.zeros(len(sizes)), prototypes[:0]
    if (is_divisible := sizes > 1).any():
        keys, halves = (2 * prototypes + is_in_smaller_half).unique(return_inverse=True)
        smaller = (keys % 2).nonzero()[:, 0]
        logits = score_pairs(graph, halves, is_labelled, smaller - 1, smaller)
        split_probabilities[is_divisible] = _compute_error_probability(threshold - logits)
    merges = ClusterPairs(empty, empty, empty.float())
    if len(sizes) > 1:
        merges = score_nearest_pairs(graph, prototypes, is_labelled)
        categories = torch.zeros_like(sizes).scatter_(0, prototypes, partition.categories)
        merges = ClusterPairs(*(values[categories[merges.first] != categories[merges.second]] for values in merges))
    return StructuralErrors(
        merges, _compute_error_probability(merges.logits - threshold), is_in_smaller_half, split_probabilities
    )


def _compute_error_probability(margins: Tensor) -> Tensor:
    return (_ERROR_SLOPE * margins - _ERROR_OFFSET).sigmoid()


def compute_stability(partition: Partition, errors: StructuralErrors) -> Tensor:
    """Return the stability (N,) of each point: 1 - p / 2, with p its prototype's highest probability in ``errors``."""
    worst = errors.split_probabilities.clone()
    for prototypes in errors.merges[:2]:
        worst.scatter_reduce_(0, prototypes, errors.merge_probabilities, 'amax')
    return 1 - worst[partition.prototypes] / 2
