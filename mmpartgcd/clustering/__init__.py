"""Clustering as functions on tensors. In every ``labels`` argument, -1 marks an unlabelled sample."""

from .agglomeration import Constraints
from .assignment_errors import score_assignment_errors
from .balanced_lloyd import run_balanced_kmeans
from .chunked_distance import find_knn, find_knn_of_each_point
from .class_count import search_class_count
from .discovery import (
    ClassifiedMembers,
    Partition,
    classify_members,
    cluster_graph,
    estimate_category_count,
    update_partition,
)
from .graphs import build_knn_graph, find_communities
from .infomax import maximize_information, search_entropy_weight
from .kmeans import Clustering, assign_to_centers, compute_cluster_means, init_kmeans_plusplus, run_kmeans, run_lloyd
from .matching import compute_labelled_accuracy, match_clusters, remap_clusters_to_known_classes
from .mean_shift import apply_mean_shift, compute_neighbor_mean, run_mean_shift_ward
from .prototypes import NeighborGraph, build_neighbor_graph, classify_queries, extend_neighbor_graph
from .rejection import find_outliers, pool_queries
from .selective_neighbor import build_selective_neighbor_hierarchy, run_selective_neighbor_clustering
from .split_merge import compute_cluster_concentrations, split_and_merge_clusters
from .stability import StructuralErrors, compute_stability, score_structural_errors
from .ward import WardTree, build_ward_tree
from .whitening import Whitening, select_channel_scales, select_whitening

__all__ = [
    'ClassifiedMembers',
    'Clustering',
    'Constraints',
    'NeighborGraph',
    'Partition',
    'StructuralErrors',
    'WardTree',
    'Whitening',
    'apply_mean_shift',
    'assign_to_centers',
    'build_knn_graph',
    'build_neighbor_graph',
    'build_selective_neighbor_hierarchy',
    'build_ward_tree',
    'classify_members',
    'classify_queries',
    'cluster_graph',
    'compute_cluster_concentrations',
    'compute_cluster_means',
    'compute_labelled_accuracy',
    'compute_neighbor_mean',
    'compute_stability',
    'estimate_category_count',
    'extend_neighbor_graph',
    'find_communities',
    'find_knn',
    'find_knn_of_each_point',
    'find_outliers',
    'init_kmeans_plusplus',
    'match_clusters',
    'maximize_information',
    'pool_queries',
    'remap_clusters_to_known_classes',
    'run_balanced_kmeans',
    'run_kmeans',
    'run_lloyd',
    'run_mean_shift_ward',
    'run_selective_neighbor_clustering',
    'score_assignment_errors',
    'score_structural_errors',
    'search_class_count',
    'search_entropy_weight',
    'select_channel_scales',
    'select_whitening',
    'split_and_merge_clusters',
    'update_partition',
]
