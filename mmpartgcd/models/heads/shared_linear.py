"""A linear classifier without bias that all parts share, as in PDiscoNet."""

from typing import Any

from mmpretrain.models import LinearClsHead

from ...registry import MODELS
from ...utils.errors import InputError


@MODELS.register_module()
class SharedLinearHead(LinearClsHead):
    """mmpretrain's ``LinearClsHead`` without a bias, so that the logits of the mean part are the mean part logits."""

    def __init__(self, num_classes: int, in_channels: int, init_cfg: dict | None = None, **kwargs: Any) -> None:
        if num_classes is None:
            raise InputError(
                'model.head.num_classes is None and no dataset provides it. Set model.head.num_classes to an integer.'
            )
        super().__init__(num_classes, in_channels, init_cfg=init_cfg, **kwargs)
        self.fc.register_parameter('bias', None)
