"""Building a trained model without its dataset."""

import copy
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.model import BaseModel
from mmpretrain import get_model

from .. import compat
from ..engine.hooks.checkpoint import validate_state_dict
from ..utils.checkpoints import get_dataset_metainfo, load_checkpoint
from ..utils.errors import InputError
from ..utils.migrations import migrate_checkpoint, migrate_default_pooling
from .config import apply_overrides, load_config, resolve_num_classes
from .shared_model import is_shared_model, load_shared_model


def load_model(
    config: str | Path | Config | None, checkpoint: str | Path, device: Any = None, options: dict | None = None
) -> BaseModel:
    """Load ``checkpoint`` in evaluation mode, setting ``_config`` and ``_dataset_meta`` as ``get_model`` does.

    Args:
        config: The config of ``checkpoint``. A shared model has its own, so this may be ``None``, and contributes
            only its ``custom_imports``.
        checkpoint: A checkpoint, which includes the backbone, or the path or ``hf://`` URI of a shared model.
        device: The device of the model. Defaults to a GPU if one is available.
        options: Config overrides by dotted key.
    """
    if is_shared_model(checkpoint):
        if isinstance(config, str | Path):
            load_config(config)
        model = load_shared_model(checkpoint, options)
    elif config is None:
        raise InputError(f'The checkpoint {checkpoint} requires a config. Only a .safetensors model includes a config.')
    elif isinstance(config, Config):
        cfg = copy.deepcopy(config)
        apply_overrides(cfg, options or {})
        model = _load_checkpoint_model(cfg, checkpoint)
    else:
        model = _load_checkpoint_model(load_config(config, options=options), checkpoint)
    return model.to(device or compat.select_device())


def _load_checkpoint_model(cfg: Config, checkpoint: str | Path) -> BaseModel:
    saved = load_checkpoint(checkpoint)
    metainfo = get_dataset_metainfo(saved)
    if metainfo.get('classes'):
        resolve_num_classes(cfg, metainfo)
    migrate_default_pooling(cfg.model, lambda: saved)
    offline_cfg = copy.deepcopy(cfg)
    if 'pretrained' in cfg.model.get('backbone', {}):
        offline_cfg.model.backbone.pretrained = False
    model = get_model(offline_cfg)
    migrate_checkpoint(saved, model)
    validate_state_dict(model, saved)
    model.load_state_dict(saved.get('state_dict', saved))
    model._config, model._dataset_meta, model._seed = cfg, metainfo, saved.get('meta', {}).get('seed', 0)
    return model
