"""Metrics, which are the only code that reads hidden labels."""

from .. import compat  # noqa: F401
from .accuracy import DiscoveryAccuracy, Top1Accuracy, compute_discovery_accuracy
from .parts import KeypointAgreement, MaskAgreement, compute_agreement, sample_parts_at_points
from .regression import KeypointRegression

__all__ = [
    'DiscoveryAccuracy',
    'KeypointAgreement',
    'KeypointRegression',
    'MaskAgreement',
    'Top1Accuracy',
    'compute_agreement',
    'compute_discovery_accuracy',
    'sample_parts_at_points',
]
