"""Live augmentation from images that are held in device memory."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ..datasets import CropViews, DiscoveryDataset
from ..models import CategoryDiscoverer
from ..utils.errors import InputError


@dataclass(frozen=True)
class CropLayout:
    """The addressing of all crops of a set of images. It implements :class:`ViewLayout`.

    A crop's entry is 2 · (the position of its top left pixel in the concatenated images) + (1 if it is flipped).

    Args:
        shapes: The height and width (N, 2) of each image.
        offsets: The position (N,) of each image's first pixel.
    """

    cache_index: int
    device: torch.device
    crop: CropViews
    shapes: np.ndarray
    offsets: np.ndarray

    def select_entries(self, indices: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Return the entries (views, B) of the crops that ``crop`` takes at ``indices`` (B,) with ``seeds`` (B,)."""
        rng, entries = np.random.RandomState(), []
        for index, seed in zip(indices.tolist(), seeds.tolist(), strict=True):
            rng.seed(seed % 2**32)
            corners, is_flipped = self.crop.sample_corners(self.shapes[index], rng), self.crop.sample_flips(rng)
            entries.append(2 * (self.offsets[index] + corners @ (self.shapes[index, 1], 1)) + is_flipped)
        return np.array(entries, np.int64).reshape(len(indices), self.crop.random_views).T


class DeviceImages:
    """The resized images of ``loader``'s dataset on the device of ``model``, which crops and flips them there.

    The views equal those of the dataset's pipeline, and reading them launches kernels of fixed shapes.
    """

    def __init__(self, model: CategoryDiscoverer, loader: DataLoader) -> None:
        self.crop, dataset = _get_crop_transform(loader.dataset), _ResizedImages(loader.dataset)
        device = torch.device(model.data_preprocessor.device)
        images = [
            image.permute(1, 2, 0).to(device, copy=True)  # a copy releases the worker's shared memory
            for image in DataLoader(dataset, None, num_workers=loader.num_workers)
        ]
        self.shapes = np.array([image.shape[:2] for image in images])
        self.pixels = torch.cat([image.flatten(0, 1) for image in images])
        self.widths = torch.from_numpy(self.shapes[:, 1].copy()).to(device)
        self.offsets = np.cumsum([0, *self.shapes.prod(axis=1)])
        self.ends = torch.from_numpy(self.offsets[1:]).to(device)

    def read_entries(self, entries: Tensor) -> Tensor:
        """Return the ``uint8`` crops (B, 3, size, size) at ``entries`` (B,), indexed as in :class:`CropLayout`."""
        entries = entries.to(self.pixels.device, non_blocking=True)[:, None, None]
        corners, is_flipped = entries // 2, entries % 2 == 1
        widths = self.widths[torch.searchsorted(self.ends, corners, right=True)]
        steps = torch.arange(self.crop.center_crop.size, device=entries.device)
        row_starts = corners + steps[:, None] * widths
        return self.pixels[row_starts + steps.where(~is_flipped, steps.flip(0))].permute(0, 3, 1, 2)

    def attach_to_dataset(self, model: CategoryDiscoverer, dataset: DiscoveryDataset) -> None:
        """Make ``dataset`` yield entries of these images in place of pixels, and let ``model`` read them."""
        cache_index = model.data_preprocessor.register_cache(self.read_entries)
        dataset.cache_layout = CropLayout(cache_index, self.pixels.device, self.crop, self.shapes, self.offsets[:-1])


def _get_crop_transform(dataset: Dataset) -> CropViews:
    crop, transforms = (
        (dataset.random_crop, dataset.pipeline.transforms) if isinstance(dataset, DiscoveryDataset) else (None, [])
    )
    if crop is not None and crop.resized_crop is None and len(transforms) == 3:
        return crop
    raise InputError(
        'view_bank.device_images requires a DiscoveryDataset with the pipeline LoadImage, CropViews (with random_views '
        f'and no area_range) and PackInputs, got a {type(dataset).__name__} with the transforms '
        f'{[type(transform).__name__ for transform in transforms]}. Set device_images=False.'
    )


class _ResizedImages(Dataset):
    def __init__(self, dataset: Dataset) -> None:
        assert isinstance(dataset, DiscoveryDataset)
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Tensor:
        return self.dataset.load_resized_image(index)
