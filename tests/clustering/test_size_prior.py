"""Soft k-means with a prior on cluster sizes."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.clustering.size_prior import estimate_prior_strength, run_size_prior_kmeans
from mmpartgcd.models.assigners import DiscriminativeAssigner, SizePriorAssigner
from mmpartgcd.models.states.self_training import select_confident_labels
from mmpartgcd.utils.errors import InputError
from tests.support import close

EQUAL_SIZES = torch.full((100,), 30)
LONG_TAILED_SIZES = (100 * 0.05 ** torch.linspace(0, 1, 100)).long()
with_each_assigner = pytest.mark.parametrize('assigner_type', [SizePriorAssigner, DiscriminativeAssigner])


def sample_classes(sizes, quota=None):
    """Return the true classes, and labels for half of the classes: half of their points, or ``quota`` of each."""
    truth = torch.repeat_interleave(sizes[torch.randperm(len(sizes))])
    rank_in_class = torch.arange(len(truth)) - torch.searchsorted(truth, truth)
    is_labelled = torch.rand(len(truth)) < 0.5 if quota is None else rank_in_class < quota
    return truth, truth.where(is_labelled & (truth < len(sizes) // 2), -1)


def predict_clusters(points, labels, clusters, strength):
    return run_size_prior_kmeans(points, labels, clusters, strength).assign_points(points, labels)


@given(st.integers(0, 10**6), st.sampled_from([None, 4]))
def test_prior_is_strong_for_equal_sizes_and_zero_for_a_long_tail(seed, quota):
    torch.manual_seed(seed)
    equal, long_tailed = (sample_classes(sizes, quota) for sizes in (EQUAL_SIZES, LONG_TAILED_SIZES))
    assert estimate_prior_strength(equal[1], equal[0]) > 0.3
    assert estimate_prior_strength(long_tailed[1], long_tailed[0]) == 0


@pytest.mark.parametrize(('novel_size', 'has_prior'), [(4, False), (30, True), (90, False)])
def test_prior_requires_novel_classes_of_about_the_known_size(novel_size, has_prior):
    truth = torch.repeat_interleave(torch.tensor([30] * 10 + [novel_size] * 20))
    labels = truth.where((truth < 10) & (torch.arange(len(truth)) % 2 == 0), -1)
    assert (estimate_prior_strength(labels, truth) > 0) == has_prior


def test_prior_strength_is_zero_with_too_few_known_classes():
    assert estimate_prior_strength(torch.tensor([0, 1, -1, -1]), torch.tensor([0, 1, 2, 2])) == 0


def test_full_strength_equalizes_sizes_and_zero_strength_adds_no_offsets():
    points, labels = F.normalize(torch.randn(600, 3), dim=1), torch.full((600,), -1)
    points[:200] = F.normalize(points[:200] + torch.tensor([2.0, 0, 0]), dim=1)
    clusters = (points @ points[-6:].T).argmax(dim=1)
    free, balanced = (predict_clusters(points, labels, clusters, strength).bincount() for strength in (0, 1))
    assert (balanced - 100).abs().max() < 10 < (free - 100).abs().max()
    assert not run_size_prior_kmeans(points, labels, clusters, 0).offsets.any()


def test_misassigned_point_is_not_held_by_its_own_contribution():
    truth = torch.arange(2).repeat_interleave(4)
    # Most of each point's norm is in a dimension of its own, so its own cluster's mean is always the nearest.
    points = F.normalize(torch.cat([0.5 * F.one_hot(truth), torch.eye(8)], dim=1), dim=1)
    clusters = truth.index_fill(0, torch.tensor(0), 1)
    assert torch.equal(predict_clusters(points, torch.full((8,), -1), clusters, 0), truth)


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('small_size', [1, 2, 4])
@with_each_assigner
def test_small_separated_classes_keep_their_clusters(seed, small_size, assigner_type):
    torch.manual_seed(seed)
    truth = torch.repeat_interleave(torch.tensor([4] * 12 + [small_size] * 8))
    labels = truth.where((truth < 10) & (torch.arange(len(truth)) % 2 == 0), -1)
    features = torch.randn(20, 64)[truth] + 0.1 * torch.randn(len(truth), 64)
    (assigner := assigner_type(20)).fit(features, labels)
    predictions = assigner(features).argmax(dim=1)
    assert torch.equal(predictions[:, None] == predictions, truth[:, None] == truth)


@with_each_assigner
def test_assigner_estimates_the_count_of_separated_classes(assigner_type):
    truth, labels = sample_classes(torch.full((12,), 24))
    features = torch.randn(12, 32)[truth] + 0.3 * torch.randn(len(truth), 32)
    assert 10 <= assigner_type(1, estimate_up_to=40).fit(features, labels) <= 15


@with_each_assigner
def test_assigner_recovers_separated_classes_and_reloads_from_a_checkpoint(assigner_type):
    truth, labels = sample_classes(torch.full((8,), 20))
    features = torch.randn(8, 32)[truth] + 0.3 * torch.randn(160, 32)
    assigner, restored = assigner_type(8), assigner_type(8)
    assigner.fit(features, labels)
    predictions = assigner(features).argmax(dim=1)
    assert torch.equal(predictions[:, None] == predictions, truth[:, None] == truth)
    assert torch.equal(predictions[truth < 4], truth[truth < 4])
    restored.load_state_dict(assigner.state_dict())
    close(restored(features), assigner(features), 0)


@pytest.mark.parametrize('arguments', [dict(prior_strength=1.5), dict(temperature=0), dict(num_components=0)])
def test_errors_name_the_invalid_argument(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        SizePriorAssigner(8, **arguments)


@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.4, 1.0]))
def test_each_cluster_keeps_its_largest_margins(seed, keep_fraction):
    torch.manual_seed(seed)
    scores, labels = torch.randn(40, 4), torch.randint(-6, 2, (40,)).clamp(min=-1)
    margins, expected = -scores.topk(2).values.diff()[:, 0], labels.clone()
    for cluster in range(4):
        members = ((scores.argmax(dim=1) == cluster) & (labels < 0)).nonzero()[:, 0]
        ranked = members[margins[members].argsort(descending=True)]
        expected[ranked[: math.ceil(round(keep_fraction * len(members), 3))]] = cluster
    assert torch.equal(select_confident_labels(scores, labels, keep_fraction), expected)
