"""Views of an image that differ only in color."""

import mmcv
import torch
from mmcv.transforms import BaseTransform
from torchvision.transforms import v2

from ..registry import TRANSFORMS


@TRANSFORMS.register_module()
class ColorViews(BaseTransform):
    """Add a color-augmented ``second_view`` of ``img``, the ``original`` and its CIE Lab ``colours``, all (3, h, w).

    Args:
        jitter_prob: The probability of applying color jitter.
        grayscale_prob: The probability of converting to grayscale.
        augment_first_view: Whether to augment ``img`` too, independently of ``second_view``.
    """

    def __init__(self, jitter_prob: float = 1.0, grayscale_prob: float = 0.0, augment_first_view: bool = False) -> None:
        jitter = v2.RandomApply([v2.ColorJitter(0.3, 0.3, 0.2, 0.2)], jitter_prob)
        self.augment = v2.Compose([jitter, v2.RandomGrayscale(grayscale_prob)])
        self.augment_first_view = augment_first_view

    def transform(self, results: dict) -> dict:
        image = results['img']
        lab = mmcv.imconvert((image / 255).permute(1, 2, 0).contiguous().numpy(), 'rgb', 'lab')
        return results | {
            'img': self.augment(image) if self.augment_first_view else image,
            'second_view': self.augment(image),
            'original': image,
            'colours': torch.from_numpy(lab).permute(2, 0, 1),
        }
