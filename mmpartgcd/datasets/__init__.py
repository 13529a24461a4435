"""Benchmark readers, the known/novel split, transforms and samplers."""

from .. import compat  # noqa: F401
from .color_views import ColorViews
from .discovery import DiscoveryDataset
from .foreground import LoadForeground, SplitForeground
from .loading import LoadImage
from .part_masks import RasterizePartMask
from .parts import PartDataset
from .samplers import BalancedSampler, GroupByShapeBatchSampler, LabelledSampler, ShuffleSampler
from .seeded import SeededDataset, SeededIndex
from .sources import (
    CIFAR10,
    CIFAR100,
    CUB,
    CelebA,
    FGVCAircraft,
    Herbarium19,
    ImageFolder,
    ImageNet100,
    PartImageNet,
    StanfordCars,
)
from .synthetic_birds import draw_birds
from .transforms import (
    AddNoise,
    CenterCropWithAnnotations,
    CropBox,
    CropViews,
    ResizeShortSide,
    ResizeSquare,
)
from .views import TransformedViews

__all__ = [
    'CIFAR10',
    'CIFAR100',
    'CUB',
    'AddNoise',
    'BalancedSampler',
    'CelebA',
    'CenterCropWithAnnotations',
    'ColorViews',
    'CropBox',
    'CropViews',
    'DiscoveryDataset',
    'FGVCAircraft',
    'GroupByShapeBatchSampler',
    'Herbarium19',
    'ImageFolder',
    'ImageNet100',
    'LabelledSampler',
    'LoadForeground',
    'LoadImage',
    'PartDataset',
    'PartImageNet',
    'RasterizePartMask',
    'ResizeShortSide',
    'ResizeSquare',
    'SeededDataset',
    'SeededIndex',
    'ShuffleSampler',
    'SplitForeground',
    'StanfordCars',
    'TransformedViews',
    'draw_birds',
]
