"""Assigning images to a project's categories without adding them to it."""

from pathlib import Path

import numpy as np
import torch

from ..clustering import NeighborGraph, classify_queries, find_outliers, pool_queries
from .assignments_csv import list_file_records
from .clustering_inputs import load_clustering_inputs
from .encoder_config import find_model_path
from .encoder_inputs import BATCH_SIZE, split_batches
from .functional_encoder import compute_features, is_encoder_supported
from .metric import load_channel_scales, load_metric
from .model_file import read_model_file
from .project import Project
from .records import Assignment


def predict_thumbnails(project: Project, directory: Path, names: set[str]) -> dict[str, Assignment]:
    """Return an assignment for each thumbnail of ``names`` in ``directory``: the stored one, or else a prediction."""
    assignments = {record.thumbnail: record.assignment for record in list_file_records(project)}
    if new_paths := [directory / name for name in sorted(names - assignments.keys())]:
        model_path = find_model_path(project.directory, project.database.get_setting('encoder'))
        features = _compute_image_features(model_path, new_paths)
        assignments |= zip((path.name for path in new_paths), predict_features(project, features), strict=True)
    return assignments


def _compute_image_features(model_path: Path, paths: list[Path]) -> np.ndarray:
    if len(paths) <= BATCH_SIZE and is_encoder_supported(saved := read_model_file(model_path)):
        return compute_features(saved, paths)
    from .encoder import Encoder

    encoder = Encoder.load(model_path)
    return np.concatenate([encoder.encode_images(batch).features for batch in split_batches(paths)])


def predict_features(project: Project, features: np.ndarray) -> list[Assignment]:
    """Classify the unit ``features`` (N, D) of new images. The assignments have empty paths.

    The prototypes are computed from the current categories, so they reflect every edit. A rejected image has no
    category, and its best match is the runner-up. Similar images in ``features`` are evidence for each other's
    rejection, but do not affect each other's best match.
    """
    database = project.database
    with database.transaction():
        inputs = load_clustering_inputs(project, include_new=False)
        categories = {category.id: category for category in project.list_categories()}
        whitening, scales = load_metric(database), load_channel_scales(database)
        points = torch.from_numpy(project.load_features(inputs.image_ids))
    queries = torch.from_numpy(features).float()
    graph, whitened_queries = NeighborGraph(whitening(points), inputs.neighbors), whitening(queries)
    neighbors = graph.find_neighbors(whitened_queries)
    result = classify_queries(
        whitened_queries, neighbors, graph, inputs.prototypes, inputs.categories, inputs.stability
    )
    # Formats 1 and 2 predicted a category for every image, and do so until their first clustering.
    is_rejected = torch.zeros(len(queries), dtype=torch.bool)
    if scales is not None:
        category_sizes = inputs.categories.bincount()[result.categories]
        pools = pool_queries(graph.points, whitened_queries, neighbors, category_sizes)
        del graph
        points = points.sub_(whitening.mean).mul_(scales)
        is_rejected = find_outliers(points, inputs.prototypes, (queries - whitening.mean) * scales, pools)
    columns = (result.categories, result.runners_up, result.confidence, is_rejected)
    assignments = []
    for best, runner_up, confidence, rejected in zip(*(column.tolist() for column in columns), strict=True):
        category = categories[inputs.category_ids[best]]
        runner_up_name = categories[inputs.category_ids[runner_up]].name if runner_up >= 0 else ''
        if rejected:
            assignments.append(Assignment('', '', False, 0.0, category.name))
        else:
            assignments.append(Assignment('', category.name, category.is_known, round(confidence, 3), runner_up_name))
    return assignments
