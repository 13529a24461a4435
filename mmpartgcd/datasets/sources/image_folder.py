"""Datasets with one directory per class."""

from pathlib import Path
from typing import Any

from mmpretrain.datasets import BaseDataset
from mmpretrain.datasets.custom import find_folders, get_samples

from ...registry import DATASETS
from ...utils.errors import InputError
from ...utils.image_scanning import is_hidden, is_image
from ..split import read_benchmark_split
from .annotation_io import find_existing_path

_SPLIT_NAMES = {'train', 'training', 'val', 'valid', 'validation', 'test', 'testing'}


@DATASETS.register_module()
class ImageFolder(BaseDataset):
    """Images in ``data_root/<class>/**/``, with classes and files sorted as strings. Hidden files are skipped."""

    def __init__(self, data_root: str, **kwargs: Any) -> None:
        super().__init__(ann_file='', data_root=str(find_existing_path('The image dataset', data_root, '.')), **kwargs)

    def list_class_directories(self) -> list[str]:
        """Return the class directories' names, in label order."""
        return [name for name in find_folders(self.data_root)[0] if not is_hidden(name)]

    def load_data_list(self) -> list[dict]:
        classes = self._metainfo['classes'] = tuple(self.list_class_directories())
        if classes and {name.lower() for name in classes} <= _SPLIT_NAMES:
            raise InputError(
                f'data_root={self.data_root} contains the splits {", ".join(classes)}, expected one image directory '
                'per class. Pass the directory of the training split.'
            )
        label_by_name = {name: label for label, name in enumerate(classes)}
        samples, _ = get_samples(self.data_root, label_by_name, is_image)
        if not samples:
            raise InputError(
                f'The subdirectories of data_root={self.data_root} contain no images, expected one image directory '
                'per class.'
            )
        return [dict(img_path=str(Path(self.data_root, name)), gt_label=label) for name, label in samples]


@DATASETS.register_module()
class Herbarium19(ImageFolder):
    """Herbarium-19. The split indexes the sorted names of all 683 classes, so a partial copy is rejected."""

    def __init__(self, data_root: str, split: str = 'train', **kwargs: Any) -> None:
        name = 'validation' if split == 'test' else split
        super().__init__(str(find_existing_path('Herbarium-19', data_root, f'small-{name}', name)), **kwargs)

    def list_class_directories(self) -> list[str]:
        names, split = super().list_class_directories(), read_benchmark_split('herbarium19')
        if len(names) != (expected := len(split['known'] + split['novel'])):
            raise InputError(
                f'data_root={self.data_root} has {len(names)} class directories, expected {expected}. '
                'Unpack all of Herbarium-19, or train on this copy with a *_folder.py config.'
            )
        return names


@DATASETS.register_module()
class ImageNet100(ImageFolder):
    """The benchmark's 100 ImageNet classes, read from all of ILSVRC-2012 or from a copy of only those classes."""

    def __init__(self, data_root: str, split: str = 'train', **kwargs: Any) -> None:
        super().__init__(str(find_existing_path('ImageNet', data_root, 'val' if split == 'test' else split)), **kwargs)

    def list_class_directories(self) -> list[str]:
        wnids = read_benchmark_split('imagenet100')['wnids']
        if missing := sorted(set(wnids) - set(super().list_class_directories())):
            raise InputError(
                f'data_root={self.data_root} lacks {len(missing)} of the 100 benchmark classes, such as {missing[0]}. '
                'Use ILSVRC-2012 with one directory per class; other "ImageNet-100" lists differ.'
            )
        return wnids
