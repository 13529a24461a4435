"""Graph construction and graph clustering."""

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.errors import InputError
from .chunked_distance import find_knn_of_each_point, split_row_chunks


def find_connected_components(edges: np.ndarray, num_nodes: int) -> Tensor:
    """Return each node's component index under ``edges`` (E, 2). Components are ordered by their lowest node."""
    graph = scipy.sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(num_nodes, num_nodes))
    return torch.from_numpy(scipy.sparse.csgraph.connected_components(graph, directed=False)[1]).long()


def compute_edge_cosines(unit_points: Tensor, edges: Tensor) -> Tensor:
    """Return the cosine similarity (E,) of the two ``unit_points`` that each of ``edges`` (E, 2) joins."""
    chunks = split_row_chunks(edges, 2 * unit_points.shape[1])
    return torch.cat([unit_points[chunk].prod(dim=1).sum(dim=1) for chunk in chunks])


def build_knn_graph(points: Tensor, labels: Tensor, num_neighbors: int, min_cosine: float) -> tuple[Tensor, Tensor]:
    """Return DCCL's directed edges (E, 2) to the nearest neighbors above ``min_cosine``, and their weights (E,).

    An edge's weight is its cosine. Between labelled points of one class it is the source node's highest cosine.
    """
    unit_points = F.normalize(points, dim=1)
    targets = find_knn_of_each_point(unit_points, num_neighbors)
    sources = torch.arange(len(points), device=points.device)[:, None].expand_as(targets)
    edges = torch.stack([sources, targets], dim=2)  # (N, k, 2)
    cosines = compute_edge_cosines(unit_points, edges.flatten(0, 1)).view_as(targets)
    is_same_class = (labels[targets] == labels[sources]) & (labels[sources] >= 0)
    weights = torch.where(is_same_class, cosines[:, :1], cosines)
    is_kept = cosines >= min_cosine
    return edges[is_kept], weights[is_kept]


def find_communities(edges: Tensor, weights: Tensor, num_nodes: int, min_size: int) -> Tensor:
    """Return each node's community under two-level directed Infomap on ``edges`` (E, 2) with ``weights`` (E,).

    Nodes of a community with fewer than ``min_size`` nodes receive -1.
    """
    try:
        from infomap import Infomap
    except ImportError as error:
        raise InputError("DCCL requires the infomap package. Run: pip install 'mmpartgcd[infomap]'") from error
    communities = torch.full((num_nodes,), -1)
    if len(edges):
        graph = Infomap(two_level=True, directed=True, silent=True)
        graph.add_links((*edge, weight) for edge, weight in zip(edges.tolist(), weights.tolist(), strict=True))
        graph.run()
        nodes, modules = torch.tensor(list(graph.get_modules().items())).T
        is_kept = modules.bincount() >= min_size
        community_by_module = is_kept.cumsum(dim=0) * is_kept - 1
        communities[nodes] = community_by_module[modules]
    return communities.to(edges.device)
