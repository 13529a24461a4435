"""Resizing and cropping. Pixels remain ``uint8`` RGB until they reach the model's device.

Resizing and center cropping also transform ``keypoints`` (J, 3), ``bbox`` (x, y, width, height) and ``part_mask``
(H, W). The random transforms do not, and are for training only.
"""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from torchvision.transforms.v2 import InterpolationMode, RandomResizedCrop
from torchvision.transforms.v2.functional import crop, resize

from ..registry import TRANSFORMS
from ..utils.errors import InputError

_BOX_MARGIN = 0.05


def to_image_tensor(image: np.ndarray | torch.Tensor) -> torch.Tensor:
    """Convert the array ``image`` (H, W, C) to a tensor (C, H, W). A tensor is returned unchanged."""
    return image if isinstance(image, torch.Tensor) else torch.from_numpy(np.ascontiguousarray(image)).permute(2, 0, 1)


def _remove_annotations(results: dict) -> dict:
    return {key: value for key, value in results.items() if key not in ('keypoints', 'bbox', 'part_mask')}


@TRANSFORMS.register_module()
class ResizeShortSide(BaseTransform):
    """Resize ``img`` (H, W, C) to a tensor (C, h, w) with antialiasing, preserving the aspect ratio.

    Args:
        size: The output's shorter side, in pixels.
        interpolation: A value of torchvision's ``InterpolationMode``.
    """

    def __init__(self, size: int, interpolation: str = 'bilinear') -> None:
        self.size = size
        self.interpolation = InterpolationMode(interpolation)

    def get_target_size(self) -> list[int]:
        """Return the ``size`` argument of torchvision's ``resize``."""
        return [self.size]

    def transform(self, results: dict) -> dict:
        original = to_image_tensor(results['img'])
        image = resize(original, self.get_target_size(), self.interpolation)
        scale_y, scale_x = np.divide(image.shape[1:], original.shape[1:]).tolist()
        results.update(
            img=image, ori_shape=original.shape[1:], img_shape=image.shape[1:], scale_factor=(scale_x, scale_y)
        )
        for key, scales in (('keypoints', (scale_x, scale_y, 1)), ('bbox', (scale_x, scale_y, scale_x, scale_y))):
            if key in results:
                results[key] = results[key] * np.array(scales, np.float32)
        if 'part_mask' in results:
            results['part_mask'] = resize(results['part_mask'][None], image.shape[1:], InterpolationMode.NEAREST)[0]
        return results


@TRANSFORMS.register_module()
class ResizeSquare(ResizeShortSide):
    """Resize ``img`` (H, W, C) to a tensor (C, ``size``, ``size``), without preserving the aspect ratio."""

    def get_target_size(self) -> list[int]:
        return [self.size, self.size]


@TRANSFORMS.register_module()
class CropBox(BaseTransform):
    """Crop ``img`` (H, W, C) to a square around ``bbox``, padded with zeros. It must precede any resize.

    Each side of the box is first extended by a random fraction in [0, 0.1] of the box's size.
    """

    def transform(self, results: dict) -> dict:
        if 'bbox' not in results:
            raise InputError(
                f"CropBox requires the sample key 'bbox', got the keys {list(results)}. Set with_keypoints=True on "
                'CUB, or remove CropBox.'
            )
        corner, size = results['bbox'].reshape(2, 2)
        leading, trailing = size * (_BOX_MARGIN + np.random.uniform(-_BOX_MARGIN, _BOX_MARGIN, (2, 2)))
        side = max(1, round(float((leading + size + trailing).max())))
        left, top = np.round(corner + (size + trailing - leading - side) / 2).astype(int).tolist()
        image = crop(to_image_tensor(results['img']), top, left, side, side)
        return _remove_annotations(results) | {'img': image.permute(1, 2, 0).numpy()}


@TRANSFORMS.register_module()
class CenterCropWithAnnotations(BaseTransform):
    """Crop ``img`` (C, h, w) to its central ``size`` x ``size`` square. Keypoints outside it become invisible."""

    def __init__(self, size: int) -> None:
        self.size = size

    def transform(self, results: dict) -> dict:
        size, image_shape = self.size, tuple(results['img'].shape[1:])
        if min(image_shape) < size:
            raise InputError(f'The crop size={size} exceeds the image shape {image_shape}. Resize to at least {size}.')
        top, left = np.round((np.array(image_shape) - size) / 2).astype(int).tolist()
        results['img_shape'] = (size, size)
        for key in {'img', 'part_mask'} & results.keys():
            results[key] = results[key][..., top : top + size, left : left + size]
        if 'keypoints' in results:
            xy = results['keypoints'][:, :2] - (left, top)
            is_visible = (results['keypoints'][:, 2] > 0) & ((xy >= 0) & (xy < size)).all(axis=1)
            results['keypoints'] = np.column_stack([xy, is_visible]).astype(np.float32)
        if 'bbox' in results:  # as in PDiscoFormer, the corner is clamped to the crop and the size is unchanged
            results['bbox'] = (results['bbox'] - np.array((left, top, 0, 0), np.float32)).clip(min=0)
        return results


@TRANSFORMS.register_module()
class CropViews(BaseTransform):
    """Resize ``img`` once (bicubic), and replace it with a list of crops (3, ``crop_size``, ``crop_size``).

    Args:
        short_side: The shorter side of the resized image, in pixels.
        random_views: The number of random crops, each flipped horizontally with probability 0.5. With 0, the list
            holds the center crop.
        area_range: If given, each random crop covers a fraction of the image in this range, and is then resized.
    """

    def __init__(
        self,
        short_side: int = 256,
        crop_size: int = 224,
        random_views: int = 0,
        area_range: tuple[float, float] | None = None,
    ) -> None:
        if crop_size > short_side:
            raise InputError(f'crop_size={crop_size} must not exceed short_side={short_side}.')
        self.resize = ResizeShortSide(short_side, 'bicubic')
        self.center_crop = CenterCropWithAnnotations(crop_size)
        self.random_views = random_views
        self.resized_crop = area_range and RandomResizedCrop(crop_size, area_range, ratio=(0.8, 1.25))

    def sample_corners(self, image_shape: np.ndarray, rng: Any) -> np.ndarray:
        """Return the (top, left) of each random crop (``random_views``, 2), from ``np.random`` or a ``RandomState``."""
        return rng.randint(image_shape - self.center_crop.size + 1, size=(self.random_views, 2))

    def sample_flips(self, rng: Any) -> np.ndarray:
        """Return whether each random crop is flipped (``random_views``,)."""
        return rng.rand(self.random_views) < 0.5

    def transform(self, results: dict) -> dict:
        if not self.random_views:
            results = self.center_crop(self.resize(results))
            return results | {'img': [results['img']]}
        results = self.resize(_remove_annotations(results))
        image, size = results['img'], self.center_crop.size
        if self.resized_crop:
            crops = [self.resized_crop(image) for _ in range(self.random_views)]
        else:
            corners = self.sample_corners(np.array(image.shape[1:]), np.random)
            crops = [image[:, top : top + size, left : left + size] for top, left in corners]
        # Both branches copy, because `image` may be a view of the pixel cache.
        flips = self.sample_flips(np.random)
        views = [view.flip(2) if is_flipped else view.clone() for view, is_flipped in zip(crops, flips, strict=True)]
        return results | {'img': views, 'img_shape': (size, size)}


@TRANSFORMS.register_module()
class AddNoise(BaseTransform):
    """Add unclipped Gaussian noise with the standard deviation 255 * ``sigma`` to ``img`` (3, h, w)."""

    def __init__(self, sigma: float) -> None:
        self.sigma = sigma

    def transform(self, results: dict) -> dict:
        return results | {'img': results['img'] + 255 * self.sigma * torch.randn(results['img'].shape)}
