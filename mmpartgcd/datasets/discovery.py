"""A labelled dataset as a category discovery task."""

import copy
import hashlib
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from mmpretrain.structures import DataSample

from ..registry import DATASETS
from ..structures import ViewLayout
from ..utils.config_keys import resolve_component_type
from ..utils.errors import InputError
from .loading import LoadImage
from .pixel_cache import PixelCache
from .seeded import SeededDataset, SeededIndex, attach_sample_metadata
from .split import sample_labelled_mask, split_classes
from .transforms import CropViews


@DATASETS.register_module()
class DiscoveryDataset(SeededDataset):
    """Split the classes of any mmpretrain dataset into known and novel classes, and hide most labels.

    Each data sample has an ``id``, which is its index in the source, and a ``label``, which is -1 for an
    unlabelled image. Known classes have the lowest labels. The ground truth, ``gt_label``, is present only in
    ``test_mode``. The metainfo has ``classes``, ``num_known``, ``held_out`` and ``split_digest``, a hash of the
    training images' file names and visible labels.

    Args:
        known: A benchmark's name, the fraction of classes to sample as known, or the known classes' names.
        labelled_fraction: The fraction of known-class images that keep their label.
        held_out: Overrides of ``source`` that select other images of the same classes, such as
            ``dict(split='test')`` or ``dict(data_root='photos/test')``. All of them are unlabelled.
        cache_gb: The memory limit for decoded and resized images, used if the pipeline starts with ``LoadImage``
            and a random ``CropViews``.
    """

    def __init__(
        self,
        source: dict,
        data_root: str,
        known: str | float | Sequence[str] = 0.5,
        labelled_fraction: float = 0.5,
        held_out: dict | None = None,
        cache_gb: float = 2.5,
        **kwargs: Any,
    ) -> None:
        self.known = known
        self.labelled_fraction = labelled_fraction
        self.held_out = held_out
        #: When set, samples hold entries of a feature cache, or of images on the device, in place of pixels.
        self.cache_layout: ViewLayout | None = None
        super().__init__(source, data_root, **kwargs)
        #: The random ``CropViews`` that directly follows ``LoadImage``, if the pipeline has one.
        self.random_crop: CropViews | None = None
        self._pixel_cache: PixelCache | None = None
        match self.pipeline.transforms:
            case [LoadImage(), CropViews() as crop, *_] if crop.random_views:
                self.random_crop = crop
                self._pixel_cache = PixelCache(int(cache_gb * 1e9), crop.resize.size, len(self))

    def load_data_list(self) -> list[dict]:
        metainfo, samples = self.read_source()
        source_labels = sorted({sample['gt_label'] for sample in samples})
        known, novel = split_classes(self.known, metainfo['classes'], source_labels)
        classes = tuple(metainfo['classes'][label] for label in known + novel)
        true_labels = _map_labels(samples, metainfo['classes'], classes)
        is_labelled = sample_labelled_mask(true_labels < len(known), self.labelled_fraction)
        if is_labelled.all():
            raise InputError(
                f'Every image is labelled with labelled_fraction={self.labelled_fraction}, so none is evaluated. '
                'Decrease labelled_fraction.'
            )
        if known and not is_labelled.any():
            raise InputError(
                f'No image is labelled with labelled_fraction={self.labelled_fraction}. '
                'Increase labelled_fraction, or add images of known classes.'
            )
        labels = np.where(is_labelled, true_labels, -1)
        self._metainfo.update(
            classes=classes,
            num_known=len(known),
            held_out=self.held_out is not None,
            split_digest=_compute_split_digest(samples, labels),
        )

        if self.held_out is not None:
            metainfo, samples = self._read_held_out_source(self.held_out, samples)
            true_labels = _map_labels(samples, metainfo['classes'], classes)
            labels = np.full(len(samples), -1)
        for index, sample in enumerate(samples):
            sample.update(id=index, label=int(labels[index]), gt_label=int(true_labels[index]))
            if not self.test_mode:
                del sample['gt_label']
        return samples

    def _read_held_out_source(self, overrides: dict, training_samples: list[dict]) -> tuple[dict, list[dict]]:
        if not isinstance(overrides, dict):
            raise InputError(f"held_out must be a dict such as dict(split='test'), got {overrides!r}.")
        resolve_component_type(DATASETS, self.source | overrides, f'held_out, with the source {self.source["type"]},')
        metainfo, samples = self.read_source(**overrides)
        if overlap := _identify_images(samples) & _identify_images(training_samples):
            raise InputError(
                f'held_out={dict(overrides)} selects {len(overlap)} training images. Select a disjoint split.'
            )
        return metainfo, samples

    def get_visible_labels(self) -> np.ndarray:
        """Return the label (N,) at each index, -1 for an unlabelled image."""
        return np.array([info['label'] for info in self.data_list])

    def has_same_images(self, other: Self) -> bool:
        """Return whether ``other`` has the same image files, ids and visible labels in the same order."""
        own_keys, other_keys = (
            [(info['id'], info['label'], info.get('img_path')) for info in dataset.data_list]
            for dataset in (self, other)
        )
        return self.held_out == other.held_out and own_keys == other_keys

    def copy_with_pipeline(self, template: Self) -> Self:
        """Return a dataset of the same samples that uses the pipeline of ``template`` and no cache."""
        dataset = copy.copy(self)
        dataset.pipeline, dataset.pipeline_cfg = template.pipeline, template.pipeline_cfg
        dataset.cache_layout = dataset._pixel_cache = None
        return dataset

    def load_resized_image(self, index: int) -> torch.Tensor:
        """Return the image (3, h, w) at ``index``, resized for the ``CropViews`` that follows ``LoadImage``."""
        load, crop = self.pipeline.transforms[:2]
        return crop.resize({'img': load(self.get_data_info(index))['img']})['img']

    def load_pixel_sample(self, key: SeededIndex) -> dict:
        """Run the pipeline for ``key``, reading the resized image from the pixel cache if that is enabled."""
        if self._pixel_cache is None:
            return self.run_pipeline(key)
        return self.run_pipeline(key, img=self._pixel_cache.get_or_load(key.index, self.load_resized_image))

    def load_sample(self, key: SeededIndex) -> dict:
        if self.cache_layout is None:
            return self.load_pixel_sample(key)
        info = self.get_data_info(key.index)
        if self.test_mode and 'keypoints' in info:  # only the pipeline maps keypoints to the crop's coordinates
            packed = self.run_pipeline(key)
        else:
            packed = attach_sample_metadata({'data_samples': DataSample()}, info)
        entries = self.cache_layout.select_entries(*np.array([key]).T)[:, 0]
        return {
            'data_samples': packed['data_samples'],
            'cache_index': self.cache_layout.cache_index,
            'cache_entries': torch.from_numpy(entries),
        }


def _map_labels(samples: list[dict], source_classes: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Convert each sample's ``gt_label`` from an index into ``source_classes`` to an index into ``classes``."""
    label_by_name = {name: label for label, name in enumerate(classes)}
    try:
        return np.array([label_by_name[source_classes[sample['gt_label']]] for sample in samples])
    except KeyError as error:
        raise InputError(
            f'held_out selects the class {error}, which has no training images. Remove the class from the held-out '
            'split.'
        ) from error


def _compute_split_digest(samples: list[dict], labels: np.ndarray) -> str:
    file_stems = [os.path.splitext(os.path.basename(sample.get('img_path', '')))[0] for sample in samples]
    return hashlib.sha256(ascii((file_stems, labels.tolist())).encode()).hexdigest()[:16]


def _identify_images(samples: list[dict]) -> set:
    """Return the real path of each of ``samples`` or, for an in-memory image, ``(index, len(samples))``."""
    return {
        os.path.realpath(sample['img_path']) if 'img_path' in sample else (index, len(samples))
        for index, sample in enumerate(samples)
    }
