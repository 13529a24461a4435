"""A shared-memory cache of decoded and resized images."""

import mmap
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


class PixelCache:
    """Fixed-size slots for the first images of a dataset, shared among forked dataloader workers.

    Memory is committed only when a slot is written. No lock is required, because a slot's shape is written last
    and concurrent writers write identical bytes.

    Args:
        max_bytes: The limit on the total size of the slots.
        short_side: The images' shorter side. A slot holds an image with an aspect ratio of up to 2.
        num_images: The size of the dataset.
    """

    def __init__(self, max_bytes: int, short_side: int, num_images: int) -> None:
        self._arguments = (max_bytes, short_side, num_images)
        slot_dtype = np.dtype([('shape', np.uint16, 2), ('pixels', np.uint8, 3 * 2 * short_side**2)])
        slot_count = min(max_bytes // slot_dtype.itemsize, num_images)
        self._slots = np.frombuffer(mmap.mmap(-1, max(slot_count * slot_dtype.itemsize, 1)), slot_dtype, slot_count)

    def __reduce__(self) -> tuple:
        return PixelCache, self._arguments  # a spawned worker receives an empty cache

    def get_or_load(self, index: int, load_image: Callable[[int], Tensor]) -> Tensor:
        """Return the ``uint8`` image (3, h, w) at ``index``, calling ``load_image(index)`` on a cache miss.

        The result may be a view of the cache, and must not be modified.
        """
        if index >= len(self._slots):
            return load_image(index)
        shape, pixels = self._slots['shape'][index], torch.from_numpy(self._slots['pixels'][index])
        if not shape.all():
            image = load_image(index)
            if image.numel() > len(pixels):
                return image
            pixels[: image.numel()].view_as(image).copy_(image)
            shape[:] = image.shape[1:]
        height, width = shape.tolist()
        return pixels[: 3 * height * width].view(3, height, width)
