"""A logistic model of whether two clusters belong to one class."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .chunked_distance import find_knn_of_each_point
from .kmeans import compute_cluster_means
from .prototypes import NeighborGraph, reduce_for_search

_CANDIDATE_COUNT = 4
_MAX_SCALE_SAMPLES = 2000
_MAX_LABEL_EVIDENCE = 8
#: One weight for each column of :func:`compute_pair_features`, fitted on 50 species of CUB-200-2011.
_WEIGHTS = (1.77, -1.6, 1.0, -0.86, -0.78, -0.1)
_BIAS = 3.66
#: A pair has even odds, whatever its other features, at this cosine ratio and this relative gap.
_COINCIDENCE_RATIO, _COINCIDENCE_GAP = 0.85, 0.12
_COINCIDENCE_SLOPE = 60


class ClusterPairs(NamedTuple):
    """Cluster indices (P,) with ``first < second``, and the log-odds (P,) that each pair is one class."""

    first: Tensor
    second: Tensor
    logits: Tensor


def score_nearest_pairs(graph: NeighborGraph, clusters: Tensor, is_labelled: Tensor) -> ClusterPairs:
    """Score each of ``clusters`` (N,) against its four nearest. At least two are required, and none may be empty."""
    directions = F.normalize(compute_cluster_means(graph.points, clusters), dim=1)
    nearest = find_knn_of_each_point(reduce_for_search(directions), _CANDIDATE_COUNT)
    keys = _encode_pairs(torch.arange(len(nearest))[:, None], nearest, len(nearest)).unique()
    first, second = keys // len(nearest), keys % len(nearest)
    return ClusterPairs(first, second, score_pairs(graph, clusters, is_labelled, first, second))


def score_pairs(graph: NeighborGraph, clusters: Tensor, is_labelled: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Return the log-odds (P,) that clusters ``first`` and ``second`` are one class."""
    features = compute_pair_features(graph, clusters, is_labelled, first, second)
    # Parts of a class with hundreds of points share few neighbors, but their means nearly coincide.
    coincidence_logits = _COINCIDENCE_SLOPE * torch.minimum(
        features[:, 0] - _COINCIDENCE_RATIO, _COINCIDENCE_GAP - features[:, 1]
    )
    return torch.maximum(features @ torch.tensor(_WEIGHTS) + _BIAS, coincidence_logits)


def compute_pair_features(
    graph: NeighborGraph, clusters: Tensor, is_labelled: Tensor, first: Tensor, second: Tensor
) -> Tensor:
    """Return the features (P, 6) of the cluster pairs with the indices ``first`` (P,) and ``second`` (P,).

    The columns are the ratio of the mean inter-cluster cosine to the intra-cluster one; their difference divided by
    the intra-cluster variance; the log ratio of observed to expected inter-cluster edges in ``graph``; the log sizes
    of the smaller and the larger cluster; and the log-likelihood ratio for different ``is_labelled`` fractions, which
    indicate a known and a novel class.
    """
    sizes, means = clusters.bincount().float(), compute_cluster_means(graph.points, clusters)
    # One pseudo-pair at the typical nearest-neighbor cosine defines the within-cluster cosine of a singleton.
    sample = slice(None, None, max(1, len(clusters) // _MAX_SCALE_SAMPLES))
    neighbor_cosine = (graph.points[sample] * graph.points[graph.neighbors[sample, 0]]).sum(dim=1).mean()
    within = (means.square().sum(dim=1) * sizes**2 - sizes + neighbor_cosine) / (sizes * (sizes - 1) + 1)
    pair_within = (within[first].clamp(min=0.01) * within[second].clamp(min=0.01)).sqrt()
    across = (means[first] * means[second]).sum(dim=1)

    first_sizes, second_sizes = sizes[first], sizes[second]
    edge_keys = _encode_pairs(clusters[:, None], clusters[graph.neighbors], len(sizes)).flatten().sort().values
    pair_keys = _encode_pairs(first, second, len(sizes))
    edge_counts = torch.searchsorted(edge_keys, pair_keys, right=True) - torch.searchsorted(edge_keys, pair_keys)
    expected_counts = 2 * graph.neighbors.shape[1] * first_sizes * second_sizes / (first_sizes + second_sizes - 1)

    label_counts = clusters[is_labelled].bincount(minlength=len(sizes)).float()
    separate = _compute_binomial_log_likelihood(label_counts, sizes)
    pooled = _compute_binomial_log_likelihood(label_counts[first] + label_counts[second], first_sizes + second_sizes)
    columns = (
        across / pair_within,
        (pair_within - across) / (1 - pair_within).clamp(min=1e-3),
        ((edge_counts + 0.5) / expected_counts).log(),
        torch.minimum(first_sizes, second_sizes).log(),
        torch.maximum(first_sizes, second_sizes).log(),
        (separate[first] + separate[second] - pooled).clamp(max=_MAX_LABEL_EVIDENCE),
    )
    return torch.stack(columns, dim=1)


def _encode_pairs(first: Tensor, second: Tensor, cluster_count: int) -> Tensor:
    return torch.minimum(first, second) * cluster_count + torch.maximum(first, second)


def _compute_binomial_log_likelihood(successes: Tensor, trials: Tensor) -> Tensor:
    return torch.xlogy(successes, successes / trials) + torch.xlogy(trials - successes, 1 - successes / trials)
