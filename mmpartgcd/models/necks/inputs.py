"""Conversion of any backbone's output to patches on a grid."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import upcast_to_float32
from ...utils.errors import InputError
from ..backbones import LastBlock


class FeatureMap:
    """Adapts a feature map (B, C, h, w) to the attributes of :class:`LastBlock` that the necks read.

    ``cls`` is the spatial mean. ``attention`` has one head, which weights each location by its squared distance from
    the mean feature of the map's border, on the assumption that the border is background.
    """

    def __init__(self, feature_map: Tensor) -> None:
        self.grid: tuple[int, int] = (feature_map.shape[2], feature_map.shape[3])
        self.patches: Tensor = upcast_to_float32(feature_map).flatten(2).mT
        self.is_outlier = torch.zeros_like(self.patches[:, :, 0], dtype=torch.bool)

    @property
    def cls(self) -> Tensor:
        return self.patches.mean(dim=1)

    @cached_property
    def patch_inputs(self) -> Tensor:
        """The patches (B, h·w, C), standardized over C."""
        return F.layer_norm(self.patches, self.patches.shape[2:], eps=1e-6)

    @cached_property
    def attention(self) -> Tensor:
        is_border = torch.ones(self.grid, dtype=torch.bool, device=self.patches.device)
        is_border[1:-1, 1:-1] = False
        patches, weights = self.patches.detach(), is_border.flatten()[:, None] / is_border.sum()
        distances = (patches - (patches * weights).sum(dim=1, keepdim=True)).square().sum(dim=2)
        return F.normalize(distances + 1e-12, p=1, dim=1)[:, None]


Patches = LastBlock | FeatureMap


def compute_saliency(source: Patches) -> Tensor:
    """Return each patch's fraction (B, N) of ``source.attention``, averaged over the heads."""
    attention = source.attention.mean(dim=1)
    return attention / attention.sum(dim=1, keepdim=True).clamp(min=1e-12)


def read_patches(inputs: tuple | Tensor, channels: int) -> Patches:
    """Return the last of the backbone outputs ``inputs`` as ``Patches``. It must have ``channels`` channels."""
    last = _convert_to_tuple(inputs)[-1]
    if not isinstance(last, LastBlock):
        return FeatureMap(read_map(inputs, channels))
    if last.channels != channels:
        raise _create_width_error(channels, [last.channels])
    return last


def read_map(inputs: tuple | Tensor, channels: int) -> Tensor:
    """Return the last of the backbone outputs ``inputs`` as a feature map (B, ``channels``, h, w)."""
    return select_stage_feature_maps(_convert_to_tuple(inputs)[-1:], channels)[0]


def select_stage_feature_maps(inputs: tuple | Tensor, channels: int) -> list[Tensor]:
    """Return the last stages of ``inputs`` whose channel counts sum to ``channels``.

    They are returned as feature maps (B, C, h, w), in reverse order.
    """
    outputs = _convert_to_tuple(inputs)[::-1]
    widths: dict[bool, list[int]] = {}
    for is_channels_last in (False, True):  # timm's Swin returns (B, h, w, C)
        stages: list[Tensor] = []
        for output in outputs:
            stages.append(_convert_to_map(output, is_channels_last))
            widths.setdefault(is_channels_last, []).append(sum(stage.shape[1] for stage in stages))
            if widths[is_channels_last][-1] == channels:
                return stages
    raise _create_width_error(channels, widths[widths[True][0] >= 2 * max(stages[0].shape[2:])])


def _convert_to_tuple(inputs: tuple | Tensor) -> tuple:
    return (inputs,) if isinstance(inputs, Tensor) else inputs


def _convert_to_map(output: Tensor | LastBlock, is_channels_last: bool) -> Tensor:
    if isinstance(output, LastBlock):
        return output.patches.mT.unflatten(2, output.grid)
    if not isinstance(output, Tensor) or output.ndim != 4:
        raise InputError(
            f'A part neck requires a feature map (B, C, h, w), got {getattr(output, "shape", type(output).__name__)}: '
            'model.backbone output is pooled, or is tokens of an unknown grid. '
            'Set out_type="featmap" on a VisionTransformer, gap_before_final_norm=False on a ConvNeXt, or '
            'features_only=True on a TIMMBackbone.'
        )
    return output.permute(0, 3, 1, 2) if is_channels_last else output


def _create_width_error(channels: int, widths: list[int]) -> InputError:
    choices = ' or '.join(map(str, widths))
    return InputError(f"model.neck.in_channels={channels} does not match the backbone's output. Set it to {choices}.")
