"""Thin-plate spline warps, one for each image. Coordinates are (x, y) in [-1, 1]."""

import functools
import math

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from torch import Tensor

from ...utils.distributed import sample_uniform_like


def _build_coordinate_grid(height: int, width: int) -> np.ndarray:
    return np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), axis=2).reshape(-1, 2)


#: (25, 2), row by row. A warp is defined by the source coordinates of these points in the original image.
CONTROL_POINTS = _build_coordinate_grid(5, 5)


def sample_control_points(
    images: Tensor, max_angle: float, scale: tuple[float, float], shift: float, control_point_jitter: float
) -> Tensor:
    """Return random source coordinates (B, 25, 2) of ``CONTROL_POINTS`` for each of the B ``images``.

    The points are jittered by up to ``control_point_jitter``, rotated by up to ``max_angle`` degrees, scaled by a
    factor in the range ``scale``, and translated by up to ``shift``.
    """
    noise = 2 * sample_uniform_like(images.new_empty(len(images), len(CONTROL_POINTS) + 2, 2)) - 1
    angles, scales = noise[:, 0].unbind(dim=1)
    factors = torch.polar(scale[0] + (scale[1] - scale[0]) * (scales + 1) / 2, math.radians(max_angle) * angles)
    points = torch.view_as_complex(images.new_tensor(CONTROL_POINTS) + control_point_jitter * noise[:, 2:])
    return torch.view_as_real(factors[:, None] * points) + shift * noise[:, 1:2]


@functools.lru_cache(maxsize=4)
def _compute_spline_weights(height: int, width: int) -> Tensor:
    """Return the weights (``height``, ``width``, 25) of the control points' source coordinates at each pixel."""
    spline = scipy.interpolate.RBFInterpolator(CONTROL_POINTS, np.eye(len(CONTROL_POINTS)), kernel='thin_plate_spline')
    return torch.from_numpy(spline(_build_coordinate_grid(height, width))).view(height, width, -1)


def compute_spline_grid(sources: Tensor, size: torch.Size) -> Tensor:
    """Return the sampling grid (B, H, W, 2) of ``size`` (H, W) for the source coordinates ``sources`` (B, 25, 2)."""
    return torch.einsum('hwn,bnc->bhwc', _compute_spline_weights(*size).to(sources), sources)


def warp_by_grid(images: Tensor, grid: Tensor) -> Tensor:
    """Sample ``images`` (B, C, H, W) bilinearly at ``grid`` (B, H, W, 2), with zero padding."""
    return F.grid_sample(images, grid, align_corners=True)
