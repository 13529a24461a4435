"""Within-class whitening, which suppresses directions of intra-class variation such as pose and background."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .kmeans import compute_cluster_means

# If the labels are too few to distinguish the candidates, the first is selected.
#: Candidate regularization strengths. Retrieval alone would select larger values, which cluster worse.
_SHRINKAGES = (5.0, 2.0, 0.7)
#: Candidate ratios of the first encoder's standard deviation to the second's.
_ENCODER_WEIGHTS = (1.0, 1.7, 0.6, 0.35)
_MAX_VALIDATION_POINTS = 3000
_NUM_FOLDS = 3


class Whitening(NamedTuple):
    """An affine map by ``mean`` (D,) and ``projection`` (D, D), followed by L2 normalization."""

    mean: Tensor
    projection: Tensor

    def __call__(self, points: Tensor) -> Tensor:
        return F.normalize((points - self.mean) @ self.projection, dim=1)


def fit_within_class_whitening(points: Tensor, labels: Tensor, shrinkage: float) -> Whitening:
    """Fit the projection (S / mean eigenvalue of S + ``shrinkage`` I)^-1.

    S is the within-class scatter matrix of ``points`` under ``labels``, and I is the identity matrix.
    """
    is_labelled = labels >= 0
    residuals = points[is_labelled] - compute_cluster_means(points, labels)[labels[is_labelled]]
    return Whitening(points.mean(dim=0), torch.linalg.inv(compute_regularized_scatter(residuals, shrinkage)))


def compute_regularized_scatter(residuals: Tensor, shrinkage: float) -> Tensor:
    """Return the scatter matrix (D, D) of ``residuals`` (N, D) over its mean eigenvalue, plus ``shrinkage`` I."""
    scatter = residuals.T @ residuals
    scatter = scatter / scatter.diagonal().mean().clamp(min=1e-9)
    scatter.diagonal().add_(shrinkage)
    return scatter


def compute_retrieval_map(points: Tensor, labels: Tensor, is_query: Tensor) -> float:
    """Return the mean average precision of same-class retrieval among unit ``points``, or 0 if nothing is relevant.

    scikit-learn's version runs only on the CPU and ranks duplicate images differently.
    """
    queries = is_query.nonzero()[:, 0]
    similarities = (points[queries] @ points.T).scatter(1, queries[:, None], 2)  # ranks each query itself first
    ranking = similarities.argsort(dim=1, descending=True)[:, 1:]
    hits = (labels[ranking] == labels[queries, None]).to(points)
    precision_sums = (hits * hits.cumsum(dim=1) / torch.ones_like(hits).cumsum(dim=1)).sum(dim=1)
    average_precisions = (precision_sums / hits.sum(dim=1))[hits.any(dim=1)]
    return float(average_precisions.mean().nan_to_num())


def cross_validate_whitening(points: Tensor, labels: Tensor, shrinkage: float) -> float:
    """Return the retrieval mAP at ``shrinkage`` on held-out classes of ``labels``, as a proxy for novel classes."""
    indices = (labels >= 0).nonzero()[:, 0]
    if len(indices) > _MAX_VALIDATION_POINTS:  # the rows may be sorted by class
        indices = indices[torch.randperm(len(indices), generator=torch.Generator().manual_seed(0))]
        indices = indices[:_MAX_VALIDATION_POINTS]
    if len(indices) == 0:
        return 0.0
    points, labels, total = points[indices], labels[indices], 0.0
    for fold in range(_NUM_FOLDS):
        is_held_out = labels % _NUM_FOLDS == fold
        whitening = fit_within_class_whitening(points, labels.where(~is_held_out, -1), shrinkage)
        total += compute_retrieval_map(whitening(points), labels, is_held_out)
    return total / _NUM_FOLDS


def select_channel_scales(points: Tensor, labels: Tensor, split: int) -> Tensor:
    """Return scales (D,) that weight the first encoder's channels, ``points[:, :split]``, against the others."""
    if split >= points.shape[1] or len(points) < 2:
        return torch.ones_like(points[0])
    is_first_encoder = torch.arange(points.shape[1], device=points.device) < split
    variances = points.var(dim=0)
    encoder_variances = variances[:split].sum().where(is_first_encoder, variances[split:].sum())
    unit_scales = encoder_variances.clamp(min=1e-12).rsqrt()
    candidates = (unit_scales.where(~is_first_encoder, weight * unit_scales) for weight in _ENCODER_WEIGHTS)
    return max(candidates, key=lambda scales: cross_validate_whitening(points * scales, labels, shrinkage=3.0))


def select_shrinkage(points: Tensor, labels: Tensor) -> float:
    """Return the shrinkage that maximizes :func:`cross_validate_whitening`."""
    return max(_SHRINKAGES, key=lambda candidate: cross_validate_whitening(points, labels, candidate))


def select_whitening(points: Tensor, labels: Tensor) -> Whitening:
    """Fit the whitening of ``points`` to ``labels``, with the shrinkage of :func:`select_shrinkage`."""
    return fit_within_class_whitening(points, labels, select_shrinkage(points, labels))
