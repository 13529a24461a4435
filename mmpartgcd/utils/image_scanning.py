"""Recursive listing of image files."""

import os
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .image_decoding import IMAGE_SUFFIXES

#: The file that marks an output directory of ``mmpartgcd discover``, whose thumbnails are not input images.
PROJECT_MARKER_FILE = '.mmpartgcd'


class ScanResult(NamedTuple):
    """The paths of ``images``, and ``ignored``, which maps each skipped file or directory to the reason."""

    images: list[Path]
    ignored: dict[Path, str]


def is_hidden(relative_path: str) -> bool:
    """Return whether a component of ``relative_path`` is a dotfile or a metadata directory of macOS or Synology."""
    return any(part.startswith('.') or part in ('__MACOSX', '@eaDir') for part in Path(relative_path).parts)


def is_image(relative_path: str) -> bool:
    """Return whether ``relative_path`` has one of ``IMAGE_SUFFIXES`` and is not hidden."""
    return relative_path.lower().endswith(IMAGE_SUFFIXES) and not is_hidden(relative_path)


def scan_images(*roots: Path) -> ScanResult:
    """List the images under each of ``roots`` in turn, following symbolic links. Raise if there are none.

    A single file is listed whatever its name. Among several ``roots``, as from a shell's glob, files are filtered as
    they are in a directory.
    """
    if len(roots) == 1 and roots[0].is_file():
        return ScanResult(list(roots), {})
    scans = list(map(_scan_root, roots))
    ignored = {path: reason for scan in scans for path, reason in scan.ignored.items()}
    if not (images := [path for scan in scans for path in scan.images]):
        raise InputError(
            f'{", ".join(map(str, roots))} contains no images, and {len(ignored)} other entries. Check the path.'
        )
    return ScanResult(images, ignored)


def _describe_ignored_file(path: Path) -> str:
    return 'hidden file' if is_hidden(path.name) else f'unsupported file suffix {path.suffix!r}'


def _scan_root(root: Path) -> ScanResult:
    if root.is_file():
        is_listed = is_image(root.name) or not root.suffix  # a link's target may be named by its digest
        return ScanResult([root], {}) if is_listed else ScanResult([], {root: _describe_ignored_file(root)})
    if not root.is_dir():
        raise InputError(f'There is no file or directory {root}. Check the path.')
    images: list[Path] = []
    ignored: dict[Path, str] = {}
    visited = set()

    def record_error(error: OSError) -> None:
        ignored[Path(error.filename)] = f'cannot list the directory: {error.strerror}'

    for directory, subdirectories, names in os.walk(root, onerror=record_error, followlinks=True):
        real_path = os.path.realpath(directory)
        if PROJECT_MARKER_FILE in names or real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        ignored |= {Path(directory, name): 'hidden directory' for name in subdirectories if is_hidden(name)}
        subdirectories[:] = sorted(name for name in subdirectories if not is_hidden(name))
        for name in names:
            path = Path(directory, name)
            if is_image(name):
                images.append(path)
            else:
                ignored[path] = _describe_ignored_file(path)
    return ScanResult(sorted(images), dict(sorted(ignored.items())))
