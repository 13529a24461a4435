"""The necks whose feature is the class token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ..backbones import LastBlock
from .part_query import PartQueryNeck


@MODELS.register_module()
class ClassTokenNeck(nn.Module):
    """Return the image feature of a ``SplitViT`` as a 1-tuple of (B, C): its class token or pooled output."""

    is_step_static = True

    def forward(self, inputs: tuple[LastBlock]) -> tuple[Tensor]:
        return (inputs[-1].cls,)


@MODELS.register_module()
class ClassTokenWithPartsNeck(PartQueryNeck):
    """A :class:`PartQueryNeck` with ``ClassTokenPooling``, whose ``features`` are the class token (B, C).

    If the backbone provides ``description`` (B, D), both are L2-normalized and concatenated to (B, C + D).

    Args:
        in_channels: The backbone's width C.
        num_parts: The number of parts T.
    """

    def __init__(self, in_channels: int, num_parts: int = 4) -> None:
        super().__init__(in_channels, num_parts, pooling=dict(type='mmpartgcd.ClassTokenPooling'))

    def compute_outputs(self, inputs: tuple[LastBlock]) -> dict[str, Tensor]:
        features = inputs[-1].cls
        if (aux_features := inputs[-1].aux_outputs.get('description')) is not None:
            features = torch.cat([F.normalize(features, dim=1), F.normalize(aux_features, dim=1)], dim=1)
        return super().compute_outputs(inputs) | {'features': features}
