"""Pairwise distances in row chunks, so that the full distance matrix is never allocated."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..utils.onednn import linear

_MAX_CHUNK_ELEMENTS = 2**23
_MIN_CHUNK_ROWS = 512


def split_row_chunks(rows: Tensor, column_count: int) -> tuple[Tensor, ...]:
    """Split ``rows`` along dimension 0, so that a (chunk size, ``column_count``) matrix has a bounded size."""
    if torch.compiler.is_exporting():  # the number of chunks would fix the batch size
        return (rows,)
    return rows.split(max(_MIN_CHUNK_ROWS, _MAX_CHUNK_ELEMENTS // max(column_count, 1)))


def iter_shifted_squared_distances(points: Tensor, references: Tensor) -> Iterator[Tensor]:
    """Yield row chunks of the squared distances (N, M) to ``references``, up to an additive constant per row.

    Centering ``references`` preserves the ordering in float32 when the distances are small relative to the norms.
    """
    mean = references.mean(dim=0)
    centered = references - mean
    offsets = (centered * (centered + 2 * mean)).sum(dim=1)
    weight = -2 * centered
    return (linear(chunk, weight, offsets) for chunk in split_row_chunks(points, len(centered)))


def find_knn(queries: Tensor, references: Tensor, num_neighbors: int, excluded_indices: Tensor | None = None) -> Tensor:
    """Return the indices (N, ``num_neighbors``) of each query's nearest ``references`` (M, D), nearest first.

    The distance is Euclidean, which for unit vectors orders as the cosine similarity does.

    Args:
        excluded_indices: (N,) The row of ``references`` that each query must not return, or -1 for none.
    """
    neighbor_chunks, start = [], 0
    for distances in iter_shifted_squared_distances(queries, references):
        if excluded_indices is not None:
            excluded = excluded_indices[start : start + len(distances), None]
            columns = excluded.clamp(min=0)
            distances.scatter_(1, columns, distances.gather(1, columns).masked_fill(excluded >= 0, torch.inf))
        neighbor_chunks.append(distances.topk(num_neighbors, largest=False).indices)
        start += distances.shape[0]  # len() would fix the batch size of an exported graph
    return torch.cat(neighbor_chunks)


def find_knn_of_each_point(points: Tensor, num_neighbors: int) -> Tensor:
    """Return the indices (N, min(``num_neighbors``, N - 1)) of each point's nearest other ``points``."""
    own_indices = torch.arange(len(points), device=points.device)
    return find_knn(points, points, min(num_neighbors, len(points) - 1), own_indices)
