"""Ward's agglomerative clustering, with memory linear in the number of points."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..utils.errors import InputError
from ..utils.onednn import linear
from .chunked_distance import split_row_chunks
from .graphs import find_connected_components

_NUM_CANDIDATES = 12
_COMPACTION_THRESHOLD = 0.9


class WardTree(NamedTuple):
    """A dendrogram. Each row of ``merges`` (N - 1, 2) holds one point of each merged cluster, by ascending cost."""

    merges: np.ndarray

    def cut_tree(self, num_clusters: int) -> Tensor:
        """Return each point's cluster index (N,) after the first N - ``num_clusters`` merges."""
        num_points = len(self.merges) + 1
        if not 1 <= num_clusters <= num_points:
            raise InputError(f'num_clusters must be in [1, {num_points}], the number of points, got {num_clusters}.')
        return find_connected_components(self.merges[: num_points - num_clusters], num_points)


def build_ward_tree(points: Tensor) -> WardTree:
    """Build the dendrogram of ``points`` (N, D) by merging all reciprocal nearest clusters in each round.

    Ward's linkage is reducible: a merge never decreases the cost to a third cluster. The result therefore equals
    that of the sequential algorithm, and a cluster whose nearest neighbor was merged requires a full search only if
    all its cached candidates cost more than the bound from its previous search.
    """
    if not points.isfinite().all():  # no pair would be reciprocal, so the rounds would never end
        raise InputError('The features to cluster contain NaN or infinity. Check the weights for divergence.')
    centers = points - points.mean(dim=0)
    representatives = torch.arange(len(points), device=points.device)
    sizes, costs, bounds = (points.new_full((len(points),), value) for value in (1, 0, -1))
    nearest, candidates = representatives.clone(), representatives[:, None].repeat(1, _NUM_CANDIDATES)
    is_stale = sizes > 0
    merges, merge_costs = [representatives.new_zeros(0, 2)], [costs[:0].clone()]

    def select_nearest_candidates(rows: Tensor) -> None:
        """Update ``nearest`` and ``costs`` at ``rows`` from differences, which are more precise than dot products."""
        for chunk in split_row_chunks(rows, _NUM_CANDIDATES * centers.shape[1]):
            indices = candidates[chunk]
            squared_distances = (centers[indices] - centers[chunk, None]).square_().sum(dim=2)
            chunk_costs = squared_distances / (1 / sizes[chunk, None] + 1 / sizes[indices])
            costs[chunk], best = chunk_costs.masked_fill_(indices == chunk[:, None], torch.inf).min(dim=1)
            nearest[chunk] = indices.gather(1, best[:, None])[:, 0]

    def search_candidates(rows: Tensor, active_count: int) -> None:
        """Update ``candidates`` and ``bounds`` by comparing ``rows`` with all active clusters."""
        squared_norms = torch.linalg.vector_norm(centers, dim=1).square().where(sizes > 0, torch.inf)
        for chunk in split_row_chunks(rows, len(centers)):
            chunk_costs = linear(-2 * centers[chunk], centers, squared_norms).add_(squared_norms[chunk, None])
            chunk_costs /= 1 / sizes[chunk, None] + 1 / sizes.clamp(min=1)
            chunk_costs.scatter_(1, chunk[:, None], torch.inf)
            top = chunk_costs.topk(min(_NUM_CANDIDATES, active_count - 1), largest=False)
            candidates[chunk] = top.indices[:, torch.arange(_NUM_CANDIDATES) % top.indices.shape[1]]
            bounds[chunk] = top.values[:, -1]

    while (active_count := int((is_active := sizes > 0).sum())) > 1:
        if active_count < _COMPACTION_THRESHOLD * len(sizes):  # compaction copies every array, so it is amortized
            new_indices = is_active.cumsum(dim=0) - 1
            nearest, candidates = new_indices[nearest[is_active]], new_indices[candidates[is_active]]
            centers, sizes, costs, bounds, representatives, is_stale = (
                array[is_active] for array in (centers, sizes, costs, bounds, representatives, is_stale)
            )
        rows = torch.arange(len(sizes), device=points.device)
        select_nearest_candidates(rows[is_stale])
        unresolved = rows[is_stale & (costs > bounds)]
        search_candidates(unresolved, active_count)
        select_nearest_candidates(unresolved)

        targets = rows[(sizes > 0) & (nearest[nearest] == rows) & (rows < nearest)]
        if len(targets) == 0:  # ties or rounding errors left no reciprocal pair
            targets = costs.where(sizes > 0, torch.inf).argmin()[None]
        sources = nearest[targets]
        merges.append(torch.stack([representatives[targets], representatives[sources]], dim=1))
        merge_costs.append(costs[targets])
        sizes[targets] += sizes[sources]
        centers[targets] = centers[targets].lerp(centers[sources], (sizes[sources] / sizes[targets])[:, None])
        sizes[sources], bounds[targets] = 0, -1

        is_merged = torch.isin(rows, torch.cat([targets, sources]))
        is_stale = (is_merged | is_merged[nearest]) & (sizes > 0)
        candidates = rows.index_put((sources,), targets)[candidates]
    return WardTree(torch.cat(merges)[torch.cat(merge_costs).argsort(stable=True)].cpu().numpy())
