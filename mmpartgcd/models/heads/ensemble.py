"""The multi-head classifier with overclustering of UNO (Fini et al., ICCV 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.distributed import GlobalBatchNorm
from ...utils.errors import InputError
from .cosine import CosineLinear
from .prototype import compute_class_centers


@MODELS.register_module()
class EnsembleHead(nn.Module):
    """A cosine classifier for the known classes, concatenated with each of H MLP heads for the novel classes.

    Returns ``head_logits`` (B, H, K), ``over_logits`` (B, H, K') from H overclustering heads, and the ``logits`` (B, K)
    of the head with the lowest entry in ``head_losses`` (H,), which a ``HeadLossTracker`` accumulates.

    Args:
        num_heads: The number of MLP heads H.
        overclustering: The multiplier of the number of novel prototypes in an overclustering head.
        hidden_channels, out_channels: The widths of each MLP.
    """

    head_losses: Tensor

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        num_known: int,
        num_heads: int = 4,
        overclustering: int = 3,
        hidden_channels: int = 2048,
        out_channels: int = 256,
    ) -> None:
        super().__init__()
        if not 0 < (num_known or 0) < num_classes:
            raise InputError(f'EnsembleHead requires 0 < num_known < num_classes, got {num_known=} and {num_classes=}.')

        def build_novel_head(class_count: int) -> nn.Module:
            hidden = [nn.Linear(in_channels, hidden_channels), GlobalBatchNorm(hidden_channels), nn.ReLU()]
            return nn.Sequential(
                *hidden, nn.Linear(hidden_channels, out_channels), CosineLinear(out_channels, class_count)
            )

        self.num_classes = num_classes
        self.output_shapes = {
            'logits': ('B', num_classes),
            'head_logits': ('B', num_heads, num_classes),
            'over_logits': ('B', num_heads, num_known + overclustering * (num_classes - num_known)),
        }
        self.known = CosineLinear(in_channels, num_known)
        self.heads = nn.ModuleList(build_novel_head(num_classes - num_known) for _ in range(num_heads))
        self.over = nn.ModuleList(
            build_novel_head(overclustering * (num_classes - num_known)) for _ in range(num_heads)
        )
        self.register_buffer('head_losses', torch.zeros(num_heads))
        for layer in self.modules():
            if isinstance(layer, CosineLinear):
                layer.weight.data = F.normalize(layer.weight.data, dim=1)  # the authors keep them at unit length

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        known = self.known(features)
        head_logits, over_logits = (
            torch.stack([torch.cat([known, head(features)], dim=1) for head in heads], dim=1)
            for heads in (self.heads, self.over)
        )
        best_logits = head_logits.index_select(1, self.head_losses.argmin()[None])[:, 0]
        return {'logits': best_logits, 'head_logits': head_logits, 'over_logits': over_logits}

    def reset_losses(self) -> None:
        self.head_losses.zero_()

    def accumulate_losses(self, losses: Tensor) -> None:
        """Add one step's ``losses`` (heads,) to ``head_losses``."""
        self.head_losses += losses

    def init_from_data(self, features: Tensor, clusters: Tensor) -> None:
        """Initialize the known prototypes at the means of the L2-normalized ``features`` (N, C) in ``clusters`` (N,).

        The novel prototypes are unchanged, because they are not in the feature space.
        """
        self.known.set_weight_directions(
            compute_class_centers(features, clusters, self.num_classes)[: self.known.out_features]
        )
