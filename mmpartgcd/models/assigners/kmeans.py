"""Assignment to the nearest k-means center."""

import math
from typing import Any

import torch
from torch import Tensor

from ...clustering import (
    assign_to_centers,
    compute_labelled_accuracy,
    remap_clusters_to_known_classes,
    run_balanced_kmeans,
    run_kmeans,
    search_class_count,
)
from ...registry import MODELS
from ...utils.errors import InputError
from .base import Assigner


@MODELS.register_module()
class KMeansAssigner(Assigner):
    """Semi-supervised k-means (Vaze et al., CVPR 2022). The anchors are the K cluster centers.

    The estimated class count maximizes the labelled images' accuracy under unsupervised k-means on all images.

    Args:
        supervised: If false, run unsupervised k-means on the unlabelled images.
        restarts: The number of k-means++ initializations, of which the one with the lowest inertia is kept.
    """

    def __init__(self, num_classes: int, supervised: bool = True, restarts: int = 100, **kwargs: Any) -> None:
        super().__init__(num_classes, **kwargs)
        self.supervised = supervised
        self.restarts = restarts

    def estimate_class_count(self, points: Tensor, labels: Tensor, min_count: int, max_count: int, seed: int) -> int:
        def compute_score(num_clusters: int) -> float:
            centers = fit_unsupervised_centers(points, num_clusters, min(self.restarts, 10), seed)
            return compute_labelled_accuracy(assign_to_centers(points, centers), labels)

        return search_class_count(compute_score, min_count, max_count)

    def compute_anchors(self, points: Tensor, labels: Tensor, num_clusters: int, seed: int) -> tuple[Tensor, Tensor]:
        if self.supervised:
            centers = run_kmeans(points, num_clusters, labels, self.restarts, seed).centers
            return centers, torch.arange(num_clusters, device=points.device)
        centers = fit_unsupervised_centers(points[labels < 0], num_clusters, self.restarts, seed)
        categories = remap_clusters_to_known_classes(assign_to_centers(points, centers), labels, num_clusters)
        return centers, categories[:num_clusters]


@MODELS.register_module()
class BalancedKMeansAssigner(KMeansAssigner):
    """The two-phase semi-supervised k-means of InfoSieve and SelEx (Rastegar et al.). The anchors are the centers.

    Args:
        balance: Limit each cluster to about N / K members during the first phase.
    """

    def __init__(self, num_classes: int, balance: bool = True, restarts: int = 10, **kwargs: Any) -> None:
        if 'supervised' in kwargs:
            raise InputError(
                f"BalancedKMeansAssigner has no key 'supervised', got supervised={kwargs['supervised']!r}. "
                'BalancedKMeansAssigner is always semi-supervised.'
            )
        super().__init__(num_classes, True, restarts, **kwargs)
        self.balance = balance

    def compute_anchors(self, points: Tensor, labels: Tensor, num_clusters: int, seed: int) -> tuple[Tensor, Tensor]:
        clustering = run_balanced_kmeans(points, num_clusters, labels, self.restarts, seed, self.balance)
        return clustering.centers, torch.arange(num_clusters, device=points.device)


def fit_unsupervised_centers(points: Tensor, num_clusters: int, restarts: int, seed: int) -> Tensor:
    """Return the k-means centers (``num_clusters``, D) of ``points`` (N, D), from the best of ``restarts`` runs.

    Initialization is scikit-learn's greedy k-means++, which the published baseline uses, seeded with ``seed``.
    """
    num_candidates = 2 + int(math.log(num_clusters))
    return run_kmeans(points, num_clusters, restarts=restarts, seed=seed, candidates=num_candidates).centers
