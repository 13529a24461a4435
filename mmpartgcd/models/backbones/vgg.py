"""A frozen VGG's activations, which several part methods use as dense descriptors."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import upcast_to_float32
from ...registry import MODELS
from ...utils.errors import InputError
from ..normalization import read_timm_normalization
from .weights import wrap_model_creation_errors


@MODELS.register_module()
class VGGFeatures(nn.Module):
    """Maps images to a 1-tuple of the concatenated outputs (B, C, h, w) of ``layers``, resized to the earliest one.

    Args:
        model_name: The timm name of a VGG.
        layers: Names such as ``'relu5_4'``: the fourth ReLU of the fifth block.
        scales: A factor for each layer. By default 1.
        kwargs: Passed to ``timm.create_model``.
    """

    def __init__(
        self,
        model_name: str,
        layers: Sequence[str],
        scales: Sequence[float] | None = None,
        pretrained: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        with wrap_model_creation_errors(type(self), model_name, kwargs, 'pretrained_cfg_overlay.file'):
            vgg = timm.create_model(model_name, pretrained=pretrained, **kwargs)
        self.input_mean, self.input_std = read_timm_normalization(vgg)
        stack = list(getattr(vgg, 'features', ()))
        indices = _find_relu_indices(stack)
        if not layers or set(layers) - set(indices):
            raise InputError(
                f'layers must be a subset of {list(indices)} for model_name={model_name!r}, got {list(layers)}.'
            )
        if scales is not None and len(scales) != len(layers):
            raise InputError(f'scales has {len(scales)} values, expected one for each of the {len(layers)} layers.')
        self.scales = dict(zip((indices[name] for name in layers), scales or [1.0] * len(layers), strict=True))
        self.stack = nn.Sequential(*stack[: max(self.scales) + 1]).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> VGGFeatures:
        return super().train(False)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        outputs = []
        for index, layer in enumerate(self.stack):
            images = layer(images)
            if index in self.scales:
                outputs.append(self.scales[index] * upcast_to_float32(images))
        size = outputs[0].shape[2:]
        resized = [F.interpolate(output, size, mode='bilinear', align_corners=True) for output in outputs]
        return (torch.cat(resized, dim=1),)


def _find_relu_indices(stack: list[nn.Module]) -> dict[str, int]:
    """Return the index in ``stack`` of each ReLU, by names such as ``'relu5_4'``."""
    indices, stage, relu_count = {}, 1, 0
    for index, layer in enumerate(stack):
        if isinstance(layer, nn.MaxPool2d):
            stage, relu_count = stage + 1, 0
        elif isinstance(layer, nn.ReLU):
            relu_count += 1
            indices[f'relu{stage}_{relu_count}'] = index
    return indices
