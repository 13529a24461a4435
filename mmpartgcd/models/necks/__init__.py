"""Necks: each maps a backbone's tuple of stages to a tuple that ends in the pooled feature (B, C)."""

from .base import PartNeck, compute_neck_outputs, get_named_outputs, get_neck_output_shapes
from .class_token import ClassTokenNeck, ClassTokenWithPartsNeck
from .cosegmentation import CosegmentationNeck
from .deeplab import DeepLabNeck
from .dense_crf import DenseCRF
from .image_parts import AttentionPriorNeck, ImageKMeansNeck
from .nmf import FactorisedNeck
from .part_prototype import PartPrototypeNeck
from .part_query import PartQueryNeck
from .parts import append_background, compute_centroids, compute_presence, downsample_mask
from .pooling import ClassTokenPooling, PatchPooling, ResidualPooling
from .region_grouping import RegionGroupingNeck

__all__ = [
    'AttentionPriorNeck',
    'ClassTokenNeck',
    'ClassTokenPooling',
    'ClassTokenWithPartsNeck',
    'CosegmentationNeck',
    'DeepLabNeck',
    'DenseCRF',
    'FactorisedNeck',
    'ImageKMeansNeck',
    'PartNeck',
    'PartPrototypeNeck',
    'PartQueryNeck',
    'PatchPooling',
    'RegionGroupingNeck',
    'ResidualPooling',
    'append_background',
    'compute_centroids',
    'compute_neck_outputs',
    'compute_presence',
    'downsample_mask',
    'get_named_outputs',
    'get_neck_output_shapes',
]
