"""Export of a test pipeline's resize and center crop as tensor operations that accept any image size."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmpretrain.datasets.transforms import CenterCrop, PackInputs, ResizeEdge
from torch import Tensor, nn

from ..datasets.transforms import CenterCropWithAnnotations, CropViews, ResizeShortSide, ResizeSquare
from ..utils.errors import InputError
from .image_pipeline import build_transforms, is_rgb_pipeline


class ResizeSettings(NamedTuple):
    """A resize of an image's short side or, if ``is_square``, of both sides to ``size``."""

    size: int
    interpolation: str
    is_square: bool = False
    #: Pillow's and torchvision's kernels, as opposed to OpenCV's.
    antialias: bool = True


class ResizeAndCrop(nn.Module):
    """Maps uint8 RGB images (B, H, W, 3) to the center crops (B, 3, h, w) of their resized copies, in 0..255.

    Each axis is resampled by a matrix product, whose weights the graph computes from H and W. The exporters'
    resize operators would fix the image size, and differ between runtimes.

    Args:
        resize: The target size and the interpolation settings.
        crop_shape: The height and width (h, w) of the center crop, in pixels.
        is_bgr: Whether to reverse the channels, for a model whose pipeline decodes to BGR.
    """

    def __init__(self, resize: ResizeSettings, crop_shape: tuple[int, int], is_bgr: bool = False) -> None:
        super().__init__()
        if resize.interpolation not in ('bilinear', 'bicubic'):
            raise InputError(f"Export requires 'bilinear' or 'bicubic' interpolation, got {resize.interpolation!r}.")
        self.resize = resize
        self.crop_shape = crop_shape
        self.is_bgr = is_bgr

    def forward(self, images: Tensor) -> Tensor:
        height, width = (torch.full((), side, dtype=torch.long, device=images.device) for side in images.shape[1:3])
        short_side = torch.minimum(height, width)
        pixels = images.permute(0, 3, 1, 2).float()
        horizontal = self._compute_weights(images.shape[2], width, short_side, self.crop_shape[1])
        pixels = self._quantize_pixels(pixels @ horizontal.T, is_intermediate=True)
        vertical = self._compute_weights(images.shape[1], height, short_side, self.crop_shape[0])
        pixels = self._quantize_pixels(vertical @ pixels, is_intermediate=False)
        return pixels.flip(1) if self.is_bgr else pixels

    def _quantize_pixels(self, pixels: Tensor, is_intermediate: bool) -> Tensor:
        """Round ``pixels`` to match a uint8 resize. OpenCV does not round if ``is_intermediate``."""
        return pixels if is_intermediate and not self.resize.antialias else (pixels + 0.5).floor().clamp(0, 255)

    def _compute_weights(self, pixel_count: int, side: Tensor, short_side: Tensor, crop_size: int) -> Tensor:
        """Return the weights (``crop_size``, ``pixel_count``) of one axis, whose length is also given as ``side``."""
        resized_side = (self.resize.size * side // (side if self.resize.is_square else short_side)).float()
        scale, offset = side / resized_side, ((resized_side - crop_size) / 2).round()
        centers = (torch.arange(crop_size, device=side.device)[:, None] + offset + 0.5) * scale - 0.5
        indices = torch.arange(pixel_count, device=side.device)
        if self.resize.antialias:
            weights = self._evaluate_kernel((indices - centers).abs() / scale.clamp(min=1))
            return weights / weights.sum(dim=1, keepdim=True)
        taps = centers.floor() + torch.arange(-1, 3, device=side.device)  # (crop_size, 4)
        is_source = torch.minimum(taps.clamp(min=0).long(), side - 1)[:, :, None] == indices  # the border is replicated
        return (self._evaluate_kernel((taps - centers).abs())[:, :, None] * is_source).sum(dim=1)

    def _evaluate_kernel(self, distances: Tensor) -> Tensor:
        """Return the triangle kernel or Keys' cubic kernel at ``distances``."""
        if self.resize.interpolation == 'bilinear':
            return (1 - distances).clamp(min=0)
        slope, x = -0.5 if self.resize.antialias else -0.75, distances.clamp(max=2)
        inner = ((slope + 2) * x - (slope + 3)) * x * x + 1
        outer = slope * (((x - 5) * x + 8) * x - 4)
        return torch.where(x < 1, inner, outer)


def build_preprocessing(pipeline: Sequence[dict], image_shape: tuple[int, int] | None = None) -> ResizeAndCrop:
    """Convert a test ``pipeline`` of one resize and at most one center crop.

    A pipeline without a crop keeps the aspect ratio of ``image_shape`` (H, W). If that is ``None``, it is cropped
    to a square, because the network is exported for one input shape.
    """
    transforms = [each for each in build_transforms(pipeline).transforms if not isinstance(each, PackInputs)]
    if len(transforms) == 1 and isinstance(transforms[0], CropViews) and not transforms[0].random_views:
        transforms = [transforms[0].resize, transforms[0].center_crop]

    resize, crop_shape = _read_resize(transforms[0]) if transforms else None, None
    match transforms[1:]:
        case [CenterCropWithAnnotations(size=size)]:
            crop_shape = (size, size)
        case [CenterCrop(crop_size=(width, height))]:
            crop_shape = (height, width)
        case [] if resize:
            height, width = (1, 1) if image_shape is None or resize.is_square else image_shape
            crop_shape = (resize.size * height // min(height, width), resize.size * width // min(height, width))
    if resize is None or crop_shape is None or (transforms[1:] and max(crop_shape) > resize.size):
        raise InputError(
            f'Cannot export test_dataloader.dataset.pipeline {[config["type"] for config in pipeline]}. Expected '
            'CropViews, or one of ResizeShortSide, ResizeSquare and ResizeEdge with an optional, smaller center crop.'
        )
    return ResizeAndCrop(resize, crop_shape, is_bgr=not is_rgb_pipeline(pipeline))


def _read_resize(transform: object) -> ResizeSettings | None:
    if isinstance(transform, ResizeShortSide):
        return ResizeSettings(transform.size, transform.interpolation.value, isinstance(transform, ResizeSquare))
    if isinstance(transform, ResizeEdge) and transform.edge == 'short':
        return ResizeSettings(transform.scale, transform.interpolation, antialias=transform.backend == 'pillow')
    return None
