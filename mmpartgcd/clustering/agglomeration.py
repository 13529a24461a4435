"""Agglomeration of small clusters by the pair model, under the constraints of the labels."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .cluster_pairs import score_nearest_pairs
from .prototypes import NeighborGraph, reduce_for_search
from .ward import build_ward_tree

#: The merge threshold at a mean cluster size of ``_REFERENCE_SIZE``, its slope in the log of that size, and its cap.
_REFERENCE_THRESHOLD, _THRESHOLD_SLOPE, _MAX_THRESHOLD = -1.7, -1.3, -0.2
_REFERENCE_SIZE = 26
_FRAGMENT_SIZE = 5
_MIN_COHESION, _MIN_COHESION_LABELS = 0.7, 4


class Constraints(NamedTuple):
    """Clustering constraints: ``labels`` (N,), a known class or -1, and the group anchor mask ``is_anchor`` (N,)."""

    labels: Tensor
    is_anchor: Tensor

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def is_labelled(self) -> Tensor:
        return (self.labels >= 0) & ~self.is_anchor


def compute_merge_threshold(clusters: Tensor) -> float:
    """Return the log-odds above which two of ``clusters`` (N,) are merged.

    The threshold is negative because a class's probability is distributed over its fragments. It decreases with the
    mean cluster size, so that small classes remain separate and large ones are fully merged.
    """
    mean_size = len(clusters) / (int(clusters.max()) + 1)
    return min(_REFERENCE_THRESHOLD + _THRESHOLD_SLOPE * math.log(mean_size / _REFERENCE_SIZE), _MAX_THRESHOLD)


def renumber_clusters(clusters: Tensor) -> Tensor:
    return clusters.unique(return_inverse=True)[1]


def cut_into_fragments(points: Tensor, min_count: int = 1) -> Tensor:
    """Cut Ward's tree of ``points`` (N, D) into at least ``min_count`` clusters, of about five points."""
    return build_ward_tree(reduce_for_search(points)).cut_tree(
        min(len(points), max(len(points) // _FRAGMENT_SIZE, min_count))
    )


def find_cluster_classes(clusters: Tensor, constraints: Constraints) -> tuple[Tensor, Tensor]:
    """Return the known class (M,) of each of ``clusters``, or -1, and a mask (M,) of the certain assignments.

    An assignment is certain if the cluster has at least a third of the class's ``constraints.labels``, or two of its
    anchors. It is uncertain if those labels are only at least a quarter of the cluster's points. Fewer labels are
    ignored as outliers. Among several candidate classes, the one with the most labels in the cluster is selected.
    """
    labels, sizes, base = constraints.labels, clusters.bincount(), constraints.class_count + 1
    has_label = labels >= 0
    keys, inverse, counts = (clusters * base + labels)[has_label].unique(return_inverse=True, return_counts=True)
    anchor_counts = inverse[constraints.is_anchor[has_label]].bincount(minlength=len(keys))
    key_clusters, key_classes = keys // base, keys % base
    is_certain = (3 * counts >= labels[has_label].bincount()[key_classes]) | (anchor_counts >= 2)
    is_owner = is_certain | (4 * counts >= sizes[key_clusters])
    # Each cluster takes the candidate with the most labels.
    ranks = torch.where(is_owner, (counts * 2 + is_certain) * base + key_classes + 1, 0)
    best = torch.zeros_like(sizes).scatter_reduce_(0, key_clusters, ranks, 'amax')
    return best % base - 1, (best // base) % 2 == 1


def separate_missing_classes(clusters: Tensor, constraints: Constraints) -> Tensor:
    """Create a cluster from the labelled points of each class absent from ``clusters``, to prevent a mismatch."""
    labels = constraints.labels
    while (is_missing := (labels >= 0) & ~torch.isin(labels, find_cluster_classes(clusters, constraints)[0])).any():
        clusters = renumber_clusters(clusters.where(~is_missing, clusters.max() + 1 + labels))
    return clusters


def measure_label_cohesion(clusters: Tensor, constraints: Constraints) -> float:
    """Return the median fraction of a class's labels in one of ``clusters``, or 1 if no class has enough labels."""
    labels, base = constraints.labels[constraints.is_labelled], int(clusters.max()) + 1
    keys, counts = (labels * base + clusters[constraints.is_labelled]).unique(return_counts=True)
    totals = labels.bincount()
    largest = torch.zeros_like(totals).scatter_reduce_(0, keys // base, counts, 'amax')
    fractions = (largest / totals)[totals >= _MIN_COHESION_LABELS]
    return float(fractions.quantile(0.5)) if len(fractions) else 1.0


def coarsen_to_labels(graph: NeighborGraph, clusters: Tensor, constraints: Constraints) -> Tensor:
    """Merge ``clusters`` until the label cohesion reaches ``_MIN_COHESION``, or else return them unchanged."""
    coarser = clusters
    while measure_label_cohesion(coarser, constraints) < _MIN_COHESION:
        merged = _merge_best_pairs(graph, coarser, constraints, category_count=0)
        if merged is None:
            return clusters
        coarser = merged
    return coarser


def merge_clusters(
    graph: NeighborGraph,
    clusters: Tensor,
    constraints: Constraints,
    category_count: int | None = None,
    is_settled: Tensor | None = None,
) -> Tensor:
    """Merge the most probable pairs of ``clusters`` (N,), some disjoint pairs per round, and return the result.

    Args:
        category_count: Merge down to this many known classes and clusters without one. By default, stop at
            :func:`compute_merge_threshold`.
        is_settled: (N,) A point mask. Two clusters that both have a majority of masked points are never merged.
    """
    while (merged := _merge_best_pairs(graph, clusters, constraints, category_count, is_settled)) is not None:
        clusters = merged
    return clusters


def _merge_best_pairs(
    graph: NeighborGraph,
    clusters: Tensor,
    constraints: Constraints,
    category_count: int | None,
    is_settled: Tensor | None = None,
) -> Tensor | None:
    """Run one round of :func:`merge_clusters`. Return ``None`` if no pair is eligible."""
    if (cluster_count := int(clusters.max()) + 1) == 1:
        return None
    owners, is_certain = find_cluster_classes(clusters, constraints)
    first, second, logits = score_nearest_pairs(graph, clusters, constraints.is_labelled)
    is_same_class = (owners[first] == owners[second]) & (owners[first] >= 0)
    is_eligible = is_same_class | ~(is_certain[first] & is_certain[second])
    if is_settled is not None:
        is_fixed = 2 * clusters[is_settled].bincount(minlength=cluster_count) > clusters.bincount()
        is_eligible &= ~(is_fixed[first] & is_fixed[second])
    excess = 0 if category_count is None else constraints.class_count + int((owners < 0).sum()) - category_count
    if excess <= 0:
        is_eligible &= (logits > compute_merge_threshold(clusters)) & (is_same_class | (category_count is None))
    if not is_eligible.any():
        return None
    merge_count = min(excess // 5 if excess > 0 else int(is_eligible.sum()) // 8, cluster_count // 8)
    best = logits.where(is_eligible, -torch.inf).argsort(descending=True, stable=True)[: max(merge_count, 1)]
    targets = torch.arange(cluster_count)
    merged: set[int] = set()
    for kept, removed in zip(first[best].tolist(), second[best].tolist(), strict=True):
        if merged.isdisjoint((kept, removed)):
            merged.update((kept, removed))
            targets[removed] = kept
    return renumber_clusters(targets[clusters])
