"""Pseudo-labelers, which the ``PseudoLabels`` state runs on the whole training set before each epoch.

``forward`` takes one model output (N, ...), the visible ``labels`` (N,), the ``epoch`` and the run's ``seed``. It
returns the tensors declared in ``output_shapes``, where a leading ``'B'`` stands for one row per image.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import clustering
from ..registry import MODELS
from ..structures.outputs import Shape
from ..utils.seeding import derive_seed

_LABEL_SHAPES: dict[str, Shape] = {'pseudo_labels': ('B',)}
_PROTOTYPE_SHAPES = _LABEL_SHAPES | {'prototypes': ('K', 'C'), 'temperatures': ('K',)}


@MODELS.register_module()
class BalancedClusters(nn.Module):
    """Computes ``pseudo_labels`` (N,) by semi-supervised balanced k-means on L2-normalized ``features`` (InfoSieve).

    Args:
        num_classes: The number of clusters.
        restarts: The number of k-means initializations.
        balance: Constrain the clusters to equal sizes.
    """

    output_shapes = _LABEL_SHAPES

    def __init__(self, num_classes: int, restarts: int = 10, balance: bool = True) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.restarts = restarts
        self.balance = balance

    def cluster_features(self, features: Tensor, labels: Tensor, seed: int) -> clustering.Clustering:
        points = F.normalize(features, dim=1)
        return clustering.run_balanced_kmeans(points, self.num_classes, labels, self.restarts, seed, self.balance)

    def forward(self, features: Tensor, labels: Tensor, epoch: int, seed: int) -> dict[str, Tensor]:
        return {'pseudo_labels': self.cluster_features(features, labels, derive_seed(seed, epoch)).clusters}


@MODELS.register_module()
class ClusterHierarchy(BalancedClusters):
    """Computes cluster indices ``levels`` (N, L) and ``radii`` (N, L), as in the SelEx authors' corrected code.

    Level 0 is balanced k-means. Level l clusters its centers into about 1 / 2^l as many groups.

    Args:
        interval: The number of epochs after which the next coarser level is added.
    """

    output_shapes = {'levels': ('B', 'L'), 'radii': ('B', 'L')}

    def __init__(self, num_classes: int, interval: int = 10, balance: bool = True) -> None:
        super().__init__(num_classes, restarts=1, balance=balance)
        self.interval = interval

    def forward(self, features: Tensor, labels: Tensor, epoch: int, seed: int) -> dict[str, Tensor]:
        finest = self.cluster_features(features, labels, derive_seed(seed, epoch))
        num_known = int(labels.max()) + 1
        num_novel = self.num_classes - num_known
        num_levels = min(num_known.bit_length(), epoch // self.interval + 1)
        levels = [finest.clusters]
        radii = [compute_cluster_radii(finest.centers)[finest.clusters]]
        for level in range(1, num_levels):
            num_groups = min((num_known >> level) + max(num_novel >> level, 1), self.num_classes)
            groups = clustering.run_kmeans(finest.centers, num_groups, seed=seed)
            levels.append(groups.clusters[finest.clusters])
            radii.append(compute_cluster_radii(groups.centers)[levels[-1]])
        return {'levels': torch.stack(levels, dim=1), 'radii': torch.stack(radii, dim=1)}


def compute_cluster_radii(centers: Tensor) -> Tensor:
    """Return half the distance (K,) from each of ``centers`` (K, C) to the nearest other center."""
    return torch.cdist(centers, centers).fill_diagonal_(torch.inf).amin(dim=1) / 2


@MODELS.register_module()
class SelectiveNeighborClusters(nn.Module):
    """Computes ``pseudo_labels`` (N,) as the second level of selective neighbor clustering of ``features`` (CiPR)."""

    output_shapes = _LABEL_SHAPES

    def forward(self, features: Tensor, labels: Tensor, epoch: int, seed: int) -> dict[str, Tensor]:
        levels = clustering.build_selective_neighbor_hierarchy(features, labels)
        return {'pseudo_labels': levels[min(1, len(levels) - 1)]}


@MODELS.register_module()
class SplitMergeClusters(nn.Module):
    """Clusters ``features`` by k-means, then splits and merges the clusters, as in GPC.

    Returns ``pseudo_labels`` (N,), ``prototypes`` (K, C) and ``temperatures`` (K,).

    Args:
        num_classes: The initial number of clusters in every epoch.
    """

    output_shapes = _PROTOTYPE_SHAPES

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.num_classes = num_classes

    def forward(self, features: Tensor, labels: Tensor, epoch: int, seed: int) -> dict[str, Tensor]:
        points = F.normalize(features, dim=1)
        initial = clustering.run_kmeans(points, self.num_classes, labels, seed=seed)
        centers = clustering.split_and_merge_clusters(points, labels, initial, derive_seed(seed, epoch))
        clusters = labels.where(labels >= 0, clustering.assign_to_centers(points, centers))
        # Most midpoints receive no image. Their temperature would be about 0, and their logits would dominate the loss.
        used_indices, clusters = clusters.unique(return_inverse=True)
        centers = centers[used_indices]
        temperatures = clustering.compute_cluster_concentrations(points, clusters, centers)
        return {'pseudo_labels': clusters, 'prototypes': F.normalize(centers, dim=1), 'temperatures': temperatures}


@MODELS.register_module()
class GraphCommunities(nn.Module):
    """Clusters ``features`` by Infomap on a k-NN graph, as in DCCL.

    Returns ``pseudo_labels`` (N,), ``prototypes`` (K, C) and ``temperatures`` (K,).

    Args:
        num_neighbors: The number of nearest neighbors k per node.
        threshold: The minimum cosine similarity of an edge.
        min_cluster_size: Images in smaller communities get the pseudo-label -1.
        temperature: The softmax temperature of every prototype.
    """

    output_shapes = _PROTOTYPE_SHAPES

    def __init__(
        self, num_neighbors: int = 14, threshold: float = 0.6, min_cluster_size: int = 5, temperature: float = 0.05
    ) -> None:
        super().__init__()
        self.num_neighbors = num_neighbors
        self.threshold = threshold
        self.min_cluster_size = min_cluster_size
        self.temperature = temperature

    def forward(self, features: Tensor, labels: Tensor, epoch: int, seed: int) -> dict[str, Tensor]:
        graph = clustering.build_knn_graph(features, labels, self.num_neighbors, self.threshold)
        clusters = clustering.find_communities(*graph, len(features), self.min_cluster_size)
        centers = clustering.compute_cluster_means(features, clusters, max(int(clusters.max()) + 1, 1))
        temperatures = torch.full_like(centers[:, 0], self.temperature)
        return {'pseudo_labels': clusters, 'prototypes': F.normalize(centers, dim=1), 'temperatures': temperatures}


@MODELS.register_module()
class MeanUncertainty(nn.Module):
    """Computes the scalar ``uncertainty`` of ORCA from ``logits`` (N, K).

    It is 1 minus the mean maximum softmax probability of the unlabeled images.

    Args:
        temperature: The softmax temperature.
    """

    output_shapes = {'uncertainty': ()}

    def __init__(self, temperature: float = 0.1) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, logits: Tensor, labels: Tensor, epoch: int, seed: int) -> dict[str, Tensor]:
        probabilities = (logits[labels < 0] / self.temperature).softmax(dim=1)
        return {'uncertainty': 1 - probabilities.amax(dim=1).mean()}
