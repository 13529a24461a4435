"""Plotting the papers' figures from a checkpoint. Ground-truth labels only select, color and group samples."""

from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.model import BaseModel
from torch import Tensor
from torch.utils.data import DataLoader

from ..datasets import SeededDataset, SeededIndex
from ..engine.feature_extraction import iter_batches, unwrap_model
from ..engine.hooks.overlays import validate_overlay_dataset
from ..utils.errors import InputError
from ..visualization import build_image_grid, overlay_parts, plots
from .inferencer import extract_part_outputs
from .training import build_test_runner

#: The number of classes, and of images per class, that each kind of figure samples.
_SAMPLE_COUNTS = {
    'overlays': (6, 4),
    'part-tsne': (10, 60),
    'image-tsne': (10, 60),
    'part-similarity': (50, 60),
    'part-presence': (200, 60),
}
_SUFFIXES = ('.png', '.jpg', '.jpeg', '.pdf')


def draw_figure(kind: str, cfg: Config, checkpoint: str | Path, output_path: str | Path) -> None:
    """Plot a figure of ``checkpoint`` on a sample of ``cfg.test_dataloader``, and save it to ``output_path``.

    ``kind`` is one of the figure types that ``mmpartgcd figure --help`` lists.
    """
    if kind not in _SAMPLE_COUNTS:
        raise InputError(f'Unknown figure kind {kind!r}. Expected one of {", ".join(_SAMPLE_COUNTS)}.')
    if Path(output_path).suffix.lower() not in _SUFFIXES:
        raise InputError(f'The output path {output_path} must end in one of {", ".join(_SUFFIXES)}.')
    runner = build_test_runner(cfg, checkpoint, 'figures')
    runner.load_or_resume()
    model, loader = unwrap_model(runner).eval(), runner.test_dataloader
    dataset = loader.dataset
    validate_overlay_dataset(dataset)

    labels = np.array([info['gt_label'] for info in dataset.data_list if info.get('pass_name') is None])
    indices = _sample_indices(labels, *_SAMPLE_COUNTS[kind], np.random.default_rng(runner.seed))
    if kind != 'image-tsne' and 'parts' not in _extract_batches(model, loader, indices[:1])[0]:
        raise InputError(
            f'kind={kind!r} requires a model with a part neck, but {type(model).__name__} outputs no "parts". Use an '
            'APL or PDiscoNet config.'
        )
    if kind != 'overlays':
        runner.call_hook('before_extract_features', loader=loader)
    batches = _extract_batches(model, loader, indices)

    Path(output_path).parent.mkdir(parents=True, exist_ok=True)
    if kind == 'overlays':
        images = [dataset.load_first_view(SeededIndex(index, 0)) for index in indices]
        part_maps = [maps for batch in batches for maps in batch['maps']]
        build_image_grid(list(map(overlay_parts, images, part_maps, strict=True))).save(output_path)
    else:
        _save_plot(kind, batches, labels[indices], dataset, output_path)


def _sample_indices(labels: np.ndarray, class_count: int, image_count: int, rng: np.random.Generator) -> list[int]:
    """Return the indices of up to ``image_count`` random images of each of ``class_count`` random classes."""
    indices = []
    for label in rng.permutation(np.unique(labels))[:class_count]:
        indices += rng.permutation(np.flatnonzero(labels == label))[:image_count].tolist()
    return indices


@torch.no_grad()
def _extract_batches(model: BaseModel, loader: DataLoader, indices: list[int]) -> list[dict[str, Tensor]]:
    batches = (extract_part_outputs(model, **batch) for batch in iter_batches(model, loader, indices, seed=0))
    return [{name: value.cpu() for name, value in outputs.items()} for outputs in batches]


def _save_plot(
    kind: str, batches: list[dict[str, Tensor]], labels: np.ndarray, dataset: SeededDataset, output_path: str | Path
) -> None:
    def concatenate_output(name: str) -> Tensor:
        return torch.cat([outputs[name] for outputs in batches])

    if kind == 'image-tsne':
        figure = plots.plot_image_tsne(concatenate_output('features'), [dataset.CLASSES[label] for label in labels])
    elif kind == 'part-tsne':
        figure = plots.plot_part_tsne(concatenate_output('parts'), concatenate_output('present'))
    elif kind == 'part-similarity':
        parts, present, features = map(concatenate_output, ('parts', 'present', 'features'))
        figure = plots.plot_part_similarity(parts, present, features, torch.from_numpy(labels))
    else:
        group_names = dataset.metainfo.get('supercategories', dataset.CLASSES)
        figure = plots.plot_part_presence(concatenate_output('present'), [group_names[label] for label in labels])
    figure.savefig(output_path)
