"""The feature cache on disk.

A cache is a directory named by the digest of everything that determines its contents. It holds one raw float16
array per chunk. A file is renamed into place when it is complete and never changes, so any number of runs and
ranks can fill and read one cache with only a lock per file.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from filelock import BaseFileLock, FileLock, Timeout
from mmengine.logging import print_log
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..datasets import CropBox, DiscoveryDataset, SeededIndex
from ..models import CategoryDiscoverer
from ..utils.cache_store import CacheStore
from ..utils.errors import InputError
from ..utils.files import write_atomically
from .view_cache import Chunk, ViewCache, iter_encoded_chunks, validate_finite

_FORMAT_VERSION = 2
_WRITER_TIMEOUT_SECONDS = 1800


class FeatureCache(ViewCache):
    """A cache in memory-mapped files, which runs and ranks share.

    Args:
        store: The ``CacheStore`` that contains the cache, or the path of its root directory.
    """

    def __init__(
        self, store: CacheStore | str | Path, model: CategoryDiscoverer, dataset: DiscoveryDataset, num_views: int
    ) -> None:
        self._image_paths = [dataset.get_data_info(index).get('img_path') for index in range(len(dataset))]
        self._image_mtimes = [_get_mtime_ns(path) for path in self._image_paths]
        super().__init__(model, dataset, num_views)
        self.store = store if isinstance(store, CacheStore) else CacheStore(store)
        self.directory = self.store.root / compute_cache_digest(model, dataset)
        self._is_pinned = torch.device(model.data_preprocessor.device).type == 'cuda'
        self._mapped_chunks: dict[Chunk, Tensor] = {}
        self._validated_chunks: set[Chunk] = set()
        self._existing_paths: list[Path] = []
        self._lease: BaseFileLock | None = None

    def get_path(self, chunk: Chunk) -> Path:
        return self.directory / f'view{chunk.view}-{chunk.indices.start // self.chunk_size:05d}.f16'

    def _is_complete(self, chunk: Chunk) -> bool:
        path = self.get_path(chunk)
        return path.exists() and path.stat().st_size == len(chunk.indices) * self.entry_bytes

    def _find_missing_chunks(self) -> list[Chunk]:
        return [chunk for chunk in self.chunks if not self._is_complete(chunk)]

    def reserve_directory(self, required: bool = True) -> None:
        """Lease the cache's directory, evicting other caches as necessary, and log the cache's size.

        Raises ``InputError`` or ``OSError`` if files are missing and cannot be written.

        Args:
            required: Whether the cache may exceed the store's size limit.
        """
        missing_bytes = sum(len(chunk.indices) for chunk in self._find_missing_chunks()) * self.entry_bytes
        try:
            self._existing_paths = list(self.directory.glob('*.f16'))
            self._lease = self.store.acquire_lease(self.directory, self.size_bytes, missing_bytes, required)
        except OSError:
            if missing_bytes:  # a complete cache is usable in a read-only directory
                raise
        print_log(
            f'The feature cache {self.directory} takes {self.size_bytes / 1e9:.2f} GB for {self.num_views} view(s) of '
            f'{self.num_images} images, of which {missing_bytes / 1e9:.2f} GB are missing.',
            'current',
        )

    def discard_files(self) -> None:
        """Release the lease, and delete the files written since it was acquired, unless another process holds one."""
        self._mapped_chunks.clear()
        if self._lease is not None:
            with contextlib.suppress(OSError):
                self._lease.release()
                self.store.remove_if_unused(self.directory, self._existing_paths)

    def encode_missing_views(self, model: CategoryDiscoverer, loader: DataLoader) -> None:
        """Encode the missing or truncated chunks of ``loader.dataset`` with ``model``, and write their files.

        For a chunk that another process has locked, wait until that process has written it.
        """
        missing = self._find_missing_chunks()
        with tqdm(desc='Filling the feature cache', total=len(missing), unit='file', disable=not missing) as progress:
            while missing:
                locks: dict[Chunk, contextlib.ExitStack] = {}
                try:
                    for chunk, rows in iter_encoded_chunks(model, loader, self._iter_locked_chunks(missing, locks)):
                        self._write_chunk(chunk, rows)
                        locks.pop(chunk).close()
                        progress.update()
                finally:
                    for lock in locks.values():
                        lock.close()
                if missing := self._find_missing_chunks():
                    with self._create_lock(
                        missing[-1], _WRITER_TIMEOUT_SECONDS
                    ):  # blocks until its writer finishes or dies
                        missing = self._find_missing_chunks()
                progress.update(progress.total - len(missing) - progress.n)
        self._map_chunks()

    def _create_lock(self, chunk: Chunk, timeout: float) -> FileLock:
        return FileLock(self.get_path(chunk).with_suffix('.lock'), timeout)

    def _iter_locked_chunks(self, chunks: list[Chunk], locks: dict[Chunk, contextlib.ExitStack]) -> Iterator[Chunk]:
        """Yield the incomplete ``chunks`` whose lock is free, after adding the acquired lock to ``locks``."""
        for chunk in chunks:
            with contextlib.suppress(Timeout), contextlib.ExitStack() as lock:
                lock.enter_context(self._create_lock(chunk, timeout=0))
                if not self._is_complete(chunk):
                    locks[chunk] = lock.pop_all()
            if chunk in locks:
                yield chunk

    def _write_chunk(self, chunk: Chunk, rows: Tensor) -> None:
        validate_finite(rows)
        for index in chunk.indices:
            if _get_mtime_ns(self._image_paths[index]) != self._image_mtimes[index]:  # the digest is now stale
                raise InputError(
                    f'{self._image_paths[index]} changed while the feature cache was filled. Run the command again.'
                )
        path = self.get_path(chunk)
        for partial_file in self.directory.glob(f'{path.name}.*.partial'):
            partial_file.unlink()
        with write_atomically(path) as file:
            file.write(rows.cpu().numpy().data)

    def read_entries(self, entries: Tensor) -> Tensor:
        chunks_per_view = len(self.chunks) // self.num_views
        selected = []
        for entry in entries.tolist():
            view, index = divmod(entry, self.num_images)
            chunk = self.chunks[view * chunks_per_view + index // self.chunk_size]
            selected.append(self._get_rows(chunk)[index - chunk.indices.start])
        batch = torch.empty(len(selected), *self.entry_shape, dtype=torch.float16, pin_memory=self._is_pinned)
        return torch.stack(selected, out=batch)

    def _map_chunks(self) -> None:
        """Memory-map every chunk file, after which deleting ``self.directory`` does not affect this process."""
        for chunk in self.chunks:
            element_count = len(chunk.indices) * self.entry_bytes // 2
            try:
                elements = torch.from_file(str(self.get_path(chunk)), False, element_count, dtype=torch.float16)
            except RuntimeError as error:
                raise OSError(str(error)) from error
            self._mapped_chunks[chunk] = elements.view(-1, *self.entry_shape)

    def _get_rows(self, chunk: Chunk) -> Tensor:
        if chunk not in self._validated_chunks:
            path = self.get_path(chunk)
            if path.exists() and not self._is_complete(chunk):  # reading its mapping would raise SIGBUS
                raise InputError(f'The cache file {path} was truncated during the run. Use --resume.')
            self._validated_chunks.add(chunk)
        return self._mapped_chunks[chunk]


def _get_mtime_ns(path: str | None) -> int:
    return os.stat(path).st_mtime_ns if path else 0


def compute_cache_digest(model: CategoryDiscoverer, dataset: DiscoveryDataset) -> str:
    """Hash the images and pipeline of ``dataset``, and the frozen trunk of ``model`` with its precision.

    The image bytes, and any boxes that they are cropped to, are hashed in dataset order. Labels are not included.
    """

    crops_to_box = any(isinstance(transform, CropBox) for transform in dataset.pipeline.transforms)

    def hash_image(index: int) -> bytes:
        info = dataset.get_data_info(index)
        content = info['img'].tobytes() if 'img' in info else Path(info['img_path']).read_bytes()
        box = np.asarray(info['bbox']).tobytes() if 'bbox' in info and crops_to_box else b''
        return hashlib.sha256(content + box).digest()

    settings = (_FORMAT_VERSION, dataset.pipeline_cfg, model.backbone.compute_trunk_digest())
    digest = hashlib.sha256(repr(settings).encode())
    with ThreadPoolExecutor(8) as pool:
        digest.update(b''.join(pool.map(hash_image, range(len(dataset)))))
    # The pipeline's output for a few images also detects changes to its code and to the normalization.
    for index in range(min(8, len(dataset))):
        view = dataset.load_first_view(SeededIndex(index, index))
        digest.update(model.data_preprocessor({'inputs': view[None]})['inputs'].cpu().numpy().tobytes())
    return digest.hexdigest()[:24]
