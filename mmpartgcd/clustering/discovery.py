"""The clustering of ``mmpartgcd discover``: fragments of Ward's tree, merged by a pair model and then refined."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..utils.bisection import bisect_points
from .agglomeration import (
    Constraints,
    coarsen_to_labels,
    cut_into_fragments,
    find_cluster_classes,
    merge_clusters,
    renumber_clusters,
    separate_missing_classes,
)
from .hartigan import refine_prototypes
from .kmeans import assign_to_centers, compute_cluster_means
from .prototypes import NeighborGraph, Predictions, PrototypeClassifier

#: In a cluster's mean, a labelled point counts for this many unlabelled ones, which may be misassigned.
_LABEL_WEIGHT = 5.0
#: The neighbors' weight in the refinement's mean shift. A full step would move a point across a class boundary.
_REFINEMENT_SHIFT = 0.4


class Partition(NamedTuple):
    """Per-point ``prototypes`` (N,) and ``categories`` (N,), -1 if unassigned. Known class i is category i."""

    prototypes: Tensor
    categories: Tensor


def cluster_graph(graph: NeighborGraph, constraints: Constraints, category_count: int | None = None) -> Partition:
    """Partition ``graph.points`` into ``category_count`` categories, by default the pair model's estimate."""
    clusters = separate_missing_classes(
        cut_into_fragments(graph.shift_points(), 2 * (category_count or 2)), constraints
    )
    clusters = merge_clusters(graph, clusters, constraints, category_count)
    if category_count is None:
        clusters = merge_clusters(graph, coarsen_to_labels(graph, clusters, constraints), constraints)
    clusters = separate_missing_classes(clusters, constraints)
    owners = find_cluster_classes(clusters, constraints)[0]
    categories = owners.where(owners >= 0, constraints.class_count + (owners < 0).cumsum(dim=0) - 1)
    points = graph.shift_points(weight=_REFINEMENT_SHIFT)
    partition = _refine_partition(points, Partition(clusters, categories[clusters]), constraints)
    if category_count is not None and len(partition.categories.unique()) < category_count:
        while len(partition.categories.unique()) < category_count:
            partition = _split_largest_cluster(points, partition, constraints.labels)
        partition = _refine_partition(points, partition, constraints)
    return partition


def _split_largest_cluster(points: Tensor, partition: Partition, labels: Tensor) -> Partition:
    """Bisect the unlabelled ``points`` of the category with the most reassignable ones, creating a new category."""
    prototypes, categories = partition.prototypes.clone(), partition.categories.clone()
    sizes = categories.bincount()
    spare_counts = torch.minimum(categories[labels < 0].bincount(minlength=len(sizes)), sizes - 1)
    rows = ((categories == spare_counts.argmax()) & (labels < 0)).nonzero()[:, 0]
    if len(rows) > 1:
        rows = rows[bisect_points(points[rows].numpy())[1]]
    prototypes[rows], categories[rows] = prototypes.max() + 1, categories.max() + 1
    return Partition(prototypes, categories)


def estimate_category_count(graph: NeighborGraph, labels: Tensor) -> int:
    return len(
        cluster_graph(graph, Constraints(labels, torch.zeros_like(labels, dtype=torch.bool))).categories.unique()
    )


def update_partition(graph: NeighborGraph, constraints: Constraints, previous: Partition) -> Partition:
    """Refine ``previous`` under ``constraints``. Points with prototype -1 may form new categories."""
    if (previous.prototypes < 0).all():
        return cluster_graph(graph, constraints)
    labels, (prototypes, categories) = constraints.labels, previous
    is_relabelled = (labels >= 0) & (labels != categories)
    prototypes = prototypes.where(~is_relabelled, prototypes.max() + 1 + labels)
    partition = Partition(prototypes, labels.where(is_relabelled, categories))
    if (prototypes < 0).any():
        partition = _cluster_new_points(graph, graph.shift_points(), constraints, partition)
    return _refine_partition(graph.shift_points(weight=_REFINEMENT_SHIFT), partition, constraints)


def _cluster_new_points(graph: NeighborGraph, points: Tensor, constraints: Constraints, old: Partition) -> Partition:
    """Extend ``old`` to its unassigned ``points``. Fragments of mostly such points form new categories.

    A fragment that the pair model merges with an existing cluster takes that cluster's category instead.
    """
    is_new = old.prototypes < 0
    rows = torch.cat([is_new.nonzero()[:, 0], graph.neighbors[is_new].flatten()]).unique()
    fragments = cut_into_fragments(points[rows], 2)
    new_counts = fragments[is_new[rows]].bincount(minlength=int(fragments.max()) + 1)
    is_candidate = is_new[rows] & ((2 * new_counts > fragments.bincount()) & (new_counts > 1))[fragments]
    prototypes = renumber_clusters(old.prototypes) - 1
    prototypes[is_new] = assign_to_centers(points[is_new], compute_cluster_means(points, prototypes))
    prototypes[rows[is_candidate]] = prototypes.max() + 1 + fragments[is_candidate]
    is_settled = torch.ones_like(is_new).index_fill_(0, rows[is_candidate], False)
    clusters = merge_clusters(graph, renumber_clusters(prototypes), constraints, is_settled=is_settled)
    categories = torch.full((int(clusters.max()) + 1,), -1).scatter_reduce_(0, clusters, old.categories, 'amax')
    categories = categories.where(categories >= 0, old.categories.max() + (categories < 0).cumsum(dim=0))
    return Partition(clusters, old.categories.where(~is_new, categories[clusters]))


def _refine_partition(points: Tensor, partition: Partition, constraints: Constraints) -> Partition:
    """Run Hartigan's k-means on ``points``, with one cluster per (prototype, category) pair of ``partition``."""
    is_assigned, base = partition.prototypes >= 0, int(partition.categories.max()) + 1
    keys, indices = (partition.prototypes * base + partition.categories)[is_assigned].unique(return_inverse=True)
    weights = torch.where(constraints.is_labelled, _LABEL_WEIGHT, 1.0)
    prototypes = refine_prototypes(
        points, partition.prototypes.masked_scatter(is_assigned, indices), keys % base, constraints.labels, weights
    )
    return Partition(renumber_clusters(prototypes), (keys % base)[prototypes])


class ClassifiedMembers(NamedTuple):
    """The ``predictions`` for a graph's points, and the ``nearest_categories`` (K,)."""

    predictions: Predictions
    nearest_categories: Tensor


def classify_members(graph: NeighborGraph, partition: Partition, stability: Tensor) -> ClassifiedMembers:
    points = graph.shift_points()
    classifier = PrototypeClassifier(points, *partition)
    predictions = classifier.predict(points, graph.neighbors[:, : max(graph.shift_count, 1)], stability)
    return ClassifiedMembers(predictions, classifier.find_nearest_categories(points))
