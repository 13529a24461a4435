"""Losses: pure functions of named tensors that return a scalar, computed in at least fp32."""

from .affinity import AffinityLoss, FeatureDistillationLoss
from .classification import LabelledCrossEntropyLoss, MeanEntropyLoss, SelfDistillationLoss
from .codes import CategoryCodeLoss
from .contrastive import InfoNCELoss, SupConLoss
from .distance import DistanceSupConLoss, ExpertiseViewLoss, HierarchyLoss, SmoothedViewLoss
from .equivariance import EquivarianceLoss
from .map_priors import BackgroundPresenceLoss, ConcentrationLoss, MapEntropyLoss, PresenceLoss, TotalVariationLoss
from .mean_shift import MeanShiftContrastiveLoss
from .occurrence import OccurrenceLoss
from .open_world import FirstViewEntropyLoss, MarginCrossEntropyLoss, PairAgreementLoss
from .orthogonality import OrthogonalityLoss
from .part_basis import PartBasisLoss
from .part_variance import ColorVarianceLoss, DescriptorVarianceLoss, PartIdentityLoss
from .parts import AllMinContrastiveLoss, PartContrastiveLoss, PartDiversityLoss, QueryCohesionLoss
from .prototypes import PrototypeLoss
from .rank_statistics import KnownCrossEntropyLoss, RankStatisticsLoss, ViewConsistencyLoss
from .scops_concentration import SCOPSConcentrationLoss
from .semantic_consistency import (
    AdjustedDistillationLoss,
    KnownScaledEntropyLoss,
    PrototypeContrastiveLoss,
    PrototypeEnergyLoss,
    SymmetricKLLoss,
)
from .sinkhorn import SwappedSinkhornLoss
from .spline_equivariance import CenterEquivarianceLoss, MaskedEquivarianceLoss, SplineEquivarianceLoss

__all__ = [
    'AdjustedDistillationLoss',
    'AffinityLoss',
    'AllMinContrastiveLoss',
    'BackgroundPresenceLoss',
    'CategoryCodeLoss',
    'CenterEquivarianceLoss',
    'ColorVarianceLoss',
    'ConcentrationLoss',
    'DescriptorVarianceLoss',
    'DistanceSupConLoss',
    'EquivarianceLoss',
    'ExpertiseViewLoss',
    'FeatureDistillationLoss',
    'FirstViewEntropyLoss',
    'HierarchyLoss',
    'InfoNCELoss',
    'KnownCrossEntropyLoss',
    'KnownScaledEntropyLoss',
    'LabelledCrossEntropyLoss',
    'MapEntropyLoss',
    'MarginCrossEntropyLoss',
    'MaskedEquivarianceLoss',
    'MeanEntropyLoss',
    'MeanShiftContrastiveLoss',
    'OccurrenceLoss',
    'OrthogonalityLoss',
    'PairAgreementLoss',
    'PartBasisLoss',
    'PartContrastiveLoss',
    'PartDiversityLoss',
    'PartIdentityLoss',
    'PresenceLoss',
    'PrototypeContrastiveLoss',
    'PrototypeEnergyLoss',
    'PrototypeLoss',
    'QueryCohesionLoss',
    'RankStatisticsLoss',
    'SCOPSConcentrationLoss',
    'SelfDistillationLoss',
    'SmoothedViewLoss',
    'SplineEquivarianceLoss',
    'SupConLoss',
    'SwappedSinkhornLoss',
    'SymmetricKLLoss',
    'TotalVariationLoss',
    'ViewConsistencyLoss',
]
