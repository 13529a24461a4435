"""Category assignment by mean shift and Ward's agglomerative clustering, as in CMS."""

from typing import Any

from torch import Tensor

from ...clustering import build_ward_tree, remap_clusters_to_known_classes, run_mean_shift_ward
from ...clustering.tree_cuts import select_cluster_count
from ...registry import MODELS
from .base import Assigner


@MODELS.register_module()
class WardAssigner(Assigner):
    """Iterated mean shift and Ward's agglomerative clustering (Choi et al., CVPR 2024).

    Every training image is an anchor, so a new image receives the category of its nearest neighbor. The estimated
    class count is the cut of the unshifted dendrogram that maximizes the labelled images' accuracy. The authors
    score the cuts on labelled test images, novel classes included, which are not available in practice.

    Args:
        num_neighbors: The number of nearest neighbors that a mean-shift step averages.
        weight: The interpolation weight of that average.
    """

    def __init__(self, num_classes: int, num_neighbors: int = 8, weight: float = 0.5, **kwargs: Any) -> None:
        super().__init__(num_classes, **kwargs)
        self.num_neighbors = num_neighbors
        self.weight = weight

    def estimate_class_count(self, points: Tensor, labels: Tensor, min_count: int, max_count: int, seed: int) -> int:
        return select_cluster_count(build_ward_tree(points), labels, min_count, max_count)

    def compute_anchors(self, points: Tensor, labels: Tensor, num_clusters: int, seed: int) -> tuple[Tensor, Tensor]:
        clusters = run_mean_shift_ward(points, labels, num_clusters, self.num_neighbors, self.weight)
        return points, remap_clusters_to_known_classes(clusters, labels, num_clusters)[clusters]
