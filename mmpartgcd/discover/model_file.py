"""Reading ``model.pth`` without importing the models."""

from pathlib import Path

import torch

from ..utils.errors import InputError
from ..utils.migrations import migrate_config, migrate_default_pooling
from .records import FORMAT_VERSION


def read_model_file(path: Path) -> dict:
    """Memory-map the model file at ``path``, and add ``model_config`` and ``view_count`` for formats 1 and 2."""
    try:
        saved = torch.load(path, map_location='cpu', weights_only=True, mmap=True)
    except Exception as error:  # the zip reader and the unpickler raise many types
        raise InputError(f'Cannot read {path} ({type(error).__name__}). Restore it from a backup.') from error
    version = saved.get('discovery_format') if isinstance(saved, dict) else None
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f'{path} has discovery_format={version}, expected 1 to {FORMAT_VERSION}. Upgrade mmpartgcd.')
    if version in (1, 2):
        excluded_keys = ('type', 'num_classes', 'assigner')
        saved['model_config'] = {key: value for key, value in saved['model_cfg'].items() if key not in excluded_keys}
        saved['view_count'] = saved['pipeline'][1].get('count', 2)
    model_config = migrate_config(saved['model_config'])
    migrate_default_pooling(model_config, lambda: saved)
    return saved | {'model_config': model_config}
