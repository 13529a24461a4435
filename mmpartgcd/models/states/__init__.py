"""Method state that persists between steps, configured in ``model.states`` and updated by ``MethodStateHook``."""

from .alternation import AlternatingPhase
from .auxiliary_batch import ClusterBatch, ReferenceBatch
from .container import MethodStates
from .head_selection import HeadLossTracker
from .memory import FeatureQueue, MemoryBank
from .progress import TrainingProgress
from .prototype_reset import WardPrototypeReset
from .pseudo_labels import MomentumPrototypes, PseudoLabels
from .self_training import ClusterPseudoLabels
from .teacher import EMATeacher

__all__ = [
    'AlternatingPhase',
    'ClusterBatch',
    'ClusterPseudoLabels',
    'EMATeacher',
    'FeatureQueue',
    'HeadLossTracker',
    'MemoryBank',
    'MethodStates',
    'MomentumPrototypes',
    'PseudoLabels',
    'ReferenceBatch',
    'TrainingProgress',
    'WardPrototypeReset',
]
