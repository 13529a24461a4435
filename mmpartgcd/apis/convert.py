"""Conversion of checkpoints from the authors' SimGCD, SPTNet, CMS and PDiscoNet code."""

import copy
import re
from pathlib import Path

import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmpretrain import get_model
from torch import Tensor

from ..engine.hooks.checkpoint import validate_state_dict
from ..models.backbones import SpatialPrompt
from ..utils.checkpoints import load_checkpoint
from ..utils.errors import InputError
from ..utils.files import write_atomically
from ..utils.migrations import CHECKPOINT_FORMAT, migrate_checkpoint

#: Patterns of the authors' key prefixes, and their replacements. Alternatives are in the order SimGCD, SPTNet, CMS.
_KEY_PREFIXES = {
    r'(0|1\.0|backbone)\.(?=cls_token|pos_embed|patch_embed|blocks|norm)': 'backbone.vit.',
    r'(1|1\.1|img_projection_head)\.mlp\.': 'head.mlp.',
    r'(1|1\.1)\.last_layer\.weight_v': 'head.prototypes.weight',
    r'img_projection_head\.last_layer\.weight_v': 'head.expand.weight',
    r'(0|0\.1)\.patch$': 'prompt.ring',
    r'(?=conv1\.|bn1\.|layer\d\.)': 'backbone.timm_model.',
    r'fc_landmarks\.weight': 'neck.prototypes',
    r'modulation': 'neck.modulation',
    r'fc_class_landmarks\.': 'head.fc.',
}
#: Conversions of tensor layouts, by converted key.
_LAYOUT_CONVERSIONS = {
    'prompt.ring': lambda ring: ring[0],
    'neck.prototypes': lambda kernels: kernels.flatten(1),
    'neck.modulation': lambda scales: scales[0].T.contiguous(),
}
_FRAME_SIDE_KEYS = [f'0.0.pad_{side}' for side in ('up', 'left', 'right', 'down')]


def convert_checkpoint(cfg: Config, source: str | Path, out: str | Path) -> None:
    """Convert the authors' checkpoint ``source`` to weights for the model of ``cfg``, and write them to ``out``."""
    if Path(out).exists():
        raise InputError(f'The output path {out} already exists. Choose another output path.')
    saved = load_checkpoint(source)
    saved = saved.get('model', saved.get('model_state_dict', saved))
    if not isinstance(saved, dict) or not all(isinstance(value, Tensor) for value in saved.values()):
        raise InputError(
            f'{source} is not a SimGCD, SPTNet, CMS or PDiscoNet checkpoint. mmpartgcd checkpoints need no conversion.'
        )
    source_state = {name.removeprefix('module.'): value for name, value in saved.items()}

    cfg = copy.deepcopy(cfg)
    cfg.model.backbone.pretrained = False
    model = get_model(cfg)
    state = _convert_state_dict(source_state)
    if prompt := getattr(model, 'prompt', None):
        state['prompt.frame'] = _assemble_frame(prompt, source_state)
    for name, value in model.state_dict().items():
        if name.startswith('backbone.frozen_attention.'):  # APL's frozen copy of the last block
            trained_key = name.replace('frozen_attention', f'vit.blocks.{len(model.backbone.vit.blocks) - 1}')
            state[name] = state.get(trained_key, value)
    migrate_checkpoint(state, model)
    validate_state_dict(model, state)
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(out) as file:
        torch.save({'state_dict': state, 'meta': {'mmpartgcd_format': CHECKPOINT_FORMAT}}, file)


def _convert_state_dict(source_state: dict[str, Tensor]) -> dict[str, Tensor]:
    state = {}
    for source_key, value in source_state.items():
        if source_key.endswith('last_layer.weight_g'):
            if not (value == 1).all():
                raise InputError(
                    f'{source_key} must be all ones, got values in [{value.min():g}, {value.max():g}]. The cosine '
                    'classifier has no gain parameter.'
                )
        elif source_key not in _FRAME_SIDE_KEYS and not source_key.startswith('batchnorm.'):  # unused by PDiscoNet
            key = _convert_key(source_key)
            state[key] = _LAYOUT_CONVERSIONS[key](value) if key in _LAYOUT_CONVERSIONS else value
    return state


def _convert_key(source_key: str) -> str:
    for pattern, prefix in _KEY_PREFIXES.items():
        if match := re.match(pattern, source_key):
            return prefix + source_key[match.end() :]
    return source_key


def _assemble_frame(prompt: SpatialPrompt, source_state: dict[str, Tensor]) -> Tensor:
    """Combine the four frame sides in ``source_state`` into one tensor (3, H, W) shaped like ``prompt.frame``.

    The result is zero for SPTNet's CIFAR models, which have no frame.
    """
    if not set(_FRAME_SIDE_KEYS) <= set(source_state):
        return torch.zeros_like(prompt.frame)
    top, left, right, bottom = (source_state[key][0] for key in _FRAME_SIDE_KEYS)
    width, image_size = top.shape[1:]
    if int(prompt.frame_mask.sum()) != 4 * width * (image_size - width):
        raise InputError(
            f'The checkpoint has a frame of {width} pixels in images of {image_size} pixels. Set '
            f'model.prompt.frame_width={width} and model.backbone.img_size={image_size}.'
        )
    middle = torch.cat([F.pad(left, (0, image_size - 2 * width)), right], dim=2)
    return torch.cat([top, middle, bottom], dim=1)
