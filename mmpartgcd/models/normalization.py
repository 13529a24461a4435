"""The normalization of a model's input: taken from its backbone, and saved in its checkpoints."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.model import BaseModel
from torch import Tensor, nn

from ..utils.errors import InputError

#: The value of a data preprocessor's ``mean`` or ``std`` that selects the backbone's.
FROM_BACKBONE = 'backbone'
_STATISTICS = ('mean', 'std')


def read_timm_normalization(timm_model: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the per-channel mean and std, for pixels in [0, 1], that ``timm_model`` was pretrained with."""
    return tuple(timm_model.pretrained_cfg['mean']), tuple(timm_model.pretrained_cfg['std'])


def resolve_normalization(cfg: Mapping, backbone: nn.Module, max_pixel_value: float) -> dict:
    """Return the preprocessor config ``cfg`` with each ``'backbone'`` replaced by the statistic of ``backbone``.

    The statistics are scaled to pixel values in [0, ``max_pixel_value``].
    """
    resolved = dict(cfg)
    for name in _STATISTICS:
        if cfg.get(name) != FROM_BACKBONE:
            continue
        if not hasattr(backbone, f'input_{name}'):
            raise InputError(
                f'The backbone {type(backbone).__name__} has no input_{name}. Set model.data_preprocessor.{name} '
                f'to 3 values for pixels in [0, {max_pixel_value:g}].'
            )
        resolved[name] = [max_pixel_value * value for value in getattr(backbone, f'input_{name}')]
    return resolved


def register_normalization(model: BaseModel, cfg: Mapping) -> None:
    """Add the ``mean`` and ``std`` of ``model``'s data preprocessor to the state dict.

    A loaded checkpoint restores those that ``cfg``, the preprocessor's config, takes from the backbone. Explicit
    values are not overwritten.
    """
    preprocessor = model.data_preprocessor
    if not set(_STATISTICS) <= dict(preprocessor.named_buffers()).keys():
        return
    for name in _STATISTICS:
        preprocessor.register_buffer(name, preprocessor.get_buffer(name), persistent=True)
    set_source_normalization(model, *map(preprocessor.get_buffer, _STATISTICS))
    explicit_names = [name for name in _STATISTICS if cfg.get(name) != FROM_BACKBONE]
    model.register_load_state_dict_pre_hook(functools.partial(_load_normalization, explicit_names))


def _load_normalization(explicit_names: list[str], model: BaseModel, state_dict: dict, prefix: str, *_: Any) -> None:
    statistics = []
    for name in _STATISTICS:
        key, current = f'{prefix}data_preprocessor.{name}', model.data_preprocessor.get_buffer(name)
        if name in explicit_names and key in state_dict:
            state_dict[key] = current
        statistics.append(state_dict.get(key, current))
    set_source_normalization(model, *statistics)


def set_source_normalization(model: nn.Module, mean: Tensor, std: Tensor) -> None:
    """Set the source ``mean`` and ``std`` (3, 1, 1), in 0..255, of each :class:`Renormalization` in ``model``."""
    for module in model.modules():
        if isinstance(module, Renormalization):
            module.set_source(mean.flatten().div(255).tolist(), std.flatten().div(255).tolist())


class Renormalization(nn.Module):
    """Converts images (B, 3, H, W) from the model's normalization to that of a second encoder.

    It is the identity until :meth:`set_source`.

    Args:
        mean, std: The second encoder's per-channel statistics, for pixels in [0, 1].
    """

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean, self.std = mean, std
        self.is_identity = True
        self.register_buffer('scale', torch.ones(3, 1, 1), persistent=False)
        self.register_buffer('shift', torch.zeros(3, 1, 1), persistent=False)

    def set_source(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Set the ``mean`` and ``std`` with which the input is normalized, for pixels in [0, 1]."""
        source, target = torch.tensor([[mean, std], [self.mean, self.std]])[..., None, None]
        self.is_identity = torch.allclose(source, target)
        self.scale.copy_(source[1] / target[1])
        self.shift.copy_((source[0] - target[0]) / target[1])

    def forward(self, images: Tensor) -> Tensor:
        return images if self.is_identity else images * self.scale + self.shift
