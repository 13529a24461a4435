"""PartImageNet."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from mmpretrain.datasets import BaseDataset

from ...registry import DATASETS
from ...utils.errors import InputError
from ..split import read_packaged_list
from .annotation_io import find_existing_path, read_text


@DATASETS.register_module()
class PartImageNet(BaseDataset):
    """The ``train`` directory of PartImageNet OOD, with the split of PDiscoNet's authors.

    Test samples have ``polygons``. The metainfo's ``supercategories`` lists each class's supercategory.

    Args:
        split: ``'train'`` or ``'test'``.
    """

    def __init__(self, data_root: str, split: str = 'train', **kwargs: Any) -> None:
        if split not in ('train', 'test'):
            raise InputError(f"split must be 'train' or 'test' for PartImageNet, got {split!r}.")
        self.split = split
        path = find_existing_path('PartImageNet', data_root, 'train.json', 'PartImageNet_OOD/train.json')
        if (path.parent / 'train.zip').is_file() and not (path.parent / 'train').is_dir():
            raise InputError(f'{path.parent / "train.zip"} is not unpacked. Unpack it to {path.parent / "train"}.')
        super().__init__(ann_file=path.name, data_root=str(path.parent), **kwargs)

    def load_data_list(self) -> list[dict]:
        rows = [line.split('\t')[1:] for line in read_packaged_list('partimagenet_ood_pdisconet.tsv')]
        wnids = {int(label): wnid for _, label, wnid, _ in rows}
        polygons, supercategories = self._read_annotations()
        classes = tuple(wnids.get(label, 'unused') for label in range(max(wnids) + 1))
        self._metainfo.update(
            classes=classes, supercategories=tuple(supercategories.get(wnid, wnid) for wnid in classes)
        )
        return [
            dict(img_path=str(Path(self.data_root, 'train', wnid, name)), gt_label=int(label))
            | ({'polygons': polygons[name]} if self.split == 'test' else {})
            for is_test, label, wnid, name in rows
            if name in polygons and (is_test == '1') == (self.split == 'test')
        ]

    def _read_annotations(self) -> tuple[dict[str, list], dict[str, str]]:
        """Return the (part label, vertices) pairs by file name, and the supercategory by WordNet id."""
        polygons_by_file: dict[str, list] = defaultdict(list)
        text, supercategories = read_text(self.ann_file), {}
        try:
            coco = json.loads(text)
            names = {image['id']: Path(image['file_name']).name for image in coco['images']}
            part_supercategories = {category['id']: category['supercategory'] for category in coco['categories']}
            for annotation in coco['annotations']:
                name, part = names[annotation['image_id']], annotation['category_id']
                supercategories[name.partition('_')[0]] = part_supercategories[part]
                polygons_by_file[name] += [
                    (part, np.reshape(xy, (-1, 2))) for xy in annotation['segmentation'] if len(xy) > 4
                ]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f'{self.ann_file} is not a valid COCO file ({error!r}). Restore it.') from error
        return {name: polygons_by_file[name] for name in names.values()}, supercategories
