"""Mean shift on the unit sphere, and the clustering that CMS builds on it (Choi et al., CVPR 2024)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.onednn import linear
from .chunked_distance import split_row_chunks
from .matching import compute_labelled_accuracy
from .ward import build_ward_tree

_MAX_ROUNDS_WITHOUT_GAIN = 2


@torch.no_grad()
def compute_neighbor_mean(points: Tensor, memory: Tensor, num_neighbors: int) -> Tensor:
    """Return the mean (N, D) of the ``num_neighbors`` nearest rows of ``memory`` for each of ``points``.

    ``memory`` must be L2-normalized, and contain a feature of every point. As in CMS, the rows are ranked by inner
    product, and the first is assumed to be that feature and is excluded.
    """
    num_neighbors = min(num_neighbors, len(memory) - 1)
    if num_neighbors == 0:
        return points
    # find_knn would center ``memory`` in each call, which takes as long as the product for one training batch.
    chunks = split_row_chunks(points, len(memory))
    neighbors = torch.cat([linear(chunk, memory).topk(num_neighbors + 1).indices for chunk in chunks])
    return F.embedding_bag(neighbors[:, 1:], memory, mode='mean')


def apply_mean_shift(points: Tensor, num_neighbors: int = 8, weight: float = 0.5) -> Tensor:
    """Move all unit ``points`` simultaneously by ``weight`` towards the mean of their neighbors, and normalize."""
    return F.normalize(points.lerp(compute_neighbor_mean(points, points, num_neighbors), weight), dim=1)


def run_mean_shift_ward(
    points: Tensor, labels: Tensor, num_clusters: int, num_neighbors: int = 8, weight: float = 0.5, max_rounds: int = 20
) -> Tensor:
    """Alternate Ward's clustering and mean shift of ``points``. Return the clusters (N,) most accurate on ``labels``.

    A tie selects the later round. The search stops at ``max_rounds``, or after two consecutive rounds without a gain.
    """
    best_accuracy, rounds_without_gain = -1.0, 0
    for _ in range(max_rounds):
        clusters = build_ward_tree(points).cut_tree(num_clusters).to(points.device)
        accuracy = compute_labelled_accuracy(clusters, labels)
        rounds_without_gain = 0 if accuracy > best_accuracy else rounds_without_gain + 1
        if accuracy >= best_accuracy:
            best_clusters, best_accuracy = clusters, accuracy
        if rounds_without_gain == _MAX_ROUNDS_WITHOUT_GAIN:
            break
        points = apply_mean_shift(points, num_neighbors, weight)
    return best_clusters
