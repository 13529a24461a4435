"""The baselines' clustering, against outputs of the authors' code and on degenerate input."""

import sys

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from mmpartgcd import clustering
from mmpartgcd.clustering.balanced_lloyd import run_balanced_lloyd
from mmpartgcd.clustering.infomax import compute_infomax_loss
from mmpartgcd.clustering.split_merge import compute_log_evidence
from mmpartgcd.models.pseudo_labelers import SplitMergeClusters
from mmpartgcd.utils.errors import InputError
from tests.support import close, load_golden


def get_points_and_labels(golden, suffix=''):
    return golden[f'x{suffix}'], golden[f'y{suffix}'].long().where(golden[f'labelled{suffix}'], -1)


@pytest.mark.parametrize('kind', ['balanced', 'unbalanced'])
def test_balanced_kmeans_matches_the_reference(kind):
    golden = load_golden('selex_balanced_kmeans')
    actual = run_balanced_lloyd(*get_points_and_labels(golden), golden['init_centres'], balance=kind == 'balanced')
    close(actual, (golden[f'{kind}_labels'], golden[f'{kind}_centres'], float(golden[f'{kind}_inertia'])), 1e-4)


def test_selex_finest_level_matches_the_reference():
    """The reference's coarser levels depend on hidden labels, so only the finest level is compared."""
    golden = load_golden('selex_hierarchy')
    close(
        run_balanced_lloyd(*get_points_and_labels(golden), golden['init_centres_0'])[:2],
        (golden['labels_0'], golden['centres_0']),
        1e-4,
    )


@pytest.mark.parametrize(('case', 'count'), [('_a', 8), ('_b', 10)])
def test_selective_neighbor_clustering_matches_the_reference(case, count):
    golden = load_golden('cipr')
    close(
        torch.stack(clustering.build_selective_neighbor_hierarchy(*get_points_and_labels(golden, case)), dim=1),
        golden[f'levels{case}'],
    )
    assert (
        adjusted_rand_score(
            clustering.run_selective_neighbor_clustering(*get_points_and_labels(golden, case), count),
            golden[f'final{case}'],
        )
        == 1
    )


def test_knn_graph_and_communities_match_the_reference():
    golden = load_golden('dccl')
    points, labels = get_points_and_labels(golden)
    edges, weights = clustering.build_knn_graph(points, labels, 14, 0.6)
    order, reference_order = (
        (actual[:, 0] * len(points) + actual[:, 1]).argsort() for actual in (edges, golden['edges'])
    )
    close(edges[order], golden['edges'][reference_order])
    # The reference's weights from labelled points use the class of the wrong image, so they are not compared.
    from_unlabelled = labels[edges[order, 0]] < 0
    close(weights[order][from_unlabelled], golden['weights'][reference_order][from_unlabelled], 1e-5)
    is_raised = weights > (points[edges[:, 0]] * points[edges[:, 1]]).sum(dim=1) + 1e-5
    assert is_raised.any() and (labels[edges[is_raised]].diff() == 0).all() and (labels[edges[is_raised]] >= 0).all()

    actual = clustering.find_communities(golden['edges'], golden['weights'], len(points), 5)
    assert adjusted_rand_score(actual, golden['pseudo']) == 1
    close(actual < 0, golden['pseudo'] < 0)
    close(F.normalize(clustering.compute_cluster_means(golden['h'], golden['pseudo'].long())), golden['memory'], 1e-5)


def test_infomap_import_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, 'infomap', None)
    with pytest.raises(InputError, match=r'mmpartgcd\[infomap\]'):
        clustering.find_communities(torch.tensor([[0, 1]]), torch.ones(1), 2, 1)


@pytest.mark.parametrize(('name', 'entropy_weight'), [('l010', 0.1), ('l100', 1.0)])
def test_information_maximization_matches_the_reference(name, entropy_weight):
    golden = load_golden('pim')
    points, labels = get_points_and_labels(golden)
    close(clustering.run_lloyd(points, labels, golden['sskm_init'], tolerance=1e-12).centers, golden['W0'], 1e-5)
    initial_weights = golden['W0'].clone().requires_grad_()
    loss = compute_infomax_loss(initial_weights, points, labels, entropy_weight, supervised=True)
    close((loss, *torch.autograd.grad(loss, initial_weights)), (golden[f'loss0_{name}'], golden[f'grad0_{name}']), 1e-4)
    close(
        clustering.maximize_information(golden['W0'], points, labels, entropy_weight, 50), golden[f'W50_{name}'], 1e-4
    )
    weights = clustering.maximize_information(golden['W0'], points, labels, entropy_weight)
    close((weights, (points @ weights.T).argmax(dim=1)), (golden[f'W1000_{name}'], golden[f'pred1000_{name}']), 1e-3)


def test_entropy_weight_search_matches_the_reference():
    golden = load_golden('pim')
    assert clustering.search_entropy_weight(
        golden['search_W0'], *get_points_and_labels(golden), steps=100
    ) == pytest.approx(float(golden['search_best']))


def test_evidence_and_concentrations_match_the_reference():
    golden = load_golden('gpc')
    points, labels = get_points_and_labels(golden)
    groups = [*(golden['y'] == label for label in range(6)), (golden['y'] == 3) | (golden['y'] == 4)]
    actual = [float(compute_log_evidence(points[group], points.mean(dim=0))) for group in groups]
    close(actual, [*golden['log_ml'].tolist(), float(golden['log_ml_34'])], 1e-4)
    clusters = labels.where(labels >= 0, clustering.assign_to_centers(points, golden['centres']))
    close(
        (clusters, clustering.compute_cluster_concentrations(points, clusters, golden['centres'])),
        (golden['assign'], golden['phi']),
        1e-5,
    )


def test_split_and_merge_corrects_a_wrong_partition():
    blobs = torch.arange(4).repeat_interleave(200)
    points = 3 * torch.eye(4)[blobs] + 0.05 * torch.randn(800, 4)
    clusters = torch.tensor([0, 0, 1, 1, 1, 1, 2, 3]).repeat_interleave(100)  # merges two blobs and splits one
    actual = clustering.Clustering(clusters, clustering.compute_cluster_means(points, clusters), 0)
    centers = clustering.split_and_merge_clusters(points, torch.where(torch.arange(800) < 50, 0, -1), actual, seed=0)
    assert len(centers) == 6
    assert (
        adjusted_rand_score(clustering.assign_to_centers(points, centers[[0, 1, 2, 5]]), blobs) == 1
    )  # without the merge's parents


@given(st.integers(0, 999), st.integers(1, 12), st.integers(0, 3), st.integers(1, 4))
def test_degenerate_input_never_merges_known_classes(seed, distinct_count, num_known, num_new):
    generator = torch.Generator().manual_seed(seed)
    points = F.normalize(torch.randn(distinct_count, 5, generator=generator))[torch.arange(16) % distinct_count]
    labels, count = torch.full((16,), -1), num_known + num_new
    labels[: 2 * num_known] = torch.arange(num_known).repeat(2)
    known = labels >= 0

    actual = clustering.run_balanced_kmeans(points, count, labels, restarts=2)
    assert actual.centers.isfinite().all() and torch.equal(actual.clusters[known], labels[known])
    centers = clustering.split_and_merge_clusters(points, labels, actual, seed)
    assert (
        clustering.compute_cluster_concentrations(points, clustering.assign_to_centers(points, centers), centers) > 0
    ).all()
    final = clustering.run_selective_neighbor_clustering(points, labels, count)
    assert len(final.unique()) == count
    for level in (*clustering.build_selective_neighbor_hierarchy(points, labels), final):
        assert all(len(labels[known & (level == cluster)].unique()) <= 1 for cluster in level.unique())


def test_split_merge_labeler_returns_no_empty_cluster():
    truth = torch.arange(12).repeat_interleave(5)
    features = torch.randn(12, 64)[truth] + 0.1 * torch.randn(60, 64)
    outputs = SplitMergeClusters(12)(features, truth.where(truth < 2, -1), 0, 0)
    assert outputs['pseudo_labels'].bincount(minlength=len(outputs['prototypes'])).all()
    assert outputs['temperatures'].min() > 0.5
