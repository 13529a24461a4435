"""CelebA in the wild, with the MAFL split."""

from pathlib import Path
from typing import Any

import numpy as np
from mmpretrain.datasets import BaseDataset
from PIL import Image

from ...registry import DATASETS
from ...utils.errors import InputError
from ..split import read_packaged_list
from .annotation_io import find_existing_path, read_table

_NUM_IDENTITIES = 10177
_LAST_TRAINING_IMAGE = 162770


@DATASETS.register_module()
class CelebA(BaseDataset):
    """The unaligned CelebA images whose face box covers at least 30% of their area.

    Each sample has an identity label and ``keypoints`` (5, 3).

    Args:
        split: ``'train'`` is CelebA's training split without MAFL's test images. ``'fit'`` and ``'test'`` are
            MAFL's training and test images.
    """

    def __init__(self, data_root: str, split: str = 'train', **kwargs: Any) -> None:
        if split not in ('train', 'fit', 'test'):
            raise InputError(f"split must be 'train', 'fit' or 'test' for CelebA, got {split!r}.")
        self.split = split
        names = [str(identity) for identity in range(1, _NUM_IDENTITIES + 1)]
        super().__init__(ann_file='', data_root=data_root, classes=names, **kwargs)

    def _read_annotations(self, column_count: int, *names: str) -> dict[str, list[float]]:
        """Return the numeric rows, by image name, of the first of the annotation files ``names`` that exists."""
        path = find_existing_path(
            'CelebA', self.data_root, *(prefix + name for name in names for prefix in ('', 'Anno/'))
        )
        return {name: row for name, *row in read_table(path, (str, *[float] * column_count), containing='.jpg')}

    def load_data_list(self) -> list[dict]:
        image_directory = find_existing_path('CelebA', self.data_root, 'img_celeba', 'Img/img_celeba', 'unaligned')
        identities = self._read_annotations(1, 'identity_CelebA.txt')
        boxes = self._read_annotations(4, 'list_bbox_celeba.txt')
        landmarks = self._read_annotations(10, 'list_landmarks_unalign_celeba.txt', 'list_landmarks_celeba.txt')
        split_names = set(read_packaged_list('MAFL_training.txt' if self.split == 'fit' else 'MAFL_testing.txt'))
        if self.split == 'train':
            split_names = {f'{number:06d}.jpg' for number in range(1, _LAST_TRAINING_IMAGE + 1)} - split_names

        samples = []
        for name in sorted(split_names & identities.keys()):
            if name not in boxes or name not in landmarks:
                raise InputError(
                    f'The image {name} in data_root={self.data_root} requires a row in list_bbox_celeba.txt (found: '
                    f'{name in boxes}) and in list_landmarks_*.txt (found: {name in landmarks}). Restore these files.'
                )
            if boxes[name][2] * boxes[name][3] >= 0.3 * _read_image_area(image_directory / name):
                keypoints = np.column_stack([np.reshape(landmarks[name], (5, 2)), np.ones(5)]).astype(np.float32)
                label = int(identities[name][0]) - 1
                samples.append(dict(img_path=str(image_directory / name), gt_label=label, keypoints=keypoints))
        return samples


def _read_image_area(path: Path) -> int:
    try:
        with Image.open(path) as image:
            return image.width * image.height
    except OSError as error:
        raise InputError(f'The image {path} is missing or corrupt ({error}). Unpack img_celeba again.') from error
