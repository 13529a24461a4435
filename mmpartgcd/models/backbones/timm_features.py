"""A timm model with selected trainable parameters."""

import copy
import fnmatch
import math
from collections.abc import Sequence
from typing import Any

import torch
from mmcv.cnn import fuse_conv_bn
from mmpretrain.models import TIMMBackbone
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ...registry import MODELS
from ...utils.errors import InputError
from ...utils.tensor_version import get_tensor_version
from ..normalization import read_timm_normalization
from .weights import wrap_model_creation_errors


@MODELS.register_module()
class PartlyFrozenTIMM(TIMMBackbone):
    """mmpretrain's ``TIMMBackbone`` with selected trainable parameters. It returns a tuple of feature maps.

    A transformer's tokens are reshaped to a map (B, C, h, w) of its patches.

    Under autocast, a ResNet is evaluated by a half-precision copy with its BatchNorms fused into the convolutions.
    The copy is rebuilt when a weight changes. A change through ``.data`` requires another call of ``eval``.

    Args:
        model_name: The name of a timm model.
        trainable_patterns: Shell-style patterns of the trainable parameters' names, such as ``'layer4.*'``.
        update_frozen_norm_stats: Whether frozen BatchNorms use and track batch statistics in training.
        kwargs: Passed to ``TIMMBackbone``, and from there to ``timm.create_model``.
    """

    def __init__(
        self,
        model_name: str,
        trainable_patterns: Sequence[str] = ('*',),
        update_frozen_norm_stats: bool = False,
        **kwargs: Any,
    ) -> None:
        with wrap_model_creation_errors(type(self), model_name, kwargs, 'model.backbone.pretrained_cfg_overlay.file'):
            super().__init__(model_name, **kwargs)
        self.update_frozen_norm_stats = update_frozen_norm_stats
        self.input_mean, self.input_std = read_timm_normalization(self.timm_model)
        self._can_fuse = any(isinstance(module, BasicBlock | Bottleneck) for module in self.modules())
        self._fused_copies: dict[tuple, nn.Module] = {}
        parameters = dict(self.timm_model.requires_grad_(False).named_parameters())
        for pattern in trainable_patterns:
            if not (names := fnmatch.filter(parameters, pattern)):
                raise InputError(
                    f'{model_name} has no parameter that matches {pattern!r}. Check model.backbone.trainable_patterns.'
                )
            for name in names:
                parameters[name].requires_grad_(True)

    def train(self, mode: bool = True) -> PartlyFrozenTIMM:
        super().train(mode)
        self._fused_copies = {}
        for module in self.modules():
            if isinstance(module, _BatchNorm) and not any(weight.requires_grad for weight in module.parameters()):
                module.train(mode and self.update_frozen_norm_stats)
        return self

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        device = x.device.type
        if self.training or torch.is_grad_enabled() or not (self._can_fuse and torch.is_autocast_enabled(device)):
            return reshape_token_outputs(self, (x,), super().forward(x))
        dtype, tensors = torch.get_autocast_dtype(device), (*self.parameters(), *self.buffers())
        cache_key = (dtype, *map(get_tensor_version, tensors))
        if cache_key not in self._fused_copies:
            self._fused_copies = {}
            fused = copy.deepcopy(self).requires_grad_(False)
            fused._can_fuse = False
            self._fused_copies[cache_key] = fuse_conv_bn(fused).to(dtype, memory_format=torch.channels_last)
        return self._fused_copies[cache_key](x)


def reshape_token_outputs(backbone: Any, inputs: tuple[Tensor], outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Reshape the token sequences (B, N, C) in the ``outputs`` of ``backbone`` to feature maps (B, C, h, w).

    The grid is computed from the image size of ``inputs``, since the token count is ambiguous: 105 is both 8·13 + 1
    and 10·10 + 5. The signature is that of a forward hook on a ``TIMMBackbone``.
    """
    return tuple(
        _reshape_tokens(backbone.timm_model, output, inputs[0].shape[-2:]) if output.ndim == 3 else output
        for output in outputs
    )


def _reshape_tokens(timm_model: Any, tokens: Tensor, image_size: torch.Size) -> Tensor:
    patch_embed = getattr(timm_model, 'patch_embed', None)
    if patch_embed is not None and hasattr(patch_embed, 'dynamic_feat_size'):
        grid = patch_embed.dynamic_feat_size(image_size)
        if math.prod(grid) <= tokens.shape[1]:  # otherwise later stages have merged patches
            return tokens[:, -math.prod(grid) :].mT.unflatten(2, grid)
    side = math.isqrt(tokens.shape[1])
    if image_size[0] != image_size[1] or tokens.shape[1] - side**2 > getattr(timm_model, 'num_prefix_tokens', 2):
        raise InputError(
            f"Cannot determine the grid of {type(timm_model).__name__}'s {tokens.shape[1]} tokens for images of size "
            f'{tuple(image_size)}. Set model.backbone.features_only=True.'
        )
    return tokens[:, -(side**2) :].mT.unflatten(2, (side, side))
