"""Clustering, counting and scoring on synthetic features of ImageNet-100's shape. Each returns seconds by task."""

from mmpartgcd import clustering
from mmpartgcd.evaluation import compute_discovery_accuracy
from mmpartgcd.models.assigners import KMeansAssigner
from mmpartgcd.utils.allocator import configure_allocator

from .job import Job, measure_seconds


def measure_clustering(job: Job, count: int) -> dict[str, float]:
    configure_allocator()
    (points, labels, truth), trees = job.sample_features(count, 100), []
    counter = KMeansAssigner(100, restarts=1)
    return {
        'k-means, 10 restarts': measure_seconds(lambda: clustering.run_kmeans(points, 100, labels)),
        "GCD's count, up to 200, 1 restart": measure_seconds(
            lambda: counter.estimate_class_count(points, labels, 50, 200, 0)
        ),
        "Ward's tree": measure_seconds(lambda: trees.append(clustering.build_ward_tree(points))),
        "discover's count": measure_seconds(
            lambda: clustering.estimate_category_count(clustering.build_neighbor_graph(points.cpu()), labels.cpu())
        ),
        'One mean shift': measure_seconds(lambda: clustering.apply_mean_shift(points)),
        'Accuracy': measure_seconds(
            lambda: compute_discovery_accuracy(trees[0].cut_tree(100).numpy(), truth.cpu().numpy(), 50)
        ),
    }
