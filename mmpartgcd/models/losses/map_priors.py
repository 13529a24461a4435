"""Spatial priors on part ``maps`` (B, T, h, w), as implemented by PDiscoNet and PDiscoFormer."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from ...utils.errors import InputError
from ..necks import append_background, compute_centroids
from .base import WeightedLoss


def _smooth_maps(maps: Tensor, border: int = 0) -> Tensor:
    """Crop ``border`` locations from every side of ``maps``, and apply 3 x 3 average pooling with stride 1."""
    height, width = maps.shape[2:]
    if min(height, width) < 2 * border + 3:
        raise InputError(
            f'A presence loss with border={border} requires maps of at least {2 * border + 3} x {2 * border + 3}, got '
            f'{height} x {width}. Use larger images or an earlier backbone stage, or lower border.'
        )
    return F.avg_pool2d(maps[:, :, border : height - border, border : width - border], 3, stride=1)


@MODELS.register_module()
class ConcentrationLoss(WeightedLoss):
    """The mean of ``maps`` (B, T, h, w) times the squared distance from the part's centroid (PDiscoNet).

    As in the authors' code, vertical offsets are divided by w and horizontal offsets by h.
    """

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        height, width = maps.shape[2:]
        x, y = compute_centroids(maps.detach()).split(1, dim=2)  # a variance has no gradient through its mean
        horizontal = maps.sum(dim=2) * ((torch.arange(width).to(maps) - x) / height).square()
        vertical = maps.sum(dim=3) * ((torch.arange(height).to(maps) - y) / width).square()
        return self.loss_weight * (horizontal.sum() + vertical.sum()) / maps.numel()


@MODELS.register_module()
class PresenceLoss(WeightedLoss):
    """1 minus the mean, over parts, of the batch maximum of the 3 x 3 average of ``maps`` (B, T, h, w) (PDiscoNet).

    Args:
        border: The number of locations to ignore on every side.
        background: Count the background as a part.
    """

    def __init__(self, border: int = 2, background: bool = True, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.border = border
        self.background = background

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        smoothed = _smooth_maps(append_background(maps) if self.background else maps, self.border)
        return self.loss_weight * (1 - smoothed.amax(dim=(0, 2, 3)).mean())


@MODELS.register_module()
class BackgroundPresenceLoss(WeightedLoss):
    """The mean over images of -log max(m · b), which requires background in every image (PDiscoFormer).

    b is the 3 x 3 average of the background of ``maps`` (B, T, h, w), and m rises quadratically from 0 at the center to
    1 at the corners.
    """

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        smoothed = _smooth_maps(append_background(maps)[:, -1:])
        vertical, horizontal = (
            torch.linspace(-1, 1, size, dtype=maps.dtype, device=maps.device) for size in smoothed.shape[2:]
        )
        peaks = (smoothed * (vertical[:, None] ** 2 + horizontal**2) / 2).amax(dim=(1, 2, 3))
        return -self.loss_weight * peaks.clamp(min=1e-12).log().mean()


@MODELS.register_module()
class TotalVariationLoss(WeightedLoss):
    """The total variation of ``maps`` (B, T, h, w) and their background, divided by B · h · w (PDiscoFormer)."""

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        probabilities = append_background(maps)
        return (
            self.loss_weight
            * (probabilities.diff(dim=2).abs().sum() + probabilities.diff(dim=3).abs().sum())
            / maps[:, 0].numel()
        )


@MODELS.register_module()
class MapEntropyLoss(WeightedLoss):
    """The mean entropy of each location's distribution over ``maps`` (B, T, h, w) and the background (PDiscoFormer)."""

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        probabilities = append_background(maps)
        return -self.loss_weight * (probabilities * probabilities.clamp(min=1e-12).log()).sum(dim=1).mean()
