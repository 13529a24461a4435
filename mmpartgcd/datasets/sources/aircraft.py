"""FGVC-Aircraft."""

import os
from typing import Any

from mmpretrain import datasets

from ...registry import DATASETS
from .annotation_io import find_existing_path, read_table


@DATASETS.register_module()
class FGVCAircraft(datasets.FGVCAircraft):
    """mmpretrain's FGVC-Aircraft reader, accepting CRLF, byte-order marks and blank lines in annotation files.

    Args:
        data_root: ``fgvc-aircraft-2013b`` or its parent directory.
        split: ``'train'``, ``'val'``, ``'test'``, or ``'trainval'``, on which the benchmark trains.
    """

    def __init__(self, data_root: str, split: str = 'trainval', **kwargs: Any) -> None:
        ann_file = f'data/images_variant_{split}.txt'
        root = find_existing_path('FGVC-Aircraft', data_root, ann_file, f'fgvc-aircraft-2013b/{ann_file}').parents[1]
        super().__init__(str(root), split, **kwargs)

    def load_data_list(self) -> list[dict]:
        rows = read_table(self.ann_file, (str, self.CLASSES.index))
        return [dict(img_path=os.path.join(self.img_prefix, f'{name}.jpg'), gt_label=label) for name, label in rows]
