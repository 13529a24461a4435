"""The location of the shipped configs, and atomic file writes."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
#: The parent of ``configs/`` and ``model-index.yml``: a directory of the wheel, or the root of a checkout.
PACKAGE_DATA_DIRECTORY = (
    _PACKAGE_DIRECTORY / '.mim' if (_PACKAGE_DIRECTORY / '.mim').is_dir() else _PACKAGE_DIRECTORY.parent
)


@contextmanager
def write_atomically(path: str | Path) -> Iterator[BinaryIO]:
    """Open a temporary file, and rename it to ``path`` when the context exits without an error."""
    path = Path(path)
    temporary_path = path.with_name(f'{path.name}.{uuid.uuid4().hex}.partial')
    try:
        with temporary_path.open('wb') as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise InputError(f'Cannot write {path}: {error}. Free disk space or choose another directory.') from error
    finally:
        temporary_path.unlink(missing_ok=True)


def remove_partial_files(*directories: str | Path) -> None:
    """Delete the temporary files of killed writers. No other process may be writing to ``directories``."""
    for directory in directories:
        for temporary_path in Path(directory).glob(f'*.{"?" * 32}.partial'):
            temporary_path.unlink()
