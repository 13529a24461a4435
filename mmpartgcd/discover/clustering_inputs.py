"""Conversion of a project's decisions and predictions to the input tensors of clustering."""

import json
from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..utils.errors import InputError
from .database import NO_ANCHOR_GROUP
from .reader import ProjectReader

#: A category's prototype with fewer images than this, such as a single moved image, joins its largest one.
_MIN_PROTOTYPE_SIZE = 3

_SELECT_IMAGES = f"""
SELECT id, d.category_id, d.group_id, m.category_id, p.prototype, p.stability, p.neighbor_ids
FROM images LEFT JOIN members m ON m.image_id = id LEFT JOIN predictions p ON p.image_id = id
    -- An image that a clustering has moved out of its group's category no longer represents that category.
    LEFT JOIN decisions d ON d.image_id = id
        AND (d.group_id IS NULL
            OR d.group_id != {NO_ANCHOR_GROUP} AND d.category_id = ifnull(m.category_id, d.category_id))
WHERE id IN (SELECT image_id FROM files) AND (d.image_id IS NULL OR d.category_id IS NOT NULL)
    AND (? OR m.category_id IS NOT NULL)
ORDER BY thumbnail
"""


class ClusteringInputs(NamedTuple):
    """The clustering inputs of the N non-discarded images, sorted by content digest to be independent of paths.

    Categories are indices into ``category_ids``, or -1 for no category.
    """

    image_ids: list[int]
    #: The ``decided_count`` categories with a decision, and then the other current ones.
    category_ids: list[int]
    decided_count: int
    #: (N,) The category of the image's decision, and its group, which is -1 for a confirmed image.
    decisions: Tensor
    groups: Tensor
    #: (N,) The current category and prototype. A new image has none.
    categories: Tensor
    prototypes: Tensor
    #: (N,) and (N, k), from the last clustering. A neighbor that has since been discarded is the image itself.
    stability: Tensor
    neighbors: Tensor


def load_clustering_inputs(project: ProjectReader, include_new: bool = True) -> ClusteringInputs:
    """Load the clustering inputs of ``project``. Images without a category are included only if ``include_new``."""
    if not (rows := project.database.execute(_SELECT_IMAGES, include_new)):
        raise InputError(
            f'All images of the project {project.directory} are discarded, expected at least 1 to cluster. '
            'Move a discarded image to a category.'
        )
    image_ids, decisions, groups, categories, prototypes, stability, neighbor_lists = zip(*rows, strict=True)
    decided_ids = sorted(set(decisions) - {None})
    category_ids = decided_ids + sorted(set(categories) - {None, *decided_ids})
    category_indices = {category_id: index for index, category_id in enumerate(category_ids)}

    row_indices = {image_id: row for row, image_id in enumerate(image_ids)}
    neighbor_ids = [json.loads(text or '[]') for text in neighbor_lists]
    neighbors = np.arange(len(rows))[:, None].repeat(max(map(len, neighbor_ids)), axis=1)
    for row, ids in enumerate(neighbor_ids):
        present = [row_indices[image_id] for image_id in ids if image_id in row_indices]
        neighbors[row, : len(present)] = present

    return ClusteringInputs(
        list(image_ids),
        category_ids,
        len(decided_ids),
        torch.tensor([category_indices.get(category_id, -1) for category_id in decisions]),
        torch.tensor([group_id or -1 for group_id in groups]),
        torch.tensor([category_indices.get(category_id, -1) for category_id in categories]),
        _index_prototypes(list(zip(categories, prototypes, strict=True))),
        torch.tensor([1.0 if value is None else value for value in stability]),
        torch.from_numpy(neighbors),
    )


def _index_prototypes(keys: list[tuple[int | None, int | None]]) -> Tensor:
    """Assign a zero-based index to each distinct (category id, stored prototype) pair in ``keys``."""
    indices: dict[tuple, int] = {}
    largest_by_category: dict[int, int] = {}
    prototype_count = 0
    for (category_id, prototype), size in Counter(keys).most_common():
        if category_id is None:
            indices[category_id, prototype] = -1
        elif category_id in largest_by_category and size < _MIN_PROTOTYPE_SIZE:
            indices[category_id, prototype] = largest_by_category[category_id]
        else:
            indices[category_id, prototype] = prototype_count
            largest_by_category.setdefault(category_id, prototype_count)
            prototype_count += 1
    return torch.tensor([indices[key] for key in keys])
