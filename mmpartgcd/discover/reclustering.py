"""Clustering a project's images under the user's decisions, and storing the predictions."""

import json
import math
from typing import Literal

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from ..clustering import (
    Constraints,
    Partition,
    build_neighbor_graph,
    classify_members,
    cluster_graph,
    compute_stability,
    extend_neighbor_graph,
    score_structural_errors,
    update_partition,
)
from ..utils.bisection import rank_by_typicality
from ..utils.errors import InputError
from .clustering_inputs import ClusteringInputs, load_clustering_inputs
from .clustering_state import ClusteringState, store_clustering
from .decisions import MAX_ANCHORS_PER_GROUP
from .metric import fit_metric, load_metric
from .names import NameIndex
from .project import Project
from .question_planning import plan_questions

#: Above this many images, a refinement reuses the metric and the neighbors, whose search is quadratic.
_MAX_REFITTED_IMAGES = 10_000


def validate_class_count(num_classes: int, known_count: int, unlabelled_count: int) -> None:
    lowest, highest = max(known_count, 1), known_count + unlabelled_count
    if not lowest <= num_classes <= highest:
        raise InputError(
            f'num_classes={num_classes} must be from {lowest} to {highest}, for {known_count} categories with labels '
            f'or edits and {unlabelled_count} unlabelled images.'
        )


def recluster_project(project: Project, mode: Literal['restart', 'refine'], num_classes: int | None = None) -> None:
    """Replace the predictions and questions of ``project``. Other threads may read and edit during the computation.

    Args:
        mode: ``'restart'`` clusters from the decisions alone, into ``num_classes`` or an estimated number of
            categories. ``'refine'`` starts from the current categories, and adds categories for new images.
    """
    database = project.database
    with database.transaction():
        inputs = load_clustering_inputs(project)
        features = project.load_features(inputs.image_ids)
        # A group that is decided from now on takes precedence over this run's predictions.
        run, edit_count = database.get_setting('run', 0) + 1, database.get_setting('edit_count', 0)
        database.set_settings(run=run)
    labels = _select_labels(inputs, features)
    if num_classes is not None:
        validate_class_count(num_classes, inputs.decided_count, int((labels < 0).sum()))
    constraints = Constraints(labels, (labels >= 0) & (inputs.groups >= 0))
    if mode == 'refine' and len(labels) > _MAX_REFITTED_IMAGES:
        whitening = load_metric(database)
        graph = extend_neighbor_graph(whitening(torch.from_numpy(features)), inputs.neighbors)
    else:
        whitening = fit_metric(database, torch.from_numpy(features), labels)
        graph = build_neighbor_graph(whitening(torch.from_numpy(features)))
    del features
    if mode == 'refine':
        partition = update_partition(graph, constraints, Partition(inputs.prototypes, inputs.categories))
    else:
        partition = cluster_graph(graph, constraints, num_classes)
    errors = score_structural_errors(graph, partition, constraints.is_labelled)
    stability = compute_stability(partition, errors)
    members = classify_members(graph, partition, stability)
    with database.transaction():
        category_ids = _identify_categories(project, inputs, partition.categories)
        state = ClusteringState(whitening, graph, partition, stability, members, constraints.is_labelled)
        store_clustering(project, inputs.image_ids, state, category_ids, run)
        questions = plan_questions(project, inputs.image_ids, state, errors, category_ids)
        database.execute('DELETE FROM questions')
        database.upsert_rows('questions', [(None, json.dumps(question[1:])) for question in questions])
        database.set_settings(clustered_edit_count=edit_count)


def _select_labels(inputs: ClusteringInputs, features: np.ndarray) -> Tensor:
    """Return the constraint labels (N,) of ``inputs``: the confirmed images, and the anchors of each group."""
    labels = inputs.decisions.where(inputs.groups < 0, -1)
    grouped_rows = (inputs.groups >= 0).nonzero()[:, 0]
    groups, order = inputs.groups[grouped_rows].sort(stable=True)
    for rows in grouped_rows[order].split(groups.unique(return_counts=True)[1].tolist()):
        anchor_count = min(math.ceil(len(rows) / 2), MAX_ANCHORS_PER_GROUP)
        anchors = rows[rank_by_typicality(features[rows.numpy()])[:anchor_count]]
        labels[anchors] = inputs.decisions[anchors]
    return labels


def _identify_categories(project: Project, inputs: ClusteringInputs, categories: Tensor) -> list[int]:
    """Return the category id of each cluster index in ``categories`` (N,).

    A cluster without decisions takes the id of the current category that it overlaps most, one to one, if they
    share at least half of the smaller one. The others receive new ids, by descending size.
    """
    offset, sizes = inputs.decided_count, categories.bincount()
    previous_count = len(inputs.category_ids) - offset
    previous_sizes = inputs.categories[inputs.categories >= 0].bincount(minlength=len(inputs.category_ids))
    is_free = (categories >= offset) & (inputs.categories >= offset)
    overlaps = np.zeros((len(sizes) - offset, previous_count), np.int32)
    np.add.at(overlaps, (categories[is_free].numpy() - offset, inputs.categories[is_free].numpy() - offset), 1)
    category_ids = dict(enumerate(inputs.category_ids[:offset]))
    for row, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
        if 2 * overlaps[row, column] >= max(min(sizes[offset + row], previous_sizes[offset + column]), 1):
            category_ids[offset + row] = inputs.category_ids[offset + column]
    names = NameIndex(project.database)
    for index in sizes.argsort(descending=True, stable=True).tolist():
        if index not in category_ids and sizes[index] > 0:
            category_ids[index] = names.create_category()
    return [category_ids.get(index, 0) for index in range(len(sizes))]
