"""Encoding of a fixed set of augmented views of each image, and its storage in device memory."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from ..datasets import DiscoveryDataset, SeededIndex
from ..models import CategoryDiscoverer
from ..structures import CacheLayout
from ..utils.errors import InputError
from ..utils.seeding import derive_seed

_IMAGES_PER_CHUNK = 128


class Chunk(NamedTuple):
    """The unit of cache writes: view number ``view`` of the images at the consecutive ``indices``."""

    view: int
    indices: range


class ViewCache:
    """Base class of the float16 caches of the backbone's ``encode_for_cache``.

    Args:
        num_views: The number of views to cache per image. Each is seeded by its view index and image index.
    """

    device = torch.device('cpu')

    def __init__(self, model: CategoryDiscoverer, dataset: DiscoveryDataset, num_views: int) -> None:
        self.num_images = len(dataset)
        self.num_views = num_views
        views = dataset.run_pipeline(SeededIndex(0, 0))['inputs']
        self.views_per_sample = len(views)
        self.image_size = (views[0].shape[1], views[0].shape[2])
        self.entry_shape = model.backbone.get_cache_entry_shape(self.image_size)
        self.entry_bytes = 2 * math.prod(self.entry_shape)
        if num_views < self.views_per_sample:
            raise InputError(
                f'The cache has num_views={num_views} per image, but a step samples {self.views_per_sample} distinct '
                'views. Increase --num-cached-views.'
            )
        self.chunk_size = _IMAGES_PER_CHUNK
        self.chunks = [
            Chunk(view, range(self.num_images)[start : start + self.chunk_size])
            for view in range(num_views)
            for start in range(0, self.num_images, self.chunk_size)
        ]

    @property
    def size_bytes(self) -> int:
        return self.num_views * self.num_images * self.entry_bytes

    def encode_missing_views(self, model: CategoryDiscoverer, loader: DataLoader) -> None:
        """Encode the views of ``loader``'s dataset that the cache does not hold."""
        raise NotImplementedError

    def read_entries(self, entries: Tensor) -> Tensor:
        """Return the tokens (batch, rows, channels) at ``entries`` (batch,), indexed as in :class:`CacheLayout`."""
        raise NotImplementedError

    def attach_to_dataset(self, model: CategoryDiscoverer, dataset: DiscoveryDataset) -> None:
        """Make ``dataset`` yield entries of this cache in place of pixels, and let ``model`` read them."""
        cache_index = model.data_preprocessor.register_cache(self.read_entries, self.image_size)
        dataset.cache_layout = CacheLayout(
            cache_index, self.num_images, self.num_views, self.views_per_sample, self.device
        )


class DeviceFeatureCache(ViewCache):
    """A cache in the memory of the model's device.

    It is not persisted, since encoding views on a GPU is as fast as reading them from disk.
    """

    table: Tensor

    def encode_missing_views(self, model: CategoryDiscoverer, loader: DataLoader) -> None:
        shape = (self.num_views, self.num_images, *self.entry_shape)
        table = torch.empty(shape, dtype=torch.float16, device=model.data_preprocessor.device)
        encoded = iter_encoded_chunks(model, loader, self.chunks)
        for (view, indices), rows in tqdm(encoded, 'Filling the feature cache', len(self.chunks), delay=5):
            table[view, indices.start : indices.stop] = rows
        self.table, self.device = table.flatten(0, 1), table.device
        validate_finite(self.table)

    def read_entries(self, entries: Tensor) -> Tensor:
        return self.table.index_select(0, entries.to(self.device, non_blocking=True))


def iter_encoded_chunks(
    model: CategoryDiscoverer, loader: DataLoader, chunks: Iterable[Chunk]
) -> Iterator[tuple[Chunk, Tensor]]:
    """Encode ``chunks`` of ``loader.dataset`` with ``model``, consuming ``chunks`` lazily.

    Each chunk is yielded with its float16 tokens (images, rows, channels) on the device of ``model``.
    """
    pixel_loader = DataLoader(
        _ChunkPixels(loader.dataset),  # type: ignore[arg-type]
        batch_size=None,
        sampler=chunks,
        num_workers=loader.num_workers,
        prefetch_factor=1 if loader.num_workers else None,
        pin_memory=loader.pin_memory,
        collate_fn=list,
    )
    for view, start, pixels in pixel_loader:
        with torch.no_grad():
            images = model.data_preprocessor({'inputs': pixels})['inputs']
            rows = model.backbone.encode_for_cache(images).half()
        yield Chunk(view, range(start, start + len(rows))), rows


def validate_finite(rows: Tensor) -> None:
    if not torch.stack([rows.amin(), rows.amax()]).isfinite().all():
        raise InputError(
            f"The trunk's output overflows float16, got values in [{rows.amin():g}, {rows.amax():g}]. Set "
            'default_hooks.view_bank.enabled=False.'
        )


class _ChunkPixels(Dataset):
    def __init__(self, dataset: DiscoveryDataset) -> None:
        self.dataset = dataset

    def __getitem__(self, chunk: Chunk) -> tuple[int, int, Tensor]:
        keys = (SeededIndex(index, derive_seed(chunk.view, index)) for index in chunk.indices)
        pixels = torch.stack([self.dataset.load_pixel_sample(key)['inputs'][0] for key in keys])
        return chunk.view, chunk.indices.start, pixels
