"""Functions on part maps."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...structures.parts import Parts
from ...utils.errors import InputError
from .resizing import compute_weighted_sums


def validate_num_parts(num_parts: int) -> int:
    if num_parts < 1:
        raise InputError(f'num_parts must be at least 1, got {num_parts}.')
    return num_parts


def compute_presence(maps: Tensor) -> Tensor:
    """Return a boolean mask (B, T) of the ``maps`` (B, T, h, w) that exceed 0.5 at any location."""
    return maps.amax(dim=(2, 3)) > 0.5


def argmax_to_one_hot(scores: Tensor) -> Tensor:
    """Return the one-hot encoding (B, T, ...) of the argmax of ``scores`` (B, T, ...) over T."""
    return torch.zeros_like(scores).scatter(1, scores.max(dim=1, keepdim=True).indices, 1)


def pool_parts(maps: Tensor, feature_map: Tensor) -> Parts:
    """Return the parts whose vectors are the means of ``feature_map`` (B, C, h, w) weighted by ``maps``."""
    parts = compute_weighted_sums(maps, feature_map) / maps.sum(dim=(2, 3))[:, :, None].clamp(min=1e-6)
    return Parts(parts, compute_presence(maps), maps, parts.mean(dim=1))


def compute_hard_part_maps(scores: Tensor) -> Tensor:
    """Return binary maps (B, T, h, w) from ``scores`` (B, T + 1, h, w), whose last channel is the background."""
    return argmax_to_one_hot(scores)[:, :-1]


def downsample_mask(foreground: Tensor, maps: Tensor) -> Tensor:
    """Average-pool ``foreground`` (B, 1, H, W) to the size of ``maps``, and threshold it at 0.5."""
    return (F.adaptive_avg_pool2d(foreground, (maps.shape[2], maps.shape[3])) > 0.5).to(maps)


def append_background(maps: Tensor) -> Tensor:
    """Append the background to ``maps`` (..., T, h, w) as the last channel."""
    return torch.cat([maps, (1 - maps.sum(dim=-3, keepdim=True)).clamp(min=0)], dim=-3)


def compute_centroids(maps: Tensor) -> Tensor:
    """Return the centroids (..., 2) of ``maps`` (..., h, w) as (column, row). An all-zero map gives (0, 0)."""
    marginals = (maps.sum(dim=-2), maps.sum(dim=-1))
    moments = [marginal @ torch.arange(marginal.shape[-1]).to(marginal) for marginal in marginals]
    return torch.stack(moments, dim=-1) / marginals[0].sum(dim=-1, keepdim=True).clamp(min=1e-30)
