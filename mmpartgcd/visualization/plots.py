"""Plots of image and part features."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor

from ..models.losses.contrastive import compute_pairwise_cosines
from ..models.losses.parts import compute_part_cosines
from .overlays import get_part_colors
from .tsne import compute_tsne_layout

_MAX_COLUMNS = 6


def _plot_tsne(features: Tensor, group_indices: np.ndarray, group_names: Sequence[str], title: str) -> Figure:
    x, y = compute_tsne_layout(F.normalize(features, dim=1)).T
    figure = Figure(figsize=(9, 6), dpi=120, layout='constrained')
    axes = figure.subplots(subplot_kw=dict(title=title, xticks=[], yticks=[]))
    handles = [
        axes.scatter(x[group_indices == index], y[group_indices == index], s=9, color=color)
        for index, color in enumerate(get_part_colors(len(group_names)))
    ]
    for text in figure.legend(handles, group_names, loc='outside right upper', markerscale=2).get_texts():
        text.set_parse_math(False)  # class names may contain dollar signs
    return figure


def plot_image_tsne(features: Tensor, class_names: Sequence[str]) -> Figure:
    """Plot a t-SNE of image ``features`` (N, C), colored by each image's entry in ``class_names``."""
    unique_names, group_indices = np.unique(class_names, return_inverse=True)
    return _plot_tsne(features, group_indices, unique_names.tolist(), 't-SNE of image features, by true class')


def plot_part_tsne(parts: Tensor, present: Tensor) -> Figure:
    """Plot a t-SNE of the ``parts`` (N, T, C) that are ``present`` (N, T), colored by part index."""
    part_names = [f'part {index}' for index in range(parts.shape[1])]
    return _plot_tsne(parts[present], present.nonzero()[:, 1].numpy(), part_names, 't-SNE of part features')


def plot_part_similarity(parts: Tensor, present: Tensor, features: Tensor, labels: Tensor) -> Figure:
    """Plot histograms of the minimum and maximum cosine between the ``present`` ``parts`` of image pairs.

    Pairs are from one class of ``labels``, or from a class and its nearest other class by mean ``features``.
    """
    classes = labels.unique(return_inverse=True)[1]
    class_sums = F.one_hot(classes).T.to(features) @ F.normalize(features, dim=1)
    nearest_classes = compute_pairwise_cosines(class_sums).fill_diagonal_(-2).argmax(dim=1)
    cosines, is_shared = compute_part_cosines(parts, present)
    min_cosines = cosines.masked_fill(~is_shared, 2).amin(dim=0)
    max_cosines = cosines.masked_fill(~is_shared, -2).amax(dim=0)
    is_valid_pair = is_shared.any(dim=0) & ~torch.eye(len(parts), dtype=torch.bool)
    is_same_class = is_valid_pair & (classes[:, None] == classes)
    is_nearest_class = is_valid_pair & (nearest_classes[classes, None] == classes)

    figure = Figure(figsize=(8, 5), dpi=120, layout='constrained')
    axes = figure.subplots(subplot_kw=dict(xlabel='cosine of corresponding parts', ylabel='density'))
    for name, values in {
        'same class, least similar part': min_cosines[is_same_class],
        'nearest other class, least similar part': min_cosines[is_nearest_class],
        'nearest other class, most similar part': max_cosines[is_nearest_class],
    }.items():
        axes.hist(values.numpy(), np.linspace(-1, 1, 101).tolist(), density=True, alpha=0.5, label=name)
    axes.legend()
    return figure


def plot_part_presence(present: Tensor, group_names: Sequence[str]) -> Figure:
    """Plot, for each distinct entry of ``group_names`` (N,), the mean of ``present`` (N, T) over its images."""
    unique_names, group_indices = np.unique(group_names, return_inverse=True)
    row_count = math.ceil(len(unique_names) / _MAX_COLUMNS)
    column_count = min(len(unique_names), _MAX_COLUMNS)
    num_parts = present.shape[1]
    figure = Figure(figsize=(2.6 * column_count, 0.4 + 1.6 * row_count), dpi=100, layout='constrained')
    figure.supxlabel('part')
    for index, name in enumerate(unique_names):
        axes = figure.add_subplot(row_count, column_count, index + 1, ylim=(0, 1))
        frequencies = present.numpy()[group_indices == index].mean(axis=0)
        axes.bar(range(num_parts), frequencies, color=get_part_colors(num_parts))
        axes.set_title(name, fontsize=9, parse_math=False)
        axes.locator_params(axis='x', integer=True)
    return figure
