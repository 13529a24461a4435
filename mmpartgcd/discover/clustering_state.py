"""Storing the result of a clustering as a project's predictions."""

import json
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..clustering import ClassifiedMembers, NeighborGraph, Partition, Whitening
from .reader import ProjectReader


class ClusteringState(NamedTuple):
    """A finished clustering of N images. ``stability`` and ``is_confirmed`` are (N,)."""

    whitening: Whitening
    graph: NeighborGraph
    partition: Partition
    stability: Tensor
    members: ClassifiedMembers
    is_confirmed: Tensor


def store_clustering(
    project: ProjectReader, image_ids: list[int], state: ClusteringState, category_ids: list[int], run: int
) -> None:
    """Within a transaction, store ``state``. ``image_ids`` and ``category_ids`` map its indices to database ids."""
    database, predictions = project.database, state.members.predictions
    # A confirmed image is predicted by its nearest prototype, so that the prediction can disagree with the label.
    categories = predictions.categories.where(state.is_confirmed, state.partition.categories)
    runners_up = predictions.runners_up.where(categories == predictions.categories, predictions.categories)
    ids_by_index = dict(enumerate(category_ids))
    columns = (
        image_ids,
        map(ids_by_index.get, categories.tolist()),
        map(ids_by_index.get, runners_up.tolist()),
        predictions.confidence.tolist(),
        predictions.typicality.tolist(),
        state.stability.tolist(),
        state.partition.prototypes.tolist(),
        map(json.dumps, np.array(image_ids)[state.graph.neighbors.numpy()].tolist()),
        [run] * len(image_ids),
    )
    for table in ('predictions', 'nearest_categories'):
        database.execute(f'DELETE FROM {table}')
    database.upsert_rows('predictions', list(zip(*columns, strict=True)))
    # Discarded images are not clustered, but stay listed.
    database.execute(
        "INSERT OR IGNORE INTO predictions SELECT image_id, NULL, NULL, 0, 0, 1, 0, '[]', ? FROM files", run
    )
    nearest = enumerate(state.members.nearest_categories.tolist())
    pairs = [(category_ids[index], category_ids[other]) for index, other in nearest if other >= 0]
    database.upsert_rows('nearest_categories', pairs)
    database.set_arrays(mean=state.whitening.mean.numpy(), projection=state.whitening.projection.numpy())
    database.update_members()
