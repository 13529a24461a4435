"""The orthogonality loss on part features of PDiscoNet (van der Klis et al., ICCV 2023)."""

import torch
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from .base import WeightedLoss
from .contrastive import compute_pairwise_cosines


@MODELS.register_module()
class OrthogonalityLoss(WeightedLoss):
    """The mean squared difference between the identity and the cosines of an image's ``regions`` (B, T + 1, C)."""

    @full_precision
    def forward(self, regions: Tensor) -> Tensor:
        identity = torch.eye(regions.shape[1], dtype=regions.dtype, device=regions.device)
        return self.loss_weight * (compute_pairwise_cosines(regions) - identity).square().mean()
