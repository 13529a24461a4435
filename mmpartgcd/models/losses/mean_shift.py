"""The mean-shift contrastive loss of CMS (Choi et al., CVPR 2024)."""

import torch.nn.functional as F
from torch import Tensor

from ...clustering import compute_neighbor_mean
from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .base import WeightedLoss
from .contrastive import compute_contrastive_loss


@MODELS.register_module()
class MeanShiftContrastiveLoss(WeightedLoss):
    """InfoNCE between the views' ``embeddings`` (R, D) after one mean-shift step in ``memory`` (M, D).

    As in the authors' code, the norm that renormalizes a shifted embedding is detached, and the denominator omits the
    positive, so the loss can be negative.

    Args:
        temperature: The divisor of the cosines.
        num_neighbors: The number of nearest rows of ``memory``, which must be L2-normalized.
        neighbor_weight: The interpolation weight of the neighbors' mean.
    """

    is_step_static = True

    def __init__(
        self, temperature: float = 0.25, num_neighbors: int = 8, neighbor_weight: float = 0.5, loss_weight: float = 1.0
    ) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature
        self.num_neighbors = num_neighbors
        self.neighbor_weight = neighbor_weight

    @full_precision
    def forward(self, embeddings: Tensor, memory: Tensor) -> Tensor:
        normalized = F.normalize(embeddings, dim=1)
        shifted = normalized.lerp(compute_neighbor_mean(normalized, memory, self.num_neighbors), self.neighbor_weight)
        shifted = shifted / shifted.detach().norm(dim=1, keepdim=True).clamp(min=1e-6)
        positive = pairs.build_other_view_mask(normalized)
        scores = shifted @ shifted.T / self.temperature
        return self.loss_weight * compute_contrastive_loss(
            scores, positive, pairs.build_off_diagonal_mask(normalized) & ~positive
        )
