"""The two kinds of model input: normalized pixels, or rows of a feature cache."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class CachedTokens:
    """A batch of views that the frozen trunk has already encoded.

    Args:
        rows: The output (batch, rows, channels) of ``encode_for_cache``, which only the backbone interprets.
        image_size: The height and width of each view, in pixels. By default, the backbone's ``img_size``.
    """

    rows: Tensor
    image_size: tuple[int, int] | None = None

    @property
    def device(self) -> torch.device:
        return self.rows.device

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int | slice) -> CachedTokens:
        return CachedTokens(self.rows[index], self.image_size)


#: A tensor is always normalized pixels (B, 3, H, W).
type ModelInputs = Tensor | CachedTokens


class ViewLayout(Protocol):
    """The addressing of views that the model's data preprocessor reads by integer entries."""

    @property
    def cache_index(self) -> int:
        """The index that the data preprocessor's ``register_cache`` returned."""

    @property
    def device(self) -> torch.device:
        """The device that holds the views."""

    def select_entries(self, indices: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Return the entries (views, B) of the samples at ``indices`` (B,) with the augmentation ``seeds`` (B,)."""


@dataclass(frozen=True)
class CacheLayout:
    """The addressing of a feature cache, in which view ``v`` of image ``i`` is entry ``v * num_images + i``.

    Args:
        cache_index: The cache's index among those registered with the model's data preprocessor.
        num_images: The number of images in the dataset.
        num_views: The number of cached views per image.
        views_per_sample: The number of views in one sample of the dataset's pipeline.
        device: The device that holds the cache.
    """

    cache_index: int
    num_images: int
    num_views: int
    views_per_sample: int
    device: torch.device

    def select_entries(self, indices: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Return the entries (views_per_sample, B) of distinct views of the images at ``indices`` (B,).

        Each of the uniformly distributed ``seeds`` (B,) is read as a mixed-radix number, whose digits drive a
        partial Fisher-Yates shuffle of the views.
        """
        samples = np.arange(len(indices))
        views = np.tile(np.arange(self.num_views), (len(indices), 1))
        for slot in range(self.views_per_sample):
            seeds, offsets = np.divmod(seeds, self.num_views - slot)
            views[samples, slot], views[samples, slot + offsets] = views[samples, slot + offsets], views[samples, slot]
        return views[:, : self.views_per_sample].T * self.num_images + indices
