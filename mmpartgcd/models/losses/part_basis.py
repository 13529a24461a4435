"""The semantic consistency loss of SCOPS (Hung et al., CVPR 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import full_precision
from ...registry import MODELS
from ...utils.errors import InputError
from ..necks.resizing import compute_squared_norms, compute_weighted_sums
from .base import WeightedLoss


@MODELS.register_module()
class PartBasisLoss(WeightedLoss):
    """The mean of (Σ_t map_t · w_t - saliency · descriptor)², with a learned non-negative basis vector w_t per part.

    It reads ``maps`` (B, T, H, W), the saliency ``foreground`` (B, 1, H', W') and ``descriptors`` (B, C, h, w). The
    square is expanded, so the descriptors are never upsampled to the maps.

    Args:
        num_parts: The number of parts T.
        in_channels: The channel count C of ``descriptors``.
        orthonormality: The weight of ‖ŵŵᵀ - I‖², where ŵ is the normalized ``basis``. ``loss_weight`` does not scale
            it.
    """

    def __init__(self, num_parts: int, in_channels: int, orthonormality: float = 0.1, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.orthonormality = orthonormality
        self.basis = nn.Parameter(torch.randn(num_parts, in_channels).abs())

    @full_precision
    def forward(self, maps: Tensor, foreground: Tensor, descriptors: Tensor) -> Tensor:
        basis, channels = self.basis.relu(), descriptors.shape[1]
        if basis.shape[1] != channels:
            raise InputError(
                f'PartBasisLoss has in_channels={basis.shape[1]}, but descriptors have {channels} channels.'
            )
        saliency = F.adaptive_avg_pool2d(foreground, (maps.shape[2], maps.shape[3]))
        reconstruction_norm = (maps.flatten(2) @ maps.flatten(2).mT * (basis @ basis.T)).sum()
        cross_term = (compute_weighted_sums(maps * saliency, descriptors) * basis).sum()
        target_norm = (saliency.square() * compute_squared_norms(descriptors, maps.shape[2:])).sum()
        normalized = basis * (basis.square().sum(dim=1, keepdim=True) + 1e-6).rsqrt()
        orthonormality_error = (normalized @ normalized.T - torch.eye(len(normalized)).to(normalized)).square().sum()
        error = (reconstruction_norm - 2 * cross_term + target_norm) / (saliency.numel() * channels)
        return self.loss_weight * error + self.orthonormality * orthonormality_error
