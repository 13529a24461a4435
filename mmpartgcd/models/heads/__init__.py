"""Heads: each maps pooled features (B, C) to the named tensors that it declares in ``output_shapes``."""

from .ensemble import EnsembleHead
from .normed_linear import NormedLinearHead
from .projection import ProjectionHead
from .prototype import CosineHead, KnownClassCosineHead, LinearHead, PrototypeCosineHead, PrototypeHead
from .shared_linear import SharedLinearHead

__all__ = [
    'CosineHead',
    'EnsembleHead',
    'KnownClassCosineHead',
    'LinearHead',
    'NormedLinearHead',
    'ProjectionHead',
    'PrototypeCosineHead',
    'PrototypeHead',
    'SharedLinearHead',
]
