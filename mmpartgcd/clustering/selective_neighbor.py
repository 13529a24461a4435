"""CiPR's selective neighbor clustering (Hao et al., TMLR 2024)."""

import math

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from torch import Tensor

from .chunked_distance import find_knn_of_each_point
from .graphs import compute_edge_cosines, find_connected_components
from .kmeans import compute_cluster_means


def build_selective_neighbor_hierarchy(points: Tensor, labels: Tensor) -> list[Tensor]:
    """Return partitions (N,) of ``points`` from fine to coarse. No cluster contains two classes of ``labels``."""
    levels = [torch.arange(len(points), device=points.device)]
    max_length = math.inf
    while (num_clusters := int(levels[-1].max()) + 1) > 1:
        edges, distances, multiplicities = _build_cluster_graph(points, labels, levels[-1])
        lengths = distances * multiplicities
        if len(levels) == 1:
            max_length = lengths.max(initial=0)
        components = find_connected_components(edges[lengths <= max_length], num_clusters).to(points.device)
        num_components = int(components.max()) + 1
        if len(levels) > 1 and num_components in (1, num_clusters):
            break
        levels.append(components[levels[-1]])
        if num_components >= num_clusters - 1:
            break
    return levels[1:] or levels


def run_selective_neighbor_clustering(points: Tensor, labels: Tensor, num_clusters: int) -> Tensor:
    """Cluster ``points`` by merging the nearest adjacent clusters until ``num_clusters`` remain.

    Merging starts from the coarsest level of the hierarchy that has at least ``num_clusters`` clusters.
    """
    levels = [torch.arange(len(points), device=points.device), *build_selective_neighbor_hierarchy(points, labels)]
    clusters = next((level for level in reversed(levels) if level.max() >= num_clusters - 1), levels[0])
    for current_count in range(int(clusters.max()) + 1, num_clusters, -1):
        edges, distances, _ = _build_cluster_graph(points, labels, clusters)
        shortest_edge = edges[distances.argmin()]
        clusters = find_connected_components(shortest_edge[None], current_count).to(points.device)[clusters]
    return clusters


def _build_cluster_graph(points: Tensor, labels: Tensor, clusters: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the edges (E, 2) between ``clusters``, their cosine distances and their multiplicities (1 or 2).

    Two clusters are adjacent if one is the selected neighbor of the other, or if both select the same neighbor.
    """
    centers = F.normalize(compute_cluster_means(points, clusters), dim=1)
    num_clusters = len(centers)
    cluster_labels = labels.new_full((num_clusters,), -1).scatter_reduce(0, clusters, labels, 'amax')
    neighbors = _select_neighbors(centers, cluster_labels)
    selections = (np.ones(num_clusters), (np.arange(num_clusters), neighbors))
    adjacency = scipy.sparse.csr_array(selections, shape=(num_clusters, num_clusters)) + scipy.sparse.eye_array(
        num_clusters
    )
    links = scipy.sparse.triu(adjacency @ adjacency.T, k=1, format='coo')
    edges = np.column_stack(links.coords).astype(np.int64)
    distances = 1 - compute_edge_cosines(centers, torch.from_numpy(edges).to(centers.device))
    return edges, distances.cpu().numpy(), links.data


def _select_neighbors(centers: Tensor, cluster_labels: Tensor) -> np.ndarray:
    """Return the nearest neighbor of each of ``centers`` or, if it is labelled, its successor in a same-class chain."""
    neighbors = find_knn_of_each_point(centers, 1)[:, 0].cpu().numpy()
    for label in cluster_labels[cluster_labels >= 0].unique():
        members = (cluster_labels == label).nonzero()[:, 0]
        for group in members.split(math.ceil(math.sqrt(len(members)))):
            cosines = (centers[group] @ centers[group].T).cpu().numpy()
            chain = group.cpu().numpy()[_find_greedy_path(cosines)]
            neighbors[chain] = [*chain[1:], chain[-1]]
    return neighbors


def _find_greedy_path(cosines: np.ndarray) -> list[int]:
    """Return the path from node 0 that always continues to the most similar unvisited node. Overwrites ``cosines``."""
    path = [0]
    while len(path) < len(cosines):
        cosines[:, path[-1]] = -2
        path.append(int(cosines[path[-1]].argmax()))
    return path
