"""Datasets whose samples are a deterministic function of an index and a seed."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from mmpretrain.datasets import BaseDataset
from torch import Tensor

from ..registry import DATASETS
from ..utils.config_keys import resolve_component_type
from ..utils.errors import InputError
from ..utils.seeding import fork_seeded_rng

_METADATA_KEYS = ('id', 'label', 'sample_idx', 'img_path', 'pass_name')


class SeededIndex(NamedTuple):
    """A dataset index with the seed of its random augmentation."""

    index: int  # type: ignore[assignment]  # shadows tuple.index
    seed: int


class SeededDataset(BaseDataset):
    """A dataset that reads its samples from another one, and is indexed by :class:`SeededIndex`.

    Args:
        source: The config of any mmpretrain dataset, without ``data_root``.
        data_root: The root directory of ``source``.
        pipeline: The configs of the transforms.
        indices: The indices of the samples to keep, or the number of leading samples to keep.
        test_mode: Whether the dataset is used for evaluation.
    """

    def __init__(
        self,
        source: dict,
        data_root: str,
        pipeline: Sequence[dict] = (),
        indices: int | Sequence[int] | None = None,
        test_mode: bool = False,
    ) -> None:
        if 'data_root' in source:
            raise InputError(
                f'dataset.source must not contain data_root, got {source["data_root"]!r}. Set dataset.data_root.'
            )
        self.source = dict(source, data_root=os.path.expanduser(data_root))
        self.pipeline_cfg = list(pipeline)
        # Serialization would run a full garbage collection and clear `data_list`.
        super().__init__(
            '', data_root=data_root, pipeline=pipeline, indices=indices, test_mode=test_mode, serialize_data=False
        )

    def read_source(self, **overrides: Any) -> tuple[dict, list[dict]]:
        """Return the metainfo and the samples of ``source`` with ``overrides``, after checking that the files exist."""
        source_cfg = self.source | overrides
        resolve_component_type(DATASETS, source_cfg, 'dataset.source')
        source = DATASETS.build(source_cfg | dict(serialize_data=False, lazy_init=False))
        samples = source.data_list
        if not samples:
            raise InputError(
                f'The split read from data_root={source_cfg["data_root"]} is empty. Check the annotation files in '
                'data_root.'
            )
        paths = [sample['img_path'] for sample in samples if 'img_path' in sample]
        if missing_paths := [path for path in paths if not os.path.isfile(path)]:
            raise InputError(
                f'{len(missing_paths)} of {len(paths)} listed images are missing, such as {missing_paths[0]}. '
                'Unpack the complete dataset again: omitting images would change the split.'
            )
        return source.metainfo, samples

    def get_pipeline(self, info: dict) -> Callable[[dict], Any]:
        """Return the pipeline for the sample that ``info`` describes."""
        return self.pipeline

    def run_pipeline(self, key: SeededIndex, **precomputed: Any) -> dict:
        """Return the packed sample at ``key``. ``precomputed`` fields are added to the pipeline's input."""
        info = self.get_data_info(key.index)
        with fork_seeded_rng(key.seed):
            return attach_sample_metadata(self.get_pipeline(info)(info | precomputed), info)

    def load_first_view(self, key: SeededIndex) -> Tensor:
        """Return the pixels (3, H, W) of the first view of the sample at ``key``."""
        inputs = self.run_pipeline(key)['inputs']
        return inputs if isinstance(inputs, Tensor) else inputs[0]

    def load_sample(self, key: SeededIndex) -> dict:
        """Return the sample at ``key``. Subclasses may serve it from a cache."""
        return self.run_pipeline(key)

    def __getitem__(self, key: int | SeededIndex) -> dict:
        if not isinstance(key, SeededIndex):
            # A stock sampler provides no seed, and a fixed one would repeat the training views in every epoch.
            key = SeededIndex(key, key % len(self) if self.test_mode else int(torch.randint(2**32, ())))
        return self.load_sample(key)


def attach_sample_metadata(packed: dict, info: dict) -> dict:
    """Copy the ids, labels, ``img_path`` and ``pass_name`` from ``info`` to ``packed['data_samples']``."""
    sample = packed['data_samples']
    sample.set_metainfo({key: info[key] for key in _METADATA_KEYS if key in info})
    if 'gt_label' in info:
        sample.set_gt_label(info['gt_label'])
    return packed
