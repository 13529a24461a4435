"""Bilinear resizing as a linear map, which avoids upsampling feature maps with many channels."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _build_interpolation_matrix(source_size: int, target_size: int, like: Tensor) -> Tensor:
    eye = torch.eye(source_size, dtype=like.dtype, device=like.device)
    return F.interpolate(eye[None], target_size, mode='linear', align_corners=True)[0]


def resize_maps(maps: Tensor, size: torch.Size, adjoint: bool = False) -> Tensor:
    """Resize ``maps`` (B, T, h, w) to ``size`` bilinearly, with aligned corners.

    If ``adjoint``, apply instead the transpose of the resizing from ``size`` to (h, w).
    """
    if maps.shape[2:] == size:
        return maps
    vertical, horizontal = (
        _build_interpolation_matrix(target_size, source_size, maps).T
        if adjoint
        else _build_interpolation_matrix(source_size, target_size, maps)
        for source_size, target_size in zip(maps.shape[2:], size, strict=True)
    )
    return vertical.T @ maps @ horizontal


def compute_weighted_sums(maps: Tensor, feature_map: Tensor) -> Tensor:
    """Return the sums (B, T, C) of ``feature_map`` (B, C, h, w), resized to and weighted by ``maps`` (B, T, H, W)."""
    return resize_maps(maps, feature_map.shape[2:], adjoint=True).flatten(2) @ feature_map.flatten(2).mT


def compute_squared_norms(feature_map: Tensor, size: torch.Size) -> Tensor:
    """Return the squared channel norms (B, 1, H, W) of ``feature_map`` (B, C, h, w) resized to ``size``."""
    if feature_map.shape[2:] == size:
        return feature_map.square().sum(dim=1, keepdim=True)
    vertical, horizontal = (
        _build_interpolation_matrix(source_size, target_size, feature_map)
        for source_size, target_size in zip(feature_map.shape[2:], size, strict=True)
    )
    rows = torch.einsum('bchw,hy->bywc', feature_map, vertical)
    return (rows @ rows.mT @ horizontal * horizontal).sum(dim=2)[:, None]
