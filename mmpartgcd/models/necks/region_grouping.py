"""Part discovery by region grouping (Huang and Li, CVPR 2020)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import upcast_to_float32
from ...registry import MODELS
from ...structures.parts import Parts
from .base import PartNeck
from .inputs import read_map
from .parts import compute_presence, validate_num_parts


@MODELS.register_module()
class RegionGroupingNeck(PartNeck):
    """Softly assigns locations to ``num_parts`` centers, and pools the regions' mean residuals by attention.

    It has no background channel, so some regions learn to cover the background. The parts and the feature have 2 ·
    ``in_channels`` channels.
    """

    #: The losses that a ``PartClassifier`` uses unless ``model.losses`` overrides them.
    default_losses = dict(shaping=dict(type='mmpartgcd.OccurrenceLoss', loss_weight=0.5))

    def __init__(self, in_channels: int, num_parts: int = 5) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, 2 * in_channels
        centers = torch.randn(validate_num_parts(num_parts), in_channels) * math.sqrt(2 / in_channels)
        self.centers = nn.Parameter(centers.clamp(min=1e-5))
        self.smoothness = nn.Parameter(torch.zeros(num_parts))
        self.transform = nn.Sequential(
            _Bottleneck(in_channels, self.out_channels),
            *(_Bottleneck(self.out_channels, self.out_channels) for _ in range(3)),
        )
        self.attention = nn.Sequential(
            *(_Bottleneck(in_channels, in_channels) for _ in range(2)),
            *_build_linear_with_norm(in_channels, 1),
            nn.ReLU(),
        )

    def group_regions(self, feature_map: Tensor) -> tuple[Tensor, Tensor]:
        """Return the assignment maps (B, T, h, w) of ``feature_map`` (B, C, h, w), and the region residuals (B, T, C).

        The maps are the softmax of the negative squared distances to ``centers``, divided by sigmoid(``smoothness``). A
        residual is the region's mean feature minus its center, L2-normalized.
        """
        rows, temperatures = feature_map.flatten(2), self.smoothness.sigmoid()[:, None]
        distances = rows.square().sum(dim=1, keepdim=True) - 2 * self.centers @ rows
        distances = (distances + self.centers.square().sum(dim=1, keepdim=True)).clamp(min=0)
        assignments = (-distances / temperatures).softmax(dim=1)
        means = assignments @ rows.mT / assignments.sum(dim=2, keepdim=True).clamp(min=1e-5)
        # The paper also divides by √(temperatures / 2), which the normalization cancels.
        return assignments.unflatten(2, feature_map.shape[2:]), F.normalize(means - self.centers, dim=2)

    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        feature_map = upcast_to_float32(read_map(inputs, self.in_channels))
        with torch.autocast(feature_map.device.type, enabled=False):
            maps, regions = self.group_regions(feature_map)
            parts, scores = (
                branch(regions.flatten(0, 1)).unflatten(0, regions.shape[:2])
                for branch in (self.transform, self.attention)
            )
            return Parts(parts, compute_presence(maps), maps, (scores.softmax(dim=1) * parts).sum(dim=1))._asdict()


def _build_linear_with_norm(in_channels: int, out_channels: int, gain: float = 1.0) -> tuple[nn.Linear, nn.BatchNorm1d]:
    linear, norm = nn.Linear(in_channels, out_channels, bias=False), nn.BatchNorm1d(out_channels)
    nn.init.kaiming_normal_(linear.weight, mode='fan_out')
    nn.init.constant_(norm.weight, gain)
    return linear, norm


class _Bottleneck(nn.Module):
    """ResNet's bottleneck block on vectors (N, C), initialized to equal its shortcut."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        hidden_channels = out_channels // 4
        self.residual = nn.Sequential(
            *_build_linear_with_norm(in_channels, hidden_channels),
            nn.ReLU(),
            *_build_linear_with_norm(hidden_channels, hidden_channels),
            nn.ReLU(),
            *_build_linear_with_norm(hidden_channels, out_channels, 0),
        )
        self.shortcut = nn.Sequential(
            *(_build_linear_with_norm(in_channels, out_channels) if in_channels != out_channels else ())
        )

    def forward(self, rows: Tensor) -> Tensor:
        return (self.shortcut(rows) + self.residual(rows)).relu()
