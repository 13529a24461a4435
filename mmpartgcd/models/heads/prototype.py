"""Heads with one weight vector for each class."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...clustering import compute_cluster_means
from ...registry import MODELS
from ...structures.outputs import Shape
from .cosine import CosineLinear
from .projection import ProjectionHead, build_mlp


@MODELS.register_module()
class PrototypeHead(ProjectionHead):
    """A :class:`ProjectionHead` that also returns ``logits`` (B, K), as in SimGCD.

    The logits are the cosines of the features with K = ``num_classes`` prototypes.
    """

    def __init__(self, in_channels: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(in_channels, **kwargs)
        self.output_shapes['logits'] = ('B', num_classes)
        self.prototypes = CosineLinear(in_channels, num_classes)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return super().forward(features) | {'logits': self.prototypes(features)}

    def init_from_data(self, features: Tensor, clusters: Tensor) -> None:
        """Initialize the prototypes at the means of the L2-normalized ``features`` (N, C) in ``clusters`` (N,)."""
        self.prototypes.set_weight_directions(compute_class_centers(features, clusters, self.prototypes.out_features))


@MODELS.register_module()
class CosineHead(nn.Module):
    """Maps features (B, C) to ``logits`` (B, K), their cosines with K = ``num_classes`` prototypes, as in ORCA."""

    is_step_static = True

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.output_shapes: dict[str, Shape] = {'logits': ('B', num_classes)}
        self.prototypes = CosineLinear(in_channels, num_classes)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {'logits': self.prototypes(features)}

    init_from_data = PrototypeHead.init_from_data


@MODELS.register_module()
class PrototypeCosineHead(CosineHead):
    """A :class:`CosineHead` that also returns its L2-normalized ``prototypes`` (K, C), as in CURE's second stage."""

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__(in_channels, num_classes)
        self.output_shapes['prototypes'] = (num_classes, in_channels)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return super().forward(features) | {'prototypes': F.normalize(self.prototypes.weight, dim=1)}


@MODELS.register_module()
class KnownClassCosineHead(PrototypeCosineHead):
    """A :class:`PrototypeCosineHead` for only the K = ``num_known`` known classes, as in CURE's first stage.

    One linear layer also maps the features to ``embeddings`` (B, ``out_channels``), and the prototypes to
    ``prototype_embeddings`` (K, ``out_channels``).
    """

    def __init__(self, in_channels: int, num_known: int, out_channels: int = 256) -> None:
        super().__init__(in_channels, num_known)
        self.output_shapes |= {'embeddings': ('B', out_channels), 'prototype_embeddings': (num_known, out_channels)}
        self.projection = build_mlp(in_channels, out_channels)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        outputs = super().forward(features)
        prototype_embeddings = self.projection(outputs['prototypes'])
        return outputs | {'embeddings': self.projection(features), 'prototype_embeddings': prototype_embeddings}


@MODELS.register_module()
class LinearHead(nn.Module):
    """Maps features (B, ``in_channels``) to ``logits`` (B, ``num_classes``) with a linear layer, as in RS+."""

    is_step_static = True

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.output_shapes = {'logits': ('B', num_classes)}
        self.linear = nn.Linear(in_channels, num_classes)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {'logits': self.linear(features)}

    @torch.no_grad()
    def init_from_data(self, features: Tensor, clusters: Tensor) -> None:
        """Initialize ``linear`` as a nearest-mean cosine classifier of ``features`` (N, C) in ``clusters`` (N,).

        Its temperature is 0.1 for an input whose norm is the mean norm of ``features``.
        """
        centers = F.normalize(compute_class_centers(features, clusters, self.linear.out_features), dim=1)
        self.linear.weight.copy_(10 * centers / features.norm(dim=1).mean())
        self.linear.bias.zero_()


def compute_class_centers(features: Tensor, clusters: Tensor, num_classes: int) -> Tensor:
    """Return the means (``num_classes``, C) of the L2-normalized ``features`` (N, C) in ``clusters`` (N,)."""
    return compute_cluster_means(F.normalize(features, dim=1), clusters, num_classes)
