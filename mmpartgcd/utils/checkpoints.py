"""Reading checkpoints without executing code from them."""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import numpy as np
import torch
from mmengine.logging import HistoryBuffer
from numpy._core import multiarray

from .errors import InputError

#: The convention of torch and OpenMMLab for published weights: name-<first digits of the SHA-256>.pth.
_CONTENT_HASH_PATTERN = re.compile(r'-[0-9a-f]{8,}\.')


def _get_history_statistic(owner: Any, name: str) -> Callable:
    """Return the method ``name`` of ``owner``, which must be a statistic of ``HistoryBuffer``.

    This replaces the ``getattr`` that MMEngine's checkpoints pickle, which would allow code execution.
    """
    if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
        raise pickle.UnpicklingError(f'getattr({owner!r}, {name!r}) is not allowed')
    return getattr(HistoryBuffer, name)


#: The globals in MMEngine's checkpoints. NumPy 1.x pickles its functions under ``numpy.core``.
_MMENGINE_GLOBALS: list[Any] = [
    HistoryBuffer,
    (_get_history_statistic, 'builtins.getattr'),
    np.ndarray,
    np.dtype,
    *(type(np.dtype(name)) for name in ('bool', 'uint8', 'int32', 'int64', 'float16', 'float32', 'float64', 'str')),
    *(
        (getattr(multiarray, name), f'numpy.{package}.multiarray.{name}')
        for name in ('_reconstruct', 'scalar')
        for package in ('core', '_core')
    ),
]


def allow_mmengine_globals() -> AbstractContextManager:
    """Return a context in which ``torch.load(weights_only=True)`` accepts MMEngine's log history and NumPy values."""
    # On exit, torch removes all the given entries, including those that the application had allowed itself.
    allowed = torch.serialization.get_safe_globals()
    entries = [entry for entry in _MMENGINE_GLOBALS if entry not in allowed]
    if getattr in allowed:
        entries.remove((_get_history_statistic, 'builtins.getattr'))
    return torch.serialization.safe_globals(entries)


def load_checkpoint(source: str | Path, map_location: Any = 'cpu') -> dict:
    """Read the checkpoint or state dict at the path or HTTP URL ``source``, without executing pickled code."""
    is_url = str(source).startswith(('http://', 'https://'))
    path = _download_checkpoint(str(source)) if is_url else Path(source).expanduser()
    if not path.is_file():
        raise InputError(f'There is no checkpoint at {path}.')
    try:
        with allow_mmengine_globals():
            checkpoint = torch.load(path, map_location=map_location, weights_only=True)
    except Exception as error:
        raise InputError(
            f'{path} is damaged, is not a checkpoint, or contains pickled Python objects, which are never loaded '
            f'({type(error).__name__}). Use an earlier checkpoint, or save only its state_dict.'
        ) from error
    if not isinstance(checkpoint, dict):
        raise InputError(f'{path} contains a {type(checkpoint).__name__}, expected a checkpoint or a state_dict.')
    drop_embedded_config(checkpoint)
    return checkpoint


def _download_checkpoint(url: str) -> Path:
    """Return the copy of ``url`` in torch's hub cache, downloading it if it is missing."""
    filename = Path(urlparse(url).path).name
    if not _CONTENT_HASH_PATTERN.search(filename):  # a name such as epoch_200.pth does not identify the contents
        filename = f'{hashlib.sha256(url.encode()).hexdigest()[:16]}-{filename}'
    path = Path(torch.hub.get_dir(), 'checkpoints', filename)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path))
        except OSError as error:
            raise InputError(f'Cannot download {url}: {error}. Download it manually and pass its path.') from error
    return path


def drop_embedded_config(checkpoint: dict) -> None:
    """Remove ``checkpoint['meta']['config']``, which ``Runner.resume`` would execute as Python."""
    checkpoint.get('meta', {}).pop('config', None)


def sanitize_checkpoint(checkpoint: dict) -> None:
    """Clear the log history and convert the NumPy scalars of ``checkpoint``, so that ``torch.load`` accepts it."""
    checkpoint['message_hub']['log_scalars'] = {}
    checkpoint.update({key: _convert_to_builtin(value) for key, value in checkpoint.items() if key != 'state_dict'})


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _convert_to_builtin(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_to_builtin(item) for item in value]
    if isinstance(value, tuple):
        return tuple(_convert_to_builtin(item) for item in value)
    return value.item() if isinstance(value, np.generic) else value


def get_dataset_metainfo(checkpoint: dict) -> dict:
    """Return the metainfo of the training set of ``checkpoint``, which is empty if it stores only weights."""
    return checkpoint.get('meta', {}).get('dataset_meta') or {}
