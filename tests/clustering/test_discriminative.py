"""Discriminative clustering with a leave-one-out kernel classifier."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge as ReferenceKernelRidge

from mmpartgcd.clustering.discriminative import DiscriminativeSearch
from mmpartgcd.clustering.kernel_ridge import KernelRidge, compute_gaussian_kernel
from mmpartgcd.models.assigners import DiscriminativeAssigner, SizePriorAssigner
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.migrations import migrate_checkpoint
from tests.support import close


def sample_classes(seed, class_count=8, class_size=20):
    """Return unit points, their classes, and the labels of every second point of the first half of the classes."""
    torch.manual_seed(seed)
    truth = torch.arange(class_count).repeat_interleave(class_size)
    points = F.normalize(torch.randn(class_count, 32)[truth] + 0.4 * torch.randn(len(truth), 32), dim=1)
    return points, truth, truth.where((truth < class_count // 2) & (torch.arange(len(truth)) % 2 == 0), -1)


def search_clusters(points, labels, clusters, num_rounds, strength=0.7):
    search = DiscriminativeSearch(points, labels, KernelRidge(points, labels < 0, 2.0, 0.3), strength, seed=0)
    return search.search_clusters(clusters, num_rounds).clusters


def is_same_partition(first, second):
    return torch.equal(first[:, None] == first, second[:, None] == second)


@pytest.mark.parametrize('seed', range(3))
def test_left_out_predictions_equal_those_of_a_refit_without_the_point(seed):
    torch.manual_seed(seed)
    points, targets = F.normalize(torch.randn(12, 5).double(), dim=1), torch.rand(12, 3).double()
    is_query = torch.arange(12) % 3 > 0
    reference = ReferenceKernelRidge(alpha=0.3, kernel='rbf', gamma=1.0)  # for unit vectors, distance² = 2 - 2 cosine
    expected = [
        torch.from_numpy(reference.fit(points[~is_left_out], targets[~is_left_out]).predict(points[is_left_out]))
        for is_left_out in torch.eye(12, dtype=torch.bool)[is_query]
    ]
    classifier = KernelRidge(points, is_query, 2.0, 0.3)
    close(classifier.predict_left_out(targets), torch.cat(expected))
    fitted = compute_gaussian_kernel(points, points, 2.0) @ classifier.compute_coefficients(targets)
    close(fitted, torch.from_numpy(reference.fit(points, targets).predict(points)))


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('merged_class', [0, 6], ids=['known', 'novel'])
def test_rounds_repair_a_merged_and_a_divided_class(seed, merged_class):
    points, truth, labels = sample_classes(seed)
    clusters = truth.masked_fill(truth == 7, merged_class).masked_fill(
        (truth == 5) & (points[:, 0] > points[100, 0]), 7
    )
    clusters[100] = 7
    assert not is_same_partition(search_clusters(points, labels, clusters, 0), truth)
    repaired = search_clusters(points, labels, clusters, 3)
    assert is_same_partition(repaired, truth)
    assert torch.equal(repaired[truth < 4], truth[truth < 4])


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0, 0.3, 1]), st.sampled_from([0.0, 0.7, 1.0]))
def test_search_keeps_the_labels_and_adds_no_cluster(seed, cluster_count, labelled_fraction, strength):
    torch.manual_seed(seed)
    points, clusters = F.normalize(torch.randn(4, 3), dim=1)[torch.randint(4, (9,))], torch.randint(cluster_count, (9,))
    labels = clusters.where(torch.rand(9) < labelled_fraction, -1)
    result = search_clusters(points, labels, clusters, 2, strength)
    assert torch.equal(result[labels >= 0], labels[labels >= 0])
    assert 0 <= result.min() <= result.max() <= clusters.max()


@pytest.mark.parametrize('max_points', [16384, 70])
def test_assigner_classifies_held_out_points(max_points):
    points, truth, labels = sample_classes(0, class_size=30)
    is_fitted = torch.arange(len(truth)) % 30 < 20
    assigner = DiscriminativeAssigner(8, max_points=max_points)
    assert assigner.fit(points[is_fitted], labels[is_fitted]) == 8
    assert len(assigner.anchors) == min(max_points, 160)
    predictions = assigner(points).argmax(dim=1)
    assert is_same_partition(predictions, truth)
    assert torch.equal(predictions[truth < 4], truth[truth < 4])


@pytest.mark.parametrize('seed', range(3))
def test_small_sample_keeps_the_index_of_each_known_class(seed):
    points, truth, labels = sample_classes(seed)
    (assigner := DiscriminativeAssigner(8, max_points=1)).fit(points, labels, seed)
    assert torch.equal(assigner(points[truth < 4]).argmax(dim=1), truth[truth < 4])


def test_fully_labelled_points_are_classified():
    points, truth, _ = sample_classes(0)
    (assigner := DiscriminativeAssigner(8)).fit(points, truth)
    assert torch.equal(assigner(points).argmax(dim=1), truth)


@pytest.mark.parametrize(
    'types', [(DiscriminativeAssigner, SizePriorAssigner), (SizePriorAssigner, DiscriminativeAssigner)]
)
def test_checkpoint_of_another_assigner_type_loads_as_unfitted(types):
    points, _, labels = sample_classes(0)
    saved, loaded = (torch.nn.ModuleDict({'assigner': assigner_type(8)}) for assigner_type in types)
    saved.assigner.fit(points, labels)
    migrate_checkpoint(state_dict := saved.state_dict(), loaded)
    loaded.load_state_dict(state_dict)
    assert not loaded.assigner.is_fitted


def test_singular_kernel_is_reported():
    with pytest.raises(InputError, match='singular at ridge=1e-09'):
        KernelRidge(torch.ones(3, 1), torch.ones(3, dtype=torch.bool), 2.0, 1e-9)


@pytest.mark.parametrize('name', ['gamma', 'ridge', 'max_points', 'num_rounds'])
def test_errors_name_the_invalid_argument(name):
    with pytest.raises(InputError, match=f'{name}=-1 '):
        DiscriminativeAssigner(8, **{name: -1})
