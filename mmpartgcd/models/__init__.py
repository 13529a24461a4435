"""Backbones, necks, heads, states, losses and assigners, and the top-level models that connect them."""

from ..compat import retrieval  # noqa: F401
from . import assigners, backbones, heads, losses, necks, pseudo_labelers, states
from .algorithms import CategoryDiscoverer, PartClassifier
from .device_augmentation import AugmentingPreprocessor
from .preprocessor import ViewPreprocessor

__all__ = [
    'AugmentingPreprocessor',
    'CategoryDiscoverer',
    'PartClassifier',
    'ViewPreprocessor',
    'assigners',
    'backbones',
    'heads',
    'losses',
    'necks',
    'pseudo_labelers',
    'states',
]
