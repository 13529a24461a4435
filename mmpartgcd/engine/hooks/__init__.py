"""Runner hooks. A hook calls ``before_extract_features`` to attach the feature cache before it reads all images."""

from .assigner import AssignerHook
from .autotuning import CudnnAutotuningHook
from .checkpoint import SafeCheckpointHook
from .deferred_logging import DeferredRuntimeInfoHook
from .feature_cache import FeatureCacheHook
from .method_state import MethodStateHook
from .metrics_file import MetricsFileHook
from .overlays import PartOverlayHook
from .predictions import PredictionDumpHook
from .second_stage import SecondStageHook
from .setup_validation import SetupValidationHook
from .split_check import SplitCheckHook
from .warm_start import WarmStartHook

__all__ = [
    'AssignerHook',
    'CudnnAutotuningHook',
    'DeferredRuntimeInfoHook',
    'FeatureCacheHook',
    'MethodStateHook',
    'MetricsFileHook',
    'PartOverlayHook',
    'PredictionDumpHook',
    'SafeCheckpointHook',
    'SecondStageHook',
    'SetupValidationHook',
    'SplitCheckHook',
    'WarmStartHook',
]
