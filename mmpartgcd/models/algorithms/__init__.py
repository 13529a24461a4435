"""The top-level models, which connect the other components."""

from .classifier import PartClassifier
from .discovery import CategoryDiscoverer

__all__ = ['CategoryDiscoverer', 'PartClassifier']
