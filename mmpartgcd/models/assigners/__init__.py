"""Assigners: classifiers that are fitted by clustering the features of the training set."""

from .base import Assigner
from .discriminative import DiscriminativeAssigner
from .infomax import InfoMaxAssigner
from .kmeans import BalancedKMeansAssigner, KMeansAssigner
from .selective_neighbor import SelectiveNeighborAssigner
from .size_prior import SizePriorAssigner
from .ward import WardAssigner
from .whitened import WhitenedAssigner

__all__ = [
    'Assigner',
    'BalancedKMeansAssigner',
    'DiscriminativeAssigner',
    'InfoMaxAssigner',
    'KMeansAssigner',
    'SelectiveNeighborAssigner',
    'SizePriorAssigner',
    'WardAssigner',
    'WhitenedAssigner',
]
