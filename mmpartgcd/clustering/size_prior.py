"""Spherical soft k-means with a prior towards equal cluster sizes, whose strength is estimated from the data."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_SINKHORN_ITERATIONS = 4
#: A point is only partly excluded from a cluster with fewer other members, or small classes would become empty.
_MIN_OTHER_MEMBERS = 4
#: Keeps the cosine with an empty cluster at 0.
_MIN_SQUARED_NORM = 1e-2
#: Label counts whose variance is below this fraction of a Poisson variable's were set by quota, not by sampling.
_MIN_SAMPLING_DISPERSION = 0.25
#: With equal class sizes, known clusters absorb similar novel images. On CUB they are 1.18 times the mean size.
_MAX_KNOWN_SIZE_RATIO = 4 / 3


class SoftClusters(NamedTuple):
    """Fitted clusters. A point's cluster is the argmax of ``point @ centers.T + offsets``."""

    #: (K, D), of unit length.
    centers: Tensor
    #: (K,), in units of cosine similarity.
    offsets: Tensor

    def assign_points(self, points: Tensor, labels: Tensor) -> Tensor:
        """Return ``labels`` (N,) with each -1 replaced by the cluster of that row of ``points`` (N, D)."""
        return labels.where(labels >= 0, (points @ self.centers.T + self.offsets).argmax(dim=1))


def estimate_prior_strength(labels: Tensor, clusters: Tensor) -> float:
    """Return the strength in [0, 1) of the prior on cluster sizes, from the variance of the class sizes in ``labels``.

    A Gaussian prior of variance σ² on the log size of a cluster adds -λ log(n / n̄) to each point's logit for it,
    where n is the cluster's size, n̄ is the mean size of ``clusters``, and λ = 1 / (σ² n̄) - 1. The -1 is because
    k-means already favors equal sizes: they are the sizes of most assignments.

    The strength is λ / (1 + λ), or 0 if λ < 0. σ² is estimated from the variance of the label counts in excess
    of sampling noise, plus the standard error of that estimate. If all classes have about the same label count by
    design, the counts are uninformative, and the sizes of the known ``clusters`` are used instead. The strength is
    also 0 if their mean size is far from n̄, because the novel classes are then much smaller or larger.

    Args:
        labels: (N,) The class of each point, or -1 if it is unlabelled.
        clusters: (N,) The cluster of each point, fitted without a prior. Known class ``c`` is cluster ``c``.
    """
    counts = labels[labels >= 0].bincount().double()
    if len(counts) < 3:
        return 0.0
    sizes = clusters.bincount().double()
    known_sizes = sizes[: len(counts)]
    if not 1 / _MAX_KNOWN_SIZE_RATIO <= known_sizes.mean() / sizes.mean() <= _MAX_KNOWN_SIZE_RATIO:
        return 0.0
    mean_count, count_variance = float(counts.mean()), float(counts.var())
    if count_variance >= _MIN_SAMPLING_DISPERSION * mean_count:
        relative_variance = max(count_variance - mean_count, 0) / mean_count**2
    else:
        mean_count = float(known_sizes.mean())
        relative_variance = float(known_sizes.var()) / mean_count**2
    standard_error = math.sqrt(2 / (len(counts) - 1)) / mean_count
    return max(1 - math.log1p(relative_variance + standard_error) * float(sizes.mean()), 0.0)


def compute_excluded_responsibilities(responsibilities: Tensor, labelled_sizes: Tensor) -> Tensor:
    """Return the part of each point's ``responsibilities`` (U, K) that a leave-one-out score excludes.

    ``labelled_sizes`` (K,) is the number of labelled points in each cluster.
    """
    other_counts = labelled_sizes + responsibilities.sum(dim=0) - responsibilities
    return responsibilities * (other_counts / _MIN_OTHER_MEMBERS).clamp(max=1)


def refine_responsibilities(
    compute_logits: Callable[[Tensor], Tensor],
    responsibilities: Tensor,
    labelled_sizes: Tensor,
    strength: float,
    iterations: int,
) -> tuple[Tensor, Tensor]:
    """Return the refined ``responsibilities`` (U, K) of the unlabelled points, and the prior's log weights (K,).

    Each E-step runs damped Sinkhorn iterations, as in unbalanced optimal transport.

    Args:
        compute_logits: The M-step, which maps responsibilities to logits (U, K).
        labelled_sizes: (K,) The number of labelled points in each cluster.
        strength: The weight of the prior in [0, 1]. 0 leaves the cluster sizes unconstrained, and 1 equalizes them.
    """
    log_weights = torch.zeros_like(labelled_sizes)
    mean_size = (len(responsibilities) + float(labelled_sizes.sum())) / len(labelled_sizes)
    for _ in range(iterations):
        logits = compute_logits(responsibilities)
        for _ in range(_SINKHORN_ITERATIONS):
            sizes = labelled_sizes + (logits + log_weights).softmax(dim=1).sum(dim=0)
            log_weights = strength * (log_weights + (mean_size / sizes.clamp(min=1e-3)).log())
        # All points move at once, so an undamped update would oscillate.
        responsibilities = responsibilities.lerp((logits + log_weights).softmax(dim=1), 0.5)
    return responsibilities, log_weights


def run_size_prior_kmeans(
    points: Tensor, labels: Tensor, clusters: Tensor, strength: float, temperature: float = 0.035, iterations: int = 20
) -> SoftClusters:
    """Refine ``clusters`` (N,) of unit ``points`` (N, D) by soft k-means, with the labelled points held fixed.

    It compares a point with centers that exclude that point, since in high dimensions its own contribution would
    prevent any reassignment.

    Args:
        strength: As for :func:`refine_responsibilities`.
        temperature: The divisor of the cosines in the softmax.
    """
    is_unlabelled = labels < 0
    memberships = F.one_hot(clusters.where(is_unlabelled, labels), int(clusters.max()) + 1).to(points)
    labelled_sizes = memberships[~is_unlabelled].sum(dim=0)
    labelled_sums = memberships[~is_unlabelled].T @ points[~is_unlabelled]
    unlabelled = points[is_unlabelled]

    def compute_logits(responsibilities: Tensor) -> Tensor:
        sums = labelled_sums + responsibilities.T @ unlabelled
        products = unlabelled @ sums.T
        excluded = compute_excluded_responsibilities(responsibilities, labelled_sizes)
        squared_norms = sums.square().sum(dim=1) - excluded * (2 * products - excluded)
        return (products - excluded) / squared_norms.clamp(min=_MIN_SQUARED_NORM).sqrt() / temperature

    responsibilities, log_weights = refine_responsibilities(
        compute_logits, memberships[is_unlabelled], labelled_sizes, strength, iterations
    )
    centers = F.normalize(labelled_sums + responsibilities.T @ unlabelled, dim=1)
    return SoftClusters(centers, temperature * log_weights)
