"""Unsupervised initialization of part prototypes from a backbone's features."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...clustering import run_kmeans

_FOREGROUND_FRACTION = 0.25
_SHRINKAGE = 0.1
#: Unscaled LDA logits saturate the softmax, whose gradient then vanishes.
_LOGIT_SCALE = 0.5


def fit_prototypes(stages: list[Tensor], num_parts: int, seed: int) -> Tensor:
    """Return ``num_parts`` + 1 prototypes (T + 1, C), with the background last, fitted to ``stages``.

    ``stages`` are feature maps of equal spatial size, with C channels in total. ``seed`` seeds k-means.
    """
    normalized = torch.cat([F.normalize(stage, dim=1) for stage in stages], dim=1)
    is_foreground, normalized = _estimate_foreground(normalized), normalized.flatten(2).mT
    # Subtract each image's foreground mean, which encodes the class rather than the part.
    means = F.normalize(is_foreground.to(normalized), p=1, dim=1)[:, None] @ normalized
    parts = run_kmeans(F.normalize((normalized - means)[is_foreground], dim=1), num_parts, seed=seed).clusters
    labels = torch.full_like(is_foreground, num_parts, dtype=torch.long).masked_scatter(is_foreground, parts)
    points = torch.cat(stages, dim=1).flatten(2).mT.flatten(0, 1)
    weights, biases = _fit_lda(points, F.one_hot(labels.flatten(), num_parts + 1).to(points))
    return convert_linear_to_prototypes(_LOGIT_SCALE * weights, _LOGIT_SCALE * biases)


def _estimate_foreground(feature_map: Tensor) -> Tensor:
    """Return a mask (B, h·w) of the locations of ``feature_map`` that project highest on a foreground direction.

    The direction is initialized as the mean central feature minus the overall mean, and refined from the mask.
    """
    height, width = feature_map.shape[2:]
    central_region = feature_map[:, :, height // 3 : height - height // 3, width // 3 : width - width // 3]
    direction = central_region.mean(dim=(0, 2, 3)) - feature_map.mean(dim=(0, 2, 3))
    rows = feature_map.flatten(2).mT.flatten(0, 1)
    for _ in range(4):
        top_indices = (rows @ direction).topk(max(1, int(_FOREGROUND_FRACTION * len(rows)))).indices
        direction = rows[top_indices].mean(dim=0) - rows.mean(dim=0)
    return torch.zeros_like(rows[:, 0], dtype=torch.bool).index_fill(0, top_indices, True).view(len(feature_map), -1)


def _fit_lda(points: Tensor, one_hot_labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights (K, C) and biases (K,) of linear discriminant analysis with a regularized covariance.

    It is fitted to ``points`` (N, C) with ``one_hot_labels`` (N, K).
    """
    counts = one_hot_labels.sum(dim=0).clamp(min=1)
    means, mean = one_hot_labels.T @ points / counts[:, None], points.mean(dim=0)
    covariance = (points - one_hot_labels @ means).T.cov()
    covariance.diagonal().add_(_SHRINKAGE * covariance.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(covariance, (means - mean).T).T
    return weights, counts.log() - (weights * (means + mean)).sum(dim=1) / 2


def convert_linear_to_prototypes(weights: Tensor, biases: Tensor) -> Tensor:
    """Return prototypes p (K, C) with softmax(-‖z - p‖²) = softmax(``weights`` · z + ``biases``) for any feature z.

    With p = ``weights`` / 2 + v, the offset v that all prototypes share cancels in the softmax except for
    ``weights`` · v, which can equal any bias.
    """
    weights = (weights - weights.mean(dim=0)).double()
    shift = torch.linalg.pinv(weights, rtol=1e-5) @ (-biases - weights.square().sum(dim=1) / 4)
    return (weights / 2 + shift).to(biases)
