"""Contrastive losses on Euclidean distances, from InfoSieve and SelEx (Rastegar et al., NeurIPS 2023, ECCV 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from .base import WeightedLoss
from .contrastive import compute_pairwise_distances, compute_supervised_contrastive_loss, compute_view_contrastive_loss

_CLASS_TEMPERATURE = 0.07


def compute_negative_distances(embeddings: Tensor) -> Tensor:
    """Return the negative Euclidean distances (R, R) of the L2-normalized ``embeddings`` (R, D)."""
    return -compute_pairwise_distances(F.normalize(embeddings, dim=1))


@MODELS.register_module()
class DistanceSupConLoss(WeightedLoss):
    """``SupConLoss`` with the negative distances of ``embeddings`` (R, D) as scores, at temperature 0.07."""

    is_step_static = True

    @full_precision
    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.loss_weight * compute_supervised_contrastive_loss(
            compute_negative_distances(embeddings) / _CLASS_TEMPERATURE, labels
        )


class _SmoothedLoss(WeightedLoss):
    def __init__(self, smoothing: float, temperature: float = 1.0, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.smoothing = smoothing
        self.temperature = temperature


@MODELS.register_module()
class SmoothedViewLoss(_SmoothedLoss):
    """``InfoNCELoss`` with the negative distances of ``embeddings`` (R, D) as scores, and label smoothing.

    Args:
        smoothing: The fraction of the target distribution that is uniform over the other rows.
        temperature: The divisor of the scores.
    """

    is_step_static = True

    @full_precision
    def forward(self, embeddings: Tensor) -> Tensor:
        return self.loss_weight * compute_view_contrastive_loss(
            compute_negative_distances(embeddings) / self.temperature, self.smoothing
        )


@MODELS.register_module()
class ExpertiseViewLoss(_SmoothedLoss):
    """SelEx's unsupervised loss: ``SmoothedViewLoss`` with a non-uniform smoothing distribution.

    At level l, a row gets weight 2^-l if the distance of the ``features`` (R, C) exceeds twice the cluster's ``radii``
    (R, L). As in the authors' code, the features are not normalized although the radii are computed on normalized ones,
    so most distances exceed them and the distribution is nearly uniform.
    """

    is_step_static = True

    @full_precision
    def forward(self, embeddings: Tensor, features: Tensor, radii: Tensor) -> Tensor:
        is_beyond = compute_pairwise_distances(features.detach())[:, :, None] > 2 * radii
        level_weights = 0.5 ** torch.arange(radii.shape[1], device=radii.device).to(features)
        weights = is_beyond.to(features) @ level_weights
        target = (weights / weights.sum(dim=1).clamp(min=1e-7)).to(embeddings)
        return self.loss_weight * compute_view_contrastive_loss(
            compute_negative_distances(embeddings) / self.temperature, self.smoothing, target
        )


@MODELS.register_module()
class HierarchyLoss(WeightedLoss):
    """The supervised contrastive loss at each level of a cluster hierarchy, with cluster indices ``levels`` (R, L).

    Level l, counted from 1, uses the first D / 2^l dimensions of ``embeddings`` (R, D) and has weight 2^-l.
    """

    is_step_static = True

    @full_precision
    def forward(self, embeddings: Tensor, levels: Tensor) -> Tensor:
        normalized, terms = F.normalize(embeddings, dim=1), []
        for level, clusters in enumerate(levels.T, 1):
            scores = -compute_pairwise_distances(normalized[:, : normalized.shape[1] >> level]) / _CLASS_TEMPERATURE
            terms.append(compute_supervised_contrastive_loss(scores, clusters) / 2**level)
        return self.loss_weight * torch.stack(terms).sum()
