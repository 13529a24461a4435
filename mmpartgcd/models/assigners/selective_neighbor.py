"""Category assignment by selective neighbor clustering, as in CiPR."""

from torch import Tensor

from ...clustering import remap_clusters_to_known_classes, run_selective_neighbor_clustering
from ...registry import MODELS
from .base import Assigner


@MODELS.register_module()
class SelectiveNeighborAssigner(Assigner):
    """Selective neighbor clustering (Hao et al., TMLR 2024).

    Every training image is an anchor, so a new image receives the category of its nearest neighbor.
    """

    def compute_anchors(self, points: Tensor, labels: Tensor, num_clusters: int, seed: int) -> tuple[Tensor, Tensor]:
        clusters = run_selective_neighbor_clustering(points, labels, num_clusters)
        return points, remap_clusters_to_known_classes(clusters, labels, num_clusters)[clusters]
