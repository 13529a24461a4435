"""The root directory of the feature caches: size limit, leases and least-recently-used eviction.

A process that uses a cache holds a lock on a lease file in its directory. The operating system releases the lock
when the process ends, so a killed run leaves no cache pinned. This module does not import torch.
"""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock
from platformdirs.unix import Unix

from .errors import InputError

MAX_GB_VARIABLE = 'MMPARTGCD_CACHE_MAX_GB'
DEFAULT_MAX_GB = 30.0
_MAX_FREE_SPACE_FRACTION = 0.9
_LOCK_TIMEOUT_SECONDS = 120
_ACCESS_MARKER = 'last_used'
# The root may be a directory of the user's, so nothing that does not match these patterns is counted or deleted.
_DIRECTORY_PATTERN = re.compile(r'[0-9a-f]{24}')
_LEASE_PATTERN = re.compile(r'[0-9a-f]{32}-(\d+)\.lease')
_FILE_PATTERN = re.compile(rf'view\d+-\d+\.(lock|f16(\.\w+\.partial)?)|{_ACCESS_MARKER}|{_LEASE_PATTERN.pattern}')


class CacheEntry(NamedTuple):
    """The status of the cache in ``directory``. If ``is_in_use``, ``size_bytes`` includes unwritten files."""

    directory: Path
    size_bytes: int
    last_used: float
    is_in_use: bool


class CacheStore:
    """A directory of feature caches with a limit on their total size.

    Args:
        root: The parent directory of the caches. Defaults to ``mmpartgcd/banks`` in ``$XDG_CACHE_HOME`` or
            ``~/.cache``, on every platform.
        max_gb: The limit on the total size, in GB. By default ``$MMPARTGCD_CACHE_MAX_GB``, or 30.
    """

    def __init__(self, root: str | Path | None = None, max_gb: float | None = None) -> None:
        self.root = Path(root).expanduser() if root else Unix('mmpartgcd').user_cache_path / 'banks'
        limit = (os.environ.get(MAX_GB_VARIABLE) or DEFAULT_MAX_GB) if max_gb is None else max_gb
        try:
            self.max_bytes = float(limit) * 1e9
        except ValueError:
            self.max_bytes = -1
        if not self.max_bytes >= 0:
            raise InputError(
                f'The cache size limit (max_gb or {MAX_GB_VARIABLE}) must be a number >= 0, got {limit!r}.'
            )

    def list_entries(self) -> list[CacheEntry]:
        """Return all caches, least recently used first."""
        entries: list[CacheEntry] = []
        for directory in self.root.glob('*/'):
            if _DIRECTORY_PATTERN.fullmatch(directory.name) and not directory.is_symlink():
                with contextlib.suppress(FileNotFoundError, PermissionError):  # just evicted, or another user's
                    entries += filter(None, [_read_entry(directory)])
        return sorted(entries, key=lambda entry: entry.last_used)

    def acquire_lease(self, directory: Path, size_bytes: int, missing_bytes: int, required: bool) -> BaseFileLock:
        """Evict caches until ``directory`` fits, and return a lock that protects it from eviction.

        Raises ``InputError``, without evicting anything, if the cache cannot fit.

        Args:
            size_bytes: The size of the complete cache.
            missing_bytes: The part of ``size_bytes`` that is still to be written.
            required: Whether the cache may exceed the size limit. If not, caches that do are neither counted nor
                evicted.
        """
        with self._lock_root():
            others = [entry for entry in self.list_entries() if entry.directory != directory]
            if not required:
                others = [entry for entry in others if entry.size_bytes <= self.max_bytes]
            evictable = [entry for entry in others if not entry.is_in_use]
            excess_bytes = _sum_sizes(others) + size_bytes - self.max_bytes
            free_bytes = shutil.disk_usage(self.root).free
            shortfall_bytes = missing_bytes / _MAX_FREE_SPACE_FRACTION - free_bytes
            if shortfall_bytes > _sum_sizes(evictable):
                raise InputError(
                    f'{missing_bytes / 1e9:.2f} GB remain to be written, but {self.root} has only '
                    f'{free_bytes / 1e9:.2f} GB free and {_sum_sizes(evictable) / 1e9:.2f} GB of evictable caches; '
                    f'expected at least {missing_bytes / _MAX_FREE_SPACE_FRACTION / 1e9:.2f} GB in total, because a '
                    f'cache may use at most {_MAX_FREE_SPACE_FRACTION:.0%} of the free space'
                )
            if missing_bytes and not required and excess_bytes > _sum_sizes(evictable):
                raise InputError(
                    f'the caches would exceed the limit of {self.max_bytes / 1e9:g} GB (max_gb or {MAX_GB_VARIABLE}) '
                    f'by {(excess_bytes - _sum_sizes(evictable)) / 1e9:.2f} GB after eviction'
                )
            _evict_entries(evictable, max(excess_bytes, shortfall_bytes))

            directory.mkdir(exist_ok=True)
            (directory / _ACCESS_MARKER).touch()
            for path in directory.glob('*.lease'):
                if not _is_locked(path):
                    path.unlink(missing_ok=True)
            lease = FileLock(directory / f'{uuid.uuid4().hex}-{size_bytes}.lease', timeout=0, thread_local=False)
            lease.acquire()
            return lease

    def evict_to_size(self, max_bytes: float) -> list[CacheEntry]:
        """Delete least recently used caches that are not in use until ``max_bytes`` remain. Return those deleted."""
        if not self.root.is_dir():
            return []
        with self._lock_root():
            entries = self.list_entries()
            excess_bytes = _sum_sizes(entries) - max_bytes if max_bytes else float('inf')
            return _evict_entries([entry for entry in entries if not entry.is_in_use], excess_bytes)

    def remove_if_unused(self, directory: Path, kept_paths: Collection[Path] = ()) -> None:
        """Delete the cache in ``directory``, except for ``kept_paths``, unless a process holds a lease on it."""
        with self._lock_root():
            if (entry := _read_entry(directory)) and not entry.is_in_use:
                _evict_entries([entry], float('inf'), kept_paths)

    def _lock_root(self) -> BaseFileLock:
        """Return the lock that serializes eviction with the creation of leases."""
        self.root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / '.eviction.lock', _LOCK_TIMEOUT_SECONDS)


def _sum_sizes(entries: list[CacheEntry]) -> int:
    return sum(entry.size_bytes for entry in entries)


def _list_cache_files(directory: Path) -> list[Path]:
    return [path for path in directory.iterdir() if _FILE_PATTERN.fullmatch(path.name)]


def _read_entry(directory: Path) -> CacheEntry | None:
    """Return the entry of ``directory``, or ``None`` if it contains no cache files."""
    paths = _list_cache_files(directory)
    size_bytes, last_used, leased_sizes = 0, 0.0, []
    for path in paths:
        if match := _LEASE_PATTERN.fullmatch(path.name):
            if _is_locked(path):
                leased_sizes.append(int(match[1]))
        elif path.suffix != '.lock':
            with contextlib.suppress(FileNotFoundError):  # a partial file that was just renamed
                status = path.stat()
                size_bytes, last_used = size_bytes + status.st_size, max(last_used, status.st_mtime)
    return CacheEntry(directory, max([size_bytes, *leased_sizes]), last_used, bool(leased_sizes)) if paths else None


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except OSError:  # a timeout, or a lease whose state cannot be determined
        return True


def _evict_entries(
    entries: list[CacheEntry], target_bytes: float, kept_paths: Collection[Path] = ()
) -> list[CacheEntry]:
    """Delete ``entries``, except ``kept_paths``, in order until ``target_bytes`` are freed, and return them."""
    evicted: list[CacheEntry] = []
    for entry in entries:
        if _sum_sizes(evicted) >= target_bytes:
            break
        with contextlib.suppress(PermissionError):  # another user's cache in a shared root
            for path in set(_list_cache_files(entry.directory)).difference(kept_paths):
                path.unlink(missing_ok=True)
            evicted.append(entry)
            if not any(entry.directory.iterdir()):
                entry.directory.rmdir()
    return evicted
