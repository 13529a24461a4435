"""Data augmentation on the model's device."""

from collections.abc import Sequence
from typing import Any

import torch
from mmpretrain.models import ClsDataPreprocessor
from torchvision.transforms import v2

from ..registry import MODELS
from ..utils.distributed import sample_uniform_like
from ..utils.seeding import fork_seeded_rng
from ..utils.torchvision_transforms import build_torchvision_transforms


@MODELS.register_module()
class AugmentingPreprocessor(ClsDataPreprocessor):
    """``ClsDataPreprocessor`` that first applies torchvision transforms to each image on the model's device.

    It augments a list of images, as ``pseudo_collate`` returns, and passes a batched tensor through.

    Args:
        augment: Transform configs as in a pipeline, such as ``dict(type='torchvision/RandomCrop', size=448)``.
    """

    def __init__(self, augment: Sequence[dict], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._non_blocking = True
        self.augment = v2.Compose(build_torchvision_transforms(augment))

    def forward(self, data: dict, training: bool = False) -> dict:
        if isinstance(images := data['inputs'], list):
            # One seed per image, so that its augmentation does not depend on the number of processes.
            seeds = (sample_uniform_like(torch.empty(len(images))) * 2**24).long().tolist()
            augmented = []
            for image, seed in zip(self.cast_data(images), seeds, strict=True):
                with fork_seeded_rng(seed):
                    augmented.append(self.augment(image))
            data = data | {'inputs': torch.stack(augmented)}
        return super().forward(data, training)
