"""Hartigan's k-means, in which a labelled point is constrained to the prototypes of its class."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..utils.onednn import linear
from .chunked_distance import split_row_chunks

_MAX_ITERATIONS = 6
#: A point changes its cluster only if its cost falls by this fraction, so that near ties do not oscillate.
_MIN_RELATIVE_GAIN = 0.02


def _iter_costs(
    points: Tensor, weights: Tensor, prototypes: Tensor, prototype_count: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield chunks of indices (B,) into ``points`` and their costs (B, ``prototype_count``), inf for empty clusters.

    A unit point's cost for a cluster of n other points is n / (n + 1) times its squared distance to their mean. Unlike
    Lloyd's cost, it neither favors the current cluster nor keeps a cluster of one labelled point from growing. The
    mean is weighted by ``weights`` (N,), and n is the effective sample size.
    """
    sums = points.new_zeros(prototype_count + 1, points.shape[1])
    for rows in split_row_chunks(torch.arange(len(points)), points.shape[1]):
        sums.index_add_(0, prototypes[rows] + 1, points[rows] * weights[rows, None])
    totals, squares = ((prototypes + 1).bincount(values, prototype_count + 1)[1:] for values in (weights, weights**2))
    centers = sums[1:] / totals.clamp(min=1)[:, None]
    for rows in split_row_chunks(torch.arange(len(points)), prototype_count):
        distances = linear(-2 * points[rows], centers, centers.square().sum(dim=1) + 1).clamp_(min=0)
        own_weights = (prototypes[rows, None] == torch.arange(prototype_count)) * weights[rows, None]
        variances = ((totals - own_weights) ** 2 + squares - own_weights**2).clamp_(min=1)
        yield rows, (distances * totals**2 / variances).masked_fill_(totals == 0, torch.inf)


def compute_category_costs(points: Tensor, prototypes: Tensor, categories: Tensor) -> tuple[Tensor, Tensor]:
    """Return the lowest cost (N,) of ``points`` over the ``prototypes`` of their ``categories``, and over the rest."""
    prototype_categories = prototypes.new_zeros(int(prototypes.max()) + 1).scatter_(0, prototypes, categories)
    chunks = []
    for rows, costs in _iter_costs(points, torch.ones(len(points)), prototypes, len(prototype_categories)):
        is_own = categories[rows, None] == prototype_categories
        chunks.append([costs.masked_fill(mask, torch.inf).amin(dim=1) for mask in (~is_own, is_own)])
    own_costs, other_costs = map(torch.cat, zip(*chunks, strict=True))
    return own_costs, other_costs


def refine_prototypes(
    points: Tensor, prototypes: Tensor, prototype_categories: Tensor, labels: Tensor, weights: Tensor
) -> Tensor:
    """Reassign ``points`` (N, D) with ``weights`` among ``prototypes`` (N,), where -1 is unassigned.

    No category becomes empty.
    """
    for _ in range(_MAX_ITERATIONS):
        chunks = []
        for rows, costs in _iter_costs(points, weights, prototypes, len(prototype_categories)):
            costs[prototypes[rows, None] == torch.arange(costs.shape[1])] *= 1 - _MIN_RELATIVE_GAIN
            is_forbidden = (labels[rows, None] >= 0) & (labels[rows, None] != prototype_categories)
            chunks.append(costs.masked_fill_(is_forbidden, torch.inf).argmin(dim=1))
        updated = torch.cat(chunks)
        while (is_emptied := (prototypes >= 0) & (labels < 0) & ~torch.isin(prototypes, updated)).any():
            updated = prototypes.where(is_emptied, updated)
        if updated.equal(prototypes):
            break
        prototypes = updated
    return prototypes
