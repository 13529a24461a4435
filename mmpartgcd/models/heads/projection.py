"""The projection head of the contrastive losses."""

import itertools
from typing import Any

from torch import Tensor, nn

from ...registry import MODELS
from ...structures.outputs import Shape
from .cosine import CosineLinear


@MODELS.register_module()
class ProjectionHead(nn.Module):
    """DINO's three-layer MLP, randomly initialized. Maps features (B, C) to ``embeddings`` (B, D).

    Args:
        hidden_channels: The width of the two hidden layers.
        out_channels: The MLP's output width, which is D unless ``expanded_channels`` is given.
        expanded_channels: The width of a cosine layer after the MLP, as in GCD (65536) and CMS (768).
    """

    is_step_static = True

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int = 2048,
        out_channels: int = 256,
        expanded_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.out_channels = expanded_channels or out_channels
        self.output_shapes: dict[str, Shape] = {'embeddings': ('B', self.out_channels)}
        self.mlp = build_mlp(in_channels, hidden_channels, hidden_channels, out_channels)
        self.expand: Any = CosineLinear(out_channels, expanded_channels) if expanded_channels else nn.Identity()

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {'embeddings': self.expand(self.mlp(features))}

    @property
    def compact_channels(self) -> int | None:
        """The width of :meth:`compute_compact_outputs`, or ``None`` if that would save no work."""
        is_wide = isinstance(self.expand, CosineLinear) and self.out_channels >= 4 * self.expand.in_features
        return self.expand.in_features if is_wide else None

    def compute_compact_outputs(self, features: Tensor) -> dict[str, Tensor]:
        """Return ``embeddings`` (B, ``compact_channels``) with the same inner products as those of :meth:`forward`."""
        return {'embeddings': self.expand.compute_compact_outputs(self.mlp(features))}


def build_mlp(*widths: int) -> nn.Sequential:
    """Return linear layers of the given ``widths`` with GELU between them, initialized as in DINO."""
    layers = [layer for pair in itertools.pairwise(widths) for layer in (_build_linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


def _build_linear(in_channels: int, out_channels: int) -> nn.Linear:
    layer = nn.Linear(in_channels, out_channels)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer
