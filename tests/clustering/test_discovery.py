"""The clustering of discover, on synthetic features."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd import clustering
from mmpartgcd.clustering import Constraints, Partition
from mmpartgcd.clustering.hartigan import _iter_costs
from mmpartgcd.clustering.rejection import QueryPools
from mmpartgcd.models.assigners import WhitenedAssigner


def sample_classes(sizes, separation=1.0):
    """Return the neighbor graph of Gaussian classes with the given sizes, and each point's class."""
    classes = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    points = separation * torch.randn(len(sizes), 64)[classes] + torch.randn(len(classes), 64)
    return clustering.build_neighbor_graph(F.normalize(points, dim=1)), classes


def label_first_points(classes, counts):
    """Label the first ``counts[c]`` points of each class ``c``."""
    ranks = torch.arange(len(classes)) - torch.searchsorted(classes, classes)
    return classes.where(ranks < torch.tensor(counts + [0] * len(classes))[classes], -1)


def run_clustering(graph, labels, category_count=None):
    return clustering.cluster_graph(graph, Constraints(labels, torch.zeros_like(labels).bool()), category_count)


def assert_same_partition(categories, classes):
    assert len(torch.stack([categories, classes]).unique(dim=1).T) == len(classes.unique()) == len(categories.unique())


@pytest.mark.parametrize(
    ('sizes', 'label_counts'),
    [
        ([30] * 10, []),
        ([6] * 30, []),
        ([400, 400, 200, 50], []),
        ([30] * 10, [1] * 5),
        ([30] * 10, [30] * 5),  # no unlabelled point is of a known class
        ([30] * 30, [15] * 10 + [1] * 10),
        ([60, 60, 30, 30, 15, 15, 8, 8], [30, 30, 15]),
    ],
)
def test_class_count_is_recovered(sizes, label_counts):
    graph, classes = sample_classes(sizes)
    assert_same_partition(run_clustering(graph, label_first_points(classes, label_counts)).categories, classes)


def test_low_label_cohesion_coarsens_the_clusters():
    subclasses = torch.arange(12).repeat_interleave(20)
    classes = subclasses // 3
    points = torch.randn(4, 64)[classes] + 0.7 * torch.randn(12, 64)[subclasses] + torch.randn(240, 64)
    graph = clustering.build_neighbor_graph(F.normalize(points, dim=1))
    assert_same_partition(run_clustering(graph, torch.full((240,), -1)).categories, subclasses)
    labels = classes.where((classes < 3) & (torch.arange(240) % 4 == 0), -1)
    assert run_clustering(graph, labels).categories[classes == 3].bincount().max() >= 40


def test_error_probability_is_high_only_for_a_misassigned_point():
    graph, classes = sample_classes([20] * 3)
    clusters = classes.index_put((torch.tensor([0]),), torch.tensor(1))
    errors = clustering.score_assignment_errors(graph, Partition(clusters, clusters), classes < 0, classes < 0)
    assert (errors.point_probabilities > 0.5).nonzero()[0].tolist() == [0]


def test_absorbed_class_is_the_best_subgroup_until_one_of_its_points_is_confirmed():
    graph, classes = sample_classes([6, 30, 30])
    partition = Partition(*[(classes - 1).clamp(min=0)] * 2)
    errors = clustering.score_assignment_errors(graph, partition, classes < 0, classes < 0)
    assert sorted(errors.subgroups[errors.subgroup_gains.argmax()]) == list(range(6))
    is_confirmed = torch.arange(66) == 0
    errors = clustering.score_assignment_errors(graph, partition, is_confirmed, is_confirmed)
    assert not any(0 in rows for rows in errors.subgroups)


def test_weighted_costs_equal_the_leave_one_out_definition():
    points, clusters, weights = F.normalize(torch.randn(9, 4), dim=1), torch.arange(9) % 3, 1 + 4 * torch.rand(9)
    ((_, costs),) = _iter_costs(points, weights, clusters, 3)
    for cluster in range(3):
        others = weights * (clusters == cluster) * (torch.arange(9) != 0)
        others /= others.sum()
        expected = (points[0] - others @ points).square().sum() / (1 + others.square().sum())
        torch.testing.assert_close(costs[0, cluster], expected)


def test_known_class_is_not_matched_to_a_cluster_without_its_labels():
    graph, classes = sample_classes([20] * 4)
    labels = torch.full((80,), -1)
    labels[:3], labels[3:6] = 0, 1
    for category_count in (None, 5):
        categories = run_clustering(graph, labels, category_count).categories
        assert (categories[classes == 0] < 2).all()
        assert_same_partition(categories[classes > 0], classes[classes > 0])
        assert (categories[classes > 0] >= 2).all()


def test_merged_and_split_classes_are_the_least_stable():
    graph, classes = sample_classes([20] * 10)
    clusters = classes.where(classes != 9, 8).where((classes != 7) | (torch.arange(200) % 2 == 0), 9)
    partition = Partition(clusters, clusters)
    errors = clustering.score_structural_errors(graph, partition, classes < 0)
    stability = clustering.compute_stability(partition, errors)
    assert stability[classes >= 7].max() < stability[classes < 7].min()
    assert int(errors.split_probabilities.argmax()) == 8
    assert [int(side[errors.merge_probabilities.argmax()]) for side in errors.merges[:2]] == [7, 9]


def compute_pools(points, queries, category_sizes):
    return clustering.pool_queries(points, queries, torch.cdist(queries, points).argsort(dim=1), category_sizes)


def reject_queries(points, clusters, queries):
    category_sizes = clusters.bincount()[clusters[torch.cdist(queries, points).argmin(dim=1)]]
    pools = compute_pools(F.normalize(points), F.normalize(queries), category_sizes)
    return clustering.find_outliers(points, clusters, queries, pools)


def reject_each_query(points, clusters, queries):
    singletons = QueryPools(torch.arange(len(queries))[:, None], torch.ones(len(queries), 1))
    return clustering.find_outliers(points, clusters, queries, singletons)


@pytest.mark.parametrize('class_count', [2, 8])
def test_rejection_accepts_most_members_and_rejects_unseen_classes(class_count):
    graph, classes = sample_classes([800 // class_count] * class_count + [100] * 2)
    is_reference = (classes < class_count) & (torch.arange(1000) % 2 == 0)
    points = graph.points - graph.points[is_reference].mean(dim=0)
    arguments, is_unseen = (points[is_reference], classes[is_reference], points[~is_reference]), classes >= class_count
    alone, together = reject_each_query(*arguments).float(), reject_queries(*arguments).float()
    assert 0.02 < alone[~is_unseen[~is_reference]].mean() < 0.09
    assert together[~is_unseen[~is_reference]].mean() < 0.09
    assert min(each[is_unseen[~is_reference]].mean() for each in (alone, together)) > 0.99


def test_rejection_ignores_directions_of_high_variance_within_classes():
    classes = torch.arange(40).repeat(30)
    points = F.pad(torch.randn(40, 48)[classes] + 0.5 * torch.randn(1200, 48), (0, 16))
    points[:, 48:] = 3 * torch.randn(1200, 16)
    is_rejected = reject_queries(points[classes < 30], classes[classes < 30], points[classes >= 30])
    assert is_rejected.float().mean() > 0.95


@pytest.mark.parametrize(('size', 'cluster_count', 'noise'), [(1, 1, 1), (4, 4, 1), (5, 1, 1), (12, 2, 0), (40, 5, 1)])
def test_copies_of_a_query_do_not_change_its_rejection(size, cluster_count, noise):
    points, queries, clusters = noise * torch.randn(size, 3), torch.randn(2, 3), torch.arange(size) % cluster_count
    for query in queries:
        expected = reject_queries(points, clusters, query[None]).item()
        assert reject_queries(points, clusters, query.expand(12, -1)).tolist() == [expected] * 12


@given(st.integers(0, 2**16), st.integers(1, 20))
def test_pooling_weights_of_duplicates_sum_to_one(seed, copy_count):
    torch.manual_seed(seed)
    points, query = F.normalize(torch.randn(10, 16)), F.normalize(torch.randn(1, 16))
    weights = compute_pools(points, query.expand(copy_count, -1), torch.full((copy_count,), 30)).weights
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(copy_count))


@given(st.integers(0, 2**16), st.integers(1, 20), st.integers(1, 2))
def test_queries_of_a_category_with_few_points_are_averaged(seed, query_count, category_size):
    torch.manual_seed(seed)
    points, queries = F.normalize(torch.randn(10, 16)), F.normalize(1 + torch.randn(query_count, 16))
    weights = compute_pools(points, queries, torch.full((query_count,), category_size)).weights
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(query_count))


def test_queries_of_one_unseen_class_are_rejected_more_often_together_than_alone():
    centers, classes = torch.randn(12, 64), torch.arange(12).repeat(40)
    centers[10:] = centers[:2] + 1.0 * torch.randn(2, 64)  # each unseen class resembles a known one
    points, is_known = centers[classes] + 1.3 * torch.randn(480, 64), classes < 10
    references = points[:360][is_known[:360]], classes[:360][is_known[:360]]
    together = reject_queries(*references, points[360:]).float()
    alone = reject_each_query(*references, points[360:][~is_known[360:]]).float()
    assert together[~is_known[360:]].mean() > alone.mean() + 0.15
    assert together[is_known[360:]].mean() < 0.1


def test_extended_graph_finds_the_neighbors_of_new_points():
    graph, _ = sample_classes([20] * 4)
    stale = graph.neighbors.index_put((torch.tensor([5]),), torch.tensor(5))
    assert clustering.extend_neighbor_graph(graph.points, stale).neighbors.equal(graph.neighbors)


def test_search_after_dimensionality_reduction_recovers_the_classes(monkeypatch):
    monkeypatch.setattr('mmpartgcd.clustering.prototypes._MAX_EXACT_POINTS', 50)
    monkeypatch.setattr('mmpartgcd.clustering.prototypes._SEARCH_WIDTH', 32)
    graph, classes = sample_classes([30] * 10)
    assert_same_partition(run_clustering(graph, label_first_points(classes, [15] * 5)).categories, classes)


@given(st.integers(0, 2**16), st.integers(2, 30), st.integers(0, 3), st.sampled_from([0.0, 1.0]), st.floats(0, 1))
def test_any_feasible_category_count_is_reached_and_labels_are_preserved(seed, size, class_count, noise, fraction):
    torch.manual_seed(seed)
    graph = clustering.build_neighbor_graph(F.normalize(1 + noise * torch.randn(size, 5), dim=1))
    indices, class_count = torch.arange(size), min(class_count, size)
    labels = (indices % max(class_count, 1)).where(indices < 2 * class_count, -1)
    category_count = max(class_count + round(fraction * int((labels < 0).sum())), 1)
    categories = run_clustering(graph, labels, category_count).categories
    assert len(categories.unique()) == category_count
    assert categories[labels >= 0].equal(labels[labels >= 0])


@pytest.mark.parametrize('informative', [0, 1])
def test_more_informative_encoder_has_the_higher_weight(informative):
    classes, features = torch.arange(20).repeat(20), torch.randn(400, 2, 16)
    features[:, informative] += 0.8 * torch.randn(20, 16)[classes]
    scales = clustering.select_channel_scales(features.flatten(1), classes.where(classes < 10, -1), split=16)
    gains = scales[::16] * features.std(dim=(0, 2))
    assert gains[informative] > 1.3 * gains[1 - informative]


def test_assigner_estimates_the_count_and_keeps_the_nearest_neighbor_of_a_new_point():
    graph, classes = sample_classes([30] * 6)
    assigner = WhitenedAssigner(1, estimate_up_to=100)
    assert assigner.fit(graph.points, label_first_points(classes, [15] * 3)) == 6
    query = F.normalize(assigner.memory[:1] + 0.01 * torch.randn(64), dim=1)
    nearest = (query @ assigner.memory.T).topk(8).indices[0]
    torch.testing.assert_close(
        assigner.shift_points(query), F.normalize(query + assigner.memory[nearest].mean(dim=0), dim=1)
    )
