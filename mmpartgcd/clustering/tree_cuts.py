"""Cuts of a Ward dendrogram that use the labelled points."""

import numpy as np
import torch
from torch import Tensor

from ..utils.errors import InputError
from .kmeans import compute_cluster_means, run_lloyd
from .matching import compute_labelled_accuracy, remap_clusters_to_known_classes
from .ward import WardTree


def select_cluster_count(tree: WardTree, labels: Tensor, min_count: int, max_count: int) -> int:
    """Return the count in [``min_count``, ``max_count``] whose cut of ``tree`` is most accurate on ``labels`` (N,)."""
    counts = np.arange(min_count, max_count + 1)
    scores = np.array([compute_labelled_accuracy(tree.cut_tree(count), labels.cpu()) for count in counts.tolist()])
    # Splitting a novel class does not change the score, so several counts tie for the maximum.
    return int(np.median(counts[scores == scores.max()]))


def compute_centers_from_tree(points: Tensor, labels: Tensor, tree: WardTree, num_clusters: int) -> Tensor:
    """Cut the ``tree`` of ``points`` (N, D) into ``num_clusters``, and refine the cut by semi-supervised k-means.

    Return the centers of the known classes, followed by those of the non-empty novel clusters by descending size.
    """
    num_known, num_unlabelled = int(labels.max()) + 1, int((labels < 0).sum())
    if not num_known <= num_clusters <= num_known + num_unlabelled:
        raise InputError(
            f'num_classes={num_clusters} must be at least the {num_known} known classes, and at most '
            f'{num_known + num_unlabelled}, the known class count plus the {num_unlabelled} unlabelled images.'
        )
    clusters = tree.cut_tree(num_clusters).to(labels.device)
    clusters = remap_clusters_to_known_classes(clusters, labels, num_clusters)[clusters]
    # A labelled point also counts for its own class, which may share its cluster with another.
    memberships = torch.cat([clusters, labels.where(labels != clusters, -1)])
    initial_centers = compute_cluster_means(points.repeat(2, 1), memberships, num_clusters)
    clusters, centers, _ = run_lloyd(points, labels, initial_centers)
    sizes, order = clusters.bincount(minlength=num_clusters)[num_known:].sort(descending=True, stable=True)
    return torch.cat([centers[:num_known], centers[num_known:][order[sizes > 0]]])
