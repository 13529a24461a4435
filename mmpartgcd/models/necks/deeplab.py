"""Part discovery with a segmentation network that has one class per part, as in SCOPS and Choudhury et al."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...precision import upcast_to_float32
from ...registry import MODELS
from ...utils.errors import InputError
from .base import PART_SHAPES, PartNeck
from .inputs import read_map
from .parts import pool_parts, validate_num_parts
from .resizing import resize_maps


@MODELS.register_module()
class DeepLabNeck(PartNeck):
    """DeepLab-v2's head: a sum of dilated 3 x 3 convolutions, bilinear upsampling, and a softmax over parts.

    It also provides ``part_logits`` (B, K, h, w), in which any background channel is last.

    Args:
        background: Add a background channel. Without one, the parts partition the whole image.
        dilations: The dilation of each convolution.
        upsample_factor: The ratio of the maps' size to the feature map's. The backbone's stride gives the image size.
        last_channels: Use only this many of the backbone's last channels.
    """

    output_shapes = PART_SHAPES | {'part_logits': ('B', 'K', 'h', 'w')}

    def __init__(
        self,
        in_channels: int,
        num_parts: int = 4,
        background: bool = True,
        dilations: Sequence[int] = (6, 12, 18, 24),
        upsample_factor: int = 8,
        last_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.num_parts = validate_num_parts(num_parts)
        self.upsample_factor = upsample_factor
        self.last_channels = last_channels or in_channels
        if self.last_channels > in_channels:
            raise InputError(f'last_channels={last_channels} must not exceed in_channels={in_channels}.')
        branches = [nn.Conv2d(self.last_channels, num_parts + background, 3, padding=d, dilation=d) for d in dilations]
        for branch in branches:
            nn.init.normal_(branch.weight, std=0.01)
        self.branches = nn.ModuleList(branches)

    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        feature_map = upcast_to_float32(read_map(inputs, self.in_channels))
        with torch.autocast(feature_map.device.type, enabled=False):
            logits = torch.stack([branch(feature_map[:, -self.last_channels :]) for branch in self.branches]).sum(dim=0)
            logits = resize_maps(logits, torch.Size(self.upsample_factor * side for side in feature_map.shape[2:]))
            maps = logits.softmax(dim=1)[:, : self.num_parts]
            return pool_parts(maps, feature_map)._asdict() | {'part_logits': logits}
