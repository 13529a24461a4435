"""The geometric concentration loss of SCOPS (Hung et al., CVPR 2019)."""

import torch
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from .base import WeightedLoss


def compute_spatial_moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance (B, T, 2) of x and y in [-1, 1], weighted by ``maps`` (B, T, h, w) + 0.001."""
    mass = (maps + 1e-3) / (maps + 1e-3).sum(dim=(2, 3), keepdim=True)
    means, variances = [], []
    for marginal in (mass.sum(dim=2), mass.sum(dim=3)):
        coordinates = 2 * torch.arange(marginal.shape[2]).to(maps) / marginal.shape[2] - 1
        means.append((marginal * coordinates).sum(dim=2, keepdim=True))
        variances.append((marginal * (coordinates - means[-1]).square()).sum(dim=2, keepdim=True))
    return torch.cat(means, dim=2), torch.cat(variances, dim=2)


@MODELS.register_module()
class SCOPSConcentrationLoss(WeightedLoss):
    """The sum of the spatial variances of ``maps`` (B, T, h, w), divided by B² as in the authors' code.

    Scale ``loss_weight`` with the batch size B.
    """

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        return self.loss_weight * compute_spatial_moments(maps)[1].sum() / len(maps) ** 2
