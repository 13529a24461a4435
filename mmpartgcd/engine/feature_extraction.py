"""Batch iteration and feature extraction outside the training and evaluation loops."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from ..datasets import SeededDataset, SeededIndex
from ..models import CategoryDiscoverer
from ..structures import ModelInputs
from ..utils.seeding import derive_seed

#: From a cache on a GPU, smaller batches would be bound by the host's kernel launches.
_DEVICE_CACHE_BATCH_SIZE = 512


class ExtractedFeatures(NamedTuple):
    """``values`` (N, views, ...) and the visible ``labels`` (N,) of all images, by ascending id."""

    values: Tensor
    labels: Tensor


def average_unit_views(views: Tensor) -> Tensor:
    """Return the mean (N, D) of each image's L2-normalized ``views`` (N, V, D)."""
    return torch.nn.functional.normalize(views, dim=2).mean(dim=1)


def unwrap_model(runner: Runner) -> CategoryDiscoverer:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def collect_ids_and_labels(dataset: Any) -> np.ndarray:
    """Return the id and the visible label of each sample in ``dataset``, as an array (len(dataset), 2)."""
    infos = dataset.data_list or map(dataset.get_data_info, range(len(dataset)))
    return np.array([(info['id'], info['label']) for info in infos])


def iter_batches(model: CategoryDiscoverer, loader: DataLoader, indices: Iterable[int], seed: int) -> Iterator[dict]:
    """Yield preprocessed batches of the samples at ``indices`` of ``loader``'s dataset."""
    is_seeded = isinstance(loader.dataset, SeededDataset)
    keys = [SeededIndex(index, derive_seed(seed, index)) if is_seeded else index for index in indices]
    return _iter_seeded_batches(model, loader, keys)


def _iter_seeded_batches(
    model: CategoryDiscoverer, loader: DataLoader, keys: Sequence[SeededIndex | int]
) -> Iterator[dict]:
    subset = build_subset_loader(loader, keys)
    return map(model.data_preprocessor, tqdm(subset, 'Reading images', delay=10, leave=False, disable=None))


def build_subset_loader(
    template_loader: DataLoader, keys: Sequence[SeededIndex | int], dataset: Dataset | None = None
) -> DataLoader:
    """Return a loader of only ``keys``, with the settings, and by default the dataset, of ``template_loader``."""
    return DataLoader(
        template_loader.dataset if dataset is None else dataset,
        template_loader.batch_size or 1,
        sampler=keys,
        num_workers=template_loader.num_workers,
        collate_fn=template_loader.collate_fn,
        pin_memory=template_loader.pin_memory,
    )


def _iter_inputs(
    model: CategoryDiscoverer, loader: DataLoader, indices: np.ndarray, seed: int
) -> Iterator[tuple[ModelInputs, int]]:
    """Yield the inputs of ``model`` and the image count for each batch of ``loader.dataset`` at ``indices``.

    ``seed`` determines the views. Cached views are read directly, without a ``DataLoader``.
    """
    dataset: Any = loader.dataset
    seeds = np.random.default_rng(seed).integers(2**32, size=len(dataset))[indices]
    if (layout := dataset.cache_layout) is None:
        keys = list(map(SeededIndex, indices.tolist(), seeds.tolist(), strict=True))
        for batch in _iter_seeded_batches(model, loader, keys):
            yield batch['inputs'], len(batch['data_samples'])
        return
    entries = torch.from_numpy(layout.select_entries(indices, seeds)).to(layout.device)
    for batch_entries in entries.split(_DEVICE_CACHE_BATCH_SIZE if entries.is_cuda else loader.batch_size or 1, dim=1):
        if image_count := batch_entries.shape[1]:
            yield model.data_preprocessor.read_cached_inputs(layout.cache_index, batch_entries.flatten()), image_count


@torch.no_grad()
def extract_features(
    model: CategoryDiscoverer, loader: DataLoader, output: str, seed: int = 0, views: int | None = None
) -> ExtractedFeatures:
    """Compute the ``output`` of ``model`` for the first ``views`` views of every image in ``loader``.

    Every rank returns the complete result.
    """
    was_training = model.training
    model.eval()
    rank, world_size = get_dist_info()
    metadata = collect_ids_and_labels(loader.dataset)
    shards = [np.arange(shard_rank, len(metadata), world_size) for shard_rank in range(world_size)]
    batches = []
    for inputs, image_count in _iter_inputs(model, loader, shards[rank], seed):
        values = model.compute_output(inputs[: views and views * image_count], output)
        batches.append(values.unflatten(0, (-1, image_count)).transpose(0, 1).clone())
    model.train(was_training)

    if world_size > 1:
        batches = [batch for shard in all_gather_object([batch.cpu() for batch in batches]) for batch in shard]
    ids, labels = torch.from_numpy(metadata[np.concatenate(shards)]).to(model.data_preprocessor.device).T
    order = ids.argsort()
    return ExtractedFeatures(torch.cat(batches).to(ids.device)[order], labels[order])
