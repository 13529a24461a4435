"""The affine equivariance loss of PDiscoNet (van der Klis et al., ICCV 2023)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2.functional import affine

from ...precision import full_precision
from ...registry import MODELS
from ...utils.errors import InputError
from .base import WeightedLoss


class AffineWarp(NamedTuple):
    """A rotation by ``angle`` degrees and a ``zoom`` about the center, then a shift by ``x`` and ``y`` pixels."""

    angle: float
    x: float
    y: float
    zoom: float

    @full_precision
    def warp_images(self, images: Tensor) -> Tensor:
        """Warp ``images`` (B, C, H, W) bilinearly, with zero padding."""
        return affine(images, self.angle, [self.x, self.y], self.zoom, [0.0], InterpolationMode.BILINEAR)

    @full_precision
    def unwarp_maps(self, maps: Tensor, map_scale: float) -> Tensor:
        """Invert the warp on ``maps`` (B, T, h, w), where ``map_scale`` is the map width over the image width.

        As in the authors' code, this takes two nearest-neighbor warps, so the shift is rounded to an integer.
        """
        shifted = affine(maps, 0.0, [-self.x * map_scale, -self.y * map_scale], 1.0, [0.0])
        return affine(shifted, -self.angle, [0.0, 0.0], 1 / self.zoom, [0.0])


@MODELS.register_module()
class EquivarianceLoss(WeightedLoss):
    """1 minus the mean cosine between ``maps`` and ``restored_maps`` (B, T, h, w).

    ``restored_maps`` come from a second forward pass, with gradients, on the images under one random affine warp,
    followed by the inverse warp.

    Args:
        max_angle: The maximum rotation in degrees.
        max_shift: The maximum shift in pixels.
        zoom: The range of the scale factor.
    """

    output_shapes = {'restored_maps': ('B', 'T', 'h', 'w')}

    def __init__(
        self,
        max_angle: float = 90.0,
        max_shift: int = 50,
        zoom: tuple[float, float] = (0.8, 1.4),
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(loss_weight)
        self.ranges = [(-max_angle, max_angle), (-max_shift, max_shift), (-max_shift, max_shift), zoom]

    def sample_warp(self) -> AffineWarp:
        angle, x, y, zoom = (low + (high - low) * float(torch.rand(())) for low, high in self.ranges)
        return AffineWarp(angle, x // 1, y // 1, zoom)

    def run_second_pass(
        self, inputs: Tensor, extract_outputs: Callable[[Tensor], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """Return ``restored_maps``: run ``extract_outputs`` on randomly warped ``inputs``, and unwarp its ``maps``."""
        if not isinstance(inputs, Tensor):
            raise InputError(
                'EquivarianceLoss requires inputs to be a Tensor of pixels, got cached tokens '
                f'({type(inputs).__name__}). Set default_hooks.view_bank.train_views=0, '
                'or remove the loss.'
            )
        warp = self.sample_warp()
        maps = extract_outputs(warp.warp_images(inputs))['maps']
        return {'restored_maps': warp.unwarp_maps(maps, maps.shape[3] / inputs.shape[3])}

    @full_precision
    def forward(self, maps: Tensor, restored_maps: Tensor) -> Tensor:
        return self.loss_weight * (1 - F.cosine_similarity(maps.flatten(2), restored_maps.flatten(2), dim=2).mean())
