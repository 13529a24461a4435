"""Batches of thumbnails as the encoder's input pixels."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

BATCH_SIZE = 16


def split_batches[Item](items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + BATCH_SIZE] for start in range(0, len(items), BATCH_SIZE))


def load_views(paths: Sequence[Path], size: int, view_count: int = 1) -> list[Tensor]:
    """Return ``view_count`` batches (B, 3, ``size``, ``size``) of the uint8 pixels of the images at ``paths``.

    View 1 is the whole image resized to a square. View 2, used by discovery format 1, is a flipped center crop.
    """
    images = [_load_pixels(path) for path in paths]
    views = [images, [_crop_center(image).flip(3) for image in images]] if view_count == 2 else [images]
    return [
        torch.cat([F.interpolate(image, size, mode='bicubic', antialias=True) for image in view]).contiguous()
        for view in views
    ]


def _load_pixels(path: Path) -> Tensor:
    with Image.open(path) as image:
        return torch.from_numpy(np.array(image.convert('RGB')))[None].permute(0, 3, 1, 2)


def _crop_center(image: Tensor) -> Tensor:
    side = math.ceil(0.875 * min(image.shape[2:]))
    top, left = (round((length - side) / 2) for length in image.shape[2:])
    return image[:, :, top : top + side, left : left + side]
