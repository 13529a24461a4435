"""A linear classifier on batch-normalized features (Huang and Li, CVPR 2020)."""

from typing import Any

from mmpretrain.models import LinearClsHead
from torch import Tensor, nn

from ...registry import MODELS


@MODELS.register_module()
class NormedLinearHead(LinearClsHead):
    """mmpretrain's ``LinearClsHead`` with batch normalization of its input features (B, C)."""

    def __init__(self, num_classes: int, in_channels: int, **kwargs: Any) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.norm = nn.BatchNorm1d(in_channels)

    def pre_logits(self, feats: tuple[Tensor, ...]) -> Tensor:
        return self.norm(feats[-1])
