"""CUB-200-2011."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from mmpretrain import datasets

from ...registry import DATASETS
from ...utils.errors import InputError
from .annotation_io import find_existing_path, read_table


@DATASETS.register_module()
class CUB(datasets.CUB):
    """mmpretrain's CUB reader, with class names from ``classes.txt``. It accepts CRLF and byte-order marks.

    Args:
        data_root: ``CUB_200_2011`` or its parent directory.
        with_keypoints: Add ``keypoints`` (J, 3) as x, y and visibility, and ``bbox`` as x, y, width and height.
    """

    def __init__(self, data_root: str, with_keypoints: bool = False, **kwargs: Any) -> None:
        root = find_existing_path('CUB-200-2011', data_root, 'images.txt', 'CUB_200_2011/images.txt').parent
        self.with_keypoints = with_keypoints
        names = [name for _, name in sorted(read_table(root / 'classes.txt', (int, str)))]
        super().__init__(str(root), classes=names, **kwargs)

    def _load_data_from_txt(self, filepath: str) -> dict[int, str]:
        if filepath == self.ann_file:
            return dict(read_table(filepath, (int, str)))
        allowed = range(2) if filepath == self.train_test_split_file else range(1, len(self.CLASSES) + 1)

        def parse_value(field: str) -> str:
            if int(field) not in allowed:
                raise ValueError(f'field={field!r} must be in {allowed}')
            return str(int(field))

        return dict(read_table(filepath, (int, parse_value)))

    def load_data_list(self) -> list[dict]:
        try:
            samples = super().load_data_list()
        except AssertionError as error:
            raise InputError(
                f'images.txt, image_class_labels.txt and train_test_split.txt in data_root={self.data_root} '
                f'list different images ({error}). Restore them from the dataset archive.'
            ) from error
        if self.with_keypoints:
            keypoints = self._read_rows_by_path('parts/part_locs.txt')
            boxes = self._read_rows_by_path('bounding_boxes.txt')
            for sample in samples:
                path = sample['img_path']
                if not keypoints[path] or not boxes[path]:
                    raise InputError(
                        f'The image {path} has {len(keypoints[path])} rows in parts/part_locs.txt and '
                        f'{len(boxes[path])} in bounding_boxes.txt, expected at least 1 in each. Restore these files '
                        f'in data_root={self.data_root}.'
                    )
                sample['keypoints'] = np.array(sorted(keypoints[path]), np.float32)[:, 1:]
                sample['bbox'] = np.array(boxes[path][0], np.float32)
        return samples

    def _read_rows_by_path(self, file_name: str) -> dict[str, list]:
        """Return the rows of four numbers in the annotation file ``file_name``, by image path."""
        rows_by_id = defaultdict(list)
        for image_id, *row in read_table(Path(self.data_root, file_name), (int, *[float] * 4)):
            rows_by_id[image_id].append(row)
        names = self._load_data_from_txt(self.ann_file)
        return {self.backend.join_path(self.img_prefix, name): rows_by_id[image_id] for image_id, name in names.items()}
