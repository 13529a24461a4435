"""The config that identifies an encoder, and the file that holds its weights."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..utils.errors import InputError
from ..utils.files import PACKAGE_DATA_DIRECTORY
from .records import MODEL_FILE


def load_encoder_config(effort: str, options: dict[str, Any] | None = None) -> dict:
    """Return the ``model`` of ``configs/discover/<effort>.py``, with ``options`` by dotted key applied."""
    import torch
    from mmengine.config import Config

    directory = PACKAGE_DATA_DIRECTORY / 'configs' / 'discover'
    if effort not in (efforts := sorted(path.stem for path in directory.glob('*.py'))):
        raise InputError(f'effort={effort!r} must be one of {", ".join(efforts)}.')
    if unknown := [key for key in options or {} if not key.startswith('model.')]:
        raise InputError(f'The config of discover has no key {unknown[0]}. Expected a key with the prefix "model.".')
    config = Config.fromfile(directory / f'{effort}.py')
    if torch.cuda.is_available() and config.model.backbone.get('merge_blocks'):
        config.model.backbone.merge_blocks = 0  # a GPU is fast enough without this approximation
    config.merge_from_dict(options or {})
    return config.to_dict()['model']


def hash_encoder_config(model_config: dict, view_count: int = 1) -> str:
    """Return the digest of ``model_config`` and ``view_count``, under which a project stores the features."""
    return hashlib.sha256(json.dumps([model_config, view_count], sort_keys=True, default=str).encode()).hexdigest()[:12]


def get_staged_model_path(directory: Path, encoder_key: str) -> Path:
    """Return the path of the encoder ``encoder_key`` until its first clustering renames it to ``model.pth``."""
    return (directory / MODEL_FILE).with_stem(f'model.{encoder_key}')


def find_model_path(directory: Path, encoder_key: str) -> Path:
    staged_path = get_staged_model_path(directory, encoder_key)
    return staged_path if staged_path.exists() else directory / MODEL_FILE
