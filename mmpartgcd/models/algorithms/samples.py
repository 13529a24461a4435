"""Reading fields from data samples, and writing embeddings and part maps to them."""

from collections.abc import Sequence

import torch
from mmpretrain.structures import DataSample
from torch import Tensor


def stack_fields(samples: Sequence[DataSample], names: Sequence[str], device: torch.device) -> dict[str, Tensor]:
    """Stack each of the fields ``names`` that ``samples`` have into a tensor (B, ...) on ``device``."""
    available_names = (name for name in names if samples and name in samples[0])
    return {name: torch.stack([sample.get(name) for sample in samples]).to(device) for name in available_names}


def attach_embeddings(samples: list[DataSample], embeddings: Tensor) -> list[DataSample]:
    """Set ``embedding`` (D,) on each of ``samples`` from ``embeddings`` (B, D)."""
    for sample, embedding in zip(samples, embeddings.detach().cpu(), strict=True):
        sample.set_field(embedding, 'embedding')
    return samples


def attach_parts(samples: list[DataSample], outputs: dict[str, Tensor]) -> list[DataSample]:
    """Set ``part_maps`` (T, h, w) on each of ``samples``, if ``outputs`` has ``maps``."""
    if 'maps' in outputs:
        for sample, maps in zip(samples, outputs['maps'].detach().cpu(), strict=True):
            sample.set_field(maps, 'part_maps')
    return samples


def get_class_name(metainfo: dict, label: int) -> str | None:
    """Return the class name of ``label`` in ``metainfo``, or ``None`` if ``label`` is not a known class."""
    known_names = (metainfo.get('classes') or ())[: metainfo.get('num_known')]
    return known_names[label] if label < len(known_names) else None
