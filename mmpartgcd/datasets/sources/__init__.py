"""Readers of labelled datasets. The benchmark split depends on their sample order."""

from .aircraft import FGVCAircraft
from .cars import StanfordCars
from .celeba import CelebA
from .cifar import CIFAR10, CIFAR100
from .cub import CUB
from .image_folder import Herbarium19, ImageFolder, ImageNet100
from .part_imagenet import PartImageNet

__all__ = [
    'CIFAR10',
    'CIFAR100',
    'CUB',
    'CelebA',
    'FGVCAircraft',
    'Herbarium19',
    'ImageFolder',
    'ImageNet100',
    'PartImageNet',
    'StanfordCars',
]
