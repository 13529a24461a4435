"""Data structures and protocols that the other layers share."""

from .backbone import Backbone
from .batch import CachedTokens, CacheLayout, ModelInputs, ViewLayout
from .data_init import DataInit
from .outputs import DataFlow, Shape
from .parts import Parts
from .state import MethodState, TrainingContext

__all__ = [
    'Backbone',
    'CacheLayout',
    'CachedTokens',
    'DataFlow',
    'DataInit',
    'MethodState',
    'ModelInputs',
    'Parts',
    'Shape',
    'TrainingContext',
    'ViewLayout',
]
