"""Stanford Cars, whose mirrors have different layouts."""

import csv
import re
from pathlib import Path
from typing import Any

from mmpretrain.datasets import BaseDataset
from mmpretrain.datasets.categories import STANFORDCARS_CATEGORIES
from scipy.io import loadmat

from ...registry import DATASETS
from ...utils.errors import InputError
from .annotation_io import find_existing_path, read_text

_DEVKIT_FILES = {'train': 'cars_train_annos.mat', 'test': 'cars_test_annos_withlabels.mat'}


@DATASETS.register_module()
class StanfordCars(BaseDataset):
    """Stanford Cars in the per-split layout, its nested Kaggle copy, or Kaggle's directory-per-class layout.

    Samples are ordered ``00001.jpg``, ``00002.jpg``, ..., which determines the labelled subset. mmpretrain's reader
    prefers ``cars_annos.mat``, whose file names and order would silently produce a different split.

    Args:
        split: ``'train'`` or ``'test'``.
    """

    METAINFO = {'classes': STANFORDCARS_CATEGORIES}

    def __init__(self, data_root: str, split: str = 'train', **kwargs: Any) -> None:
        if split not in _DEVKIT_FILES:
            raise InputError(f"split must be 'train' or 'test' for Stanford Cars, got {split!r}.")
        self.split = split
        super().__init__(ann_file='', data_root=data_root, **kwargs)

    def load_data_list(self) -> list[dict]:
        split, root = self.split, Path(self.data_root).expanduser()
        directory_names = (f'cars_{split}', f'car_data/car_data/{split}', f'car_data/{split}', split)
        if (root / 'car_ims').exists() and not any((root / name).exists() for name in directory_names):
            raise InputError(
                f'{root} contains the combined release (car_ims), whose names and order cannot give the benchmark '
                'split. Use a copy with cars_train/ and the devkit, or with car_data/ and anno_train.csv.'
            )
        image_directory = find_existing_path('Stanford Cars', root, *directory_names)
        mat_file = _DEVKIT_FILES[split]
        ann_file = find_existing_path(
            'Stanford Cars', root, f'devkit/{mat_file}', f'car_devkit/devkit/{mat_file}', mat_file, f'anno_{split}.csv'
        )
        labels = _read_csv_labels(ann_file) if ann_file.suffix == '.csv' else _read_devkit_labels(ann_file)
        paths = {path.name: path for path in image_directory.rglob('*.jpg')}
        return [
            dict(img_path=str(paths.get(name, image_directory / name)), gt_label=label - 1)
            for name, label in sorted(labels.items())
        ]


def _read_devkit_labels(path: Path) -> dict[str, int]:
    try:
        rows = loadmat(path, squeeze_me=True)['annotations']
        return {str(row['fname']): int(row['class']) for row in rows}
    except Exception as error:
        raise InputError(f'{path} is not a devkit file with labels ({error}). Restore it from the archive.') from error


def _read_csv_labels(path: Path) -> dict[str, int]:
    """Return the class by file name from ``path``, with rows ``name, x1, y1, x2, y2, class`` and an optional header."""
    labels: dict[str, int] = {}
    for line_number, row in enumerate(csv.reader(read_text(path).replace(';', ',').splitlines()), 1):
        fields = [field.strip() for field in row if field.strip()]
        is_image = bool(fields) and re.fullmatch(r'\d+\.jpg', fields[0])
        if is_image and len(fields) == 6 and fields[5].isdigit() and 1 <= int(fields[5]) <= 196:
            labels[fields[0]] = int(fields[5])
        elif is_image or (fields and labels):
            raise InputError(
                f'Line {line_number} of {path} is {row}, expected "name,x1,y1,x2,y2,class". Restore the file.'
            )
    return labels
