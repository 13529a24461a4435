"""Hooks, training loops, optimizer wrappers and the feature cache."""

from .. import compat  # noqa: F401
from . import hooks, loops, optim, schedulers
from .feature_cache import FeatureCache
from .feature_extraction import extract_features

__all__ = ['FeatureCache', 'extract_features', 'hooks', 'loops', 'optim', 'schedulers']
