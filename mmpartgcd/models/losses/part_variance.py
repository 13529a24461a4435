"""The part consistency losses of Choudhury et al. (NeurIPS 2021).

All three read ``maps`` (B, T, H, W) only where ``foreground`` (B, 1, H', W') exceeds 0.5.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from ...utils.errors import InputError
from ..necks import downsample_mask
from ..necks.resizing import compute_squared_norms, compute_weighted_sums
from .base import WeightedLoss
from .contrastive import compute_contrastive_loss, compute_pairwise_cosines


def _compute_within_part_variance(maps: Tensor, foreground: Tensor, feature_map: Tensor) -> Tensor:
    """Return the within-part variance (B,) of ``feature_map`` (B, C, h, w) inside the mask ``foreground``.

    It is the mean squared distance of each feature from its part's mean, weighted by ``maps``.
    """
    mask = downsample_mask(foreground, maps)
    weights = maps * mask
    sums, areas = compute_weighted_sums(weights, feature_map), weights.sum(dim=(2, 3))[:, :, None]
    means = sums / (areas + 1e-5)
    squared_norms = (weights * compute_squared_norms(feature_map, maps.shape[2:])).sum(dim=(1, 2, 3))
    return (squared_norms + (means * (areas * means - 2 * sums)).sum(dim=(1, 2))) / (mask.sum(dim=(1, 2, 3)) + 1e-5)


@MODELS.register_module()
class DescriptorVarianceLoss(WeightedLoss):
    """The within-part variance of ``descriptors`` (B, C, h, w), summed over the batch as in the authors' code."""

    @full_precision
    def forward(self, maps: Tensor, foreground: Tensor, descriptors: Tensor) -> Tensor:
        return self.loss_weight * _compute_within_part_variance(maps, foreground, descriptors).sum()


@MODELS.register_module()
class ColorVarianceLoss(WeightedLoss):
    """The within-part variance of the pixel values ``colours`` (B, 3, H, W), averaged over the batch."""

    @full_precision
    def forward(self, maps: Tensor, foreground: Tensor, colours: Tensor) -> Tensor:
        return self.loss_weight * _compute_within_part_variance(maps, foreground, colours).mean()


@MODELS.register_module()
class PartIdentityLoss(WeightedLoss):
    """InfoNCE on the cosines of the parts' mean ``descriptors`` (B, C, h, w), divided by ``temperature``.

    A part's positive is the same part of one random other image. Its negatives are the batch's other parts.
    """

    def __init__(self, temperature: float = 0.19, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature

    def sample_positive_indices(self, image_count: int, part_count: int) -> Tensor:
        """Return indices (``image_count``, ``part_count``) of a random other image for each part of each image."""
        if image_count < 2:
            raise InputError(
                f'PartIdentityLoss requires a batch of 2 or more images, got {image_count}. Set drop_last=True.'
            )
        return (
            torch.arange(image_count)[:, None] + torch.randint(1, image_count, (image_count, part_count))
        ) % image_count

    @full_precision
    def forward(self, maps: Tensor, foreground: Tensor, descriptors: Tensor) -> Tensor:
        image_count, part_count = maps.shape[:2]
        scores = compute_pairwise_cosines(
            compute_weighted_sums(maps * downsample_mask(foreground, maps), descriptors).flatten(0, 1)
        )
        part_indices = torch.arange(image_count * part_count) % part_count
        positive_rows = self.sample_positive_indices(image_count, part_count).flatten() * part_count + part_indices
        positive = F.one_hot(positive_rows, len(part_indices)).bool()
        compared = positive | (part_indices[:, None] != part_indices)
        return self.loss_weight * compute_contrastive_loss(
            scores / self.temperature, positive.to(maps.device), compared.to(maps.device)
        )
