import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score, average_precision_score

from mmpartgcd import clustering
from mmpartgcd.clustering.whitening import compute_retrieval_map
from mmpartgcd.models.assigners import KMeansAssigner, WardAssigner
from mmpartgcd.utils.errors import InputError
from tests.support import close, load_golden

seeds = st.integers(0, 10**6)


def sample_points(seed, size, duplicates=False):
    rng = np.random.default_rng(seed)
    return torch.from_numpy(rng.integers(2, size=(size, 2)).astype(float) if duplicates else rng.normal(size=(size, 5)))


def assert_matches_golden(result, golden, prefix):
    assert result.clusters.tolist() == golden[f'{prefix}.labels'].tolist()
    close(result.centers, golden[f'{prefix}.centers'])
    close(result.inertia, golden[f'{prefix}.inertia'].item())


def test_semi_supervised_kmeans_matches_the_reference():
    golden = load_golden('ss_kmeans')
    points, hidden = torch.cat([golden['feats_l'], golden['feats_u']]), torch.full((len(golden['feats_u']),), -1)
    labels = torch.cat([golden['labels_l'].long(), hidden])
    close(clustering.init_kmeans_plusplus(points, labels, 8, restarts=1, seed=3)[0], golden['init_centers'])
    assert_matches_golden(clustering.run_lloyd(points, labels, golden['init_centers'], max_iter=1), golden, 'iter1')
    assert_matches_golden(clustering.run_lloyd(points, labels, golden['init_centers']), golden, 'converged')
    assert_matches_golden(clustering.run_kmeans(points, 8, labels, restarts=5, seed=3), golden, 'restarts')
    assert_matches_golden(clustering.run_lloyd(golden['feats_u'], hidden, golden['feats_u'][:8]), golden, 'plain')


def test_class_count_search_matches_the_reference_and_scores_each_count_once():
    golden = load_golden('estimate_k')
    table, queried_counts = dict(zip(golden['k_values'].tolist(), golden['labelled_acc'].tolist(), strict=True)), []
    actual = clustering.search_class_count(
        lambda count: queried_counts.append(count) or table[count], min(table), max(table)
    )
    assert actual == int(golden['brent_x'])
    assert queried_counts == list(dict.fromkeys(golden['brent_queries'].long().tolist()))


def test_mean_shift_equals_the_simultaneous_update():
    rounds = load_golden('cms_inference')['sync.feats']
    for before, after in itertools.pairwise(rounds):
        close(clustering.apply_mean_shift(before), after, 1e-6)


@pytest.mark.parametrize('count', ['true', 'estimated'])
def test_mean_shift_ward_selects_the_reference_iteration(count):
    golden = load_golden('cms_inference')
    actual = clustering.run_mean_shift_ward(
        golden['feats'], golden['labels'].where(golden['is_labelled'], -1), int(golden[f'k_{count}'])
    )
    scores = golden[f'sync.{count}.labelled_acc']
    expected = golden[f'sync.{count}.clusters'][(scores == scores.max()).nonzero()[-1, 0]]
    assert adjusted_rand_score(actual, expected) == 1


@given(seeds, st.integers(2, 90), st.integers(1, 12))
def test_ward_equals_scipy(seed, size, count):
    points, count = sample_points(seed, size), min(count, size)
    expected = fcluster(linkage(points, 'ward'), count, 'maxclust')
    assert adjusted_rand_score(clustering.build_ward_tree(points).cut_tree(count), expected) == 1


@given(seeds, st.integers(1, 30), st.integers(1, 8))
def test_duplicate_points_give_finite_results(seed, size, count):
    points, count = sample_points(seed, size, duplicates=True), min(count, size)
    assert len(clustering.build_ward_tree(points).cut_tree(count).unique()) == count
    assert clustering.run_kmeans(points, count, restarts=2).centers.isfinite().all()
    assert clustering.apply_mean_shift(points).isfinite().all()


@given(seeds)
def test_labelled_points_keep_their_class_when_a_class_is_empty(seed):
    labels = torch.tensor([0, 0, 2, 3] + [-1] * 16)
    result = clustering.run_kmeans(sample_points(seed, 20), 6, labels, restarts=2, candidates=3)
    assert result.clusters[:4].tolist() == [0, 0, 2, 3]
    assert result.centers.isfinite().all()


def test_infeasible_cluster_counts_raise_input_errors():
    points = sample_points(0, 4)
    with pytest.raises(InputError, match='requires at least 5 unlabelled'):
        clustering.run_kmeans(points, 5)
    with pytest.raises(InputError, match='known classes'):
        clustering.run_kmeans(points, 2, torch.tensor([0, 1, 2, -1]))
    with pytest.raises(InputError, match='num_clusters must be in'):
        clustering.build_ward_tree(points).cut_tree(5)


@given(seeds, st.integers(2, 40), st.integers(1, 8))
def test_knn_equals_sorting_all_distances(seed, size, num_neighbors):
    points = sample_points(seed, size)
    ranking, num_neighbors = torch.cdist(points, points).argsort(dim=1), min(num_neighbors, size - 1)
    assert torch.equal(clustering.find_knn_of_each_point(points, num_neighbors), ranking[:, 1 : num_neighbors + 1])
    no_exclusions = torch.full((size,), -1)
    assert torch.equal(clustering.find_knn(points, points, num_neighbors, no_exclusions), ranking[:, :num_neighbors])


@given(seeds)
def test_retrieval_map_equals_scikit_learn(seed):
    points, labels = torch.nn.functional.normalize(sample_points(seed, 12)), torch.arange(12) % 3
    average_precisions = [
        average_precision_score(np.delete(labels == labels[query], query), np.delete(points @ points[query], query))
        for query in range(3)
    ]
    assert compute_retrieval_map(points, labels, torch.arange(12) < 3) == pytest.approx(np.mean(average_precisions))


ASSIGNERS = [(KMeansAssigner, {}), (KMeansAssigner, {'supervised': False}), (WardAssigner, {})]


@pytest.mark.parametrize(('assigner_class', 'options'), ASSIGNERS)
def test_reloaded_assigners_preserve_known_labels_and_classify_new_points(assigner_class, options):
    centers, targets = 8 * torch.randn(6, 16), torch.arange(6).repeat(20)
    assigner = assigner_class(6, **options)
    assigner.fit(centers[targets] + torch.randn(120, 16), targets.where((targets < 3) & (torch.arange(120) < 60), -1))
    reloaded = assigner_class(6, **options)
    with pytest.raises(InputError, match='not been fitted'):
        reloaded(centers)
    reloaded.load_state_dict(assigner.state_dict())
    actual = reloaded(centers + torch.randn(6, 16)).argmax(dim=1).tolist()
    assert actual[:3] == [0, 1, 2]
    assert sorted(actual[3:]) == [3, 4, 5]


@pytest.mark.parametrize('assigner_class', [KMeansAssigner, WardAssigner])
def test_estimated_class_count_is_within_three_of_the_true_count(assigner_class):
    golden = load_golden('estimate_k')
    count = assigner_class(1, estimate_up_to=40).fit(golden['feats'], golden['labels'].where(golden['is_labelled'], -1))
    assert abs(count - golden['true_k']) <= 3


@pytest.mark.parametrize('value', [torch.nan, torch.inf])
def test_ward_rejects_non_finite_points(value):
    points = sample_points(0, 8)
    points[3, 0] = value
    with pytest.raises(InputError, match='NaN or infinity'):
        clustering.build_ward_tree(points)
