"""Losses, assigners and metrics on input that is empty, constant, repeated or extreme."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from mmpartgcd.evaluation import compute_discovery_accuracy
from mmpartgcd.models import losses
from mmpartgcd.models.assigners import KMeansAssigner, WardAssigner
from mmpartgcd.models.builder import build_component, get_parameter_names
from mmpartgcd.registry import MODELS

seeds = st.integers(0, 2**16)
#: The mean and the standard deviation of the inputs: all zero, constant, nearly constant, typical and very large.
distributions = st.sampled_from([(0, 0), (1, 0), (1, 1e-7), (0, 1), (0, 1e4)])
#: Values for the constructor parameters that have no default.
REQUIRED_ARGUMENTS = dict(num_known=3, smoothing=0.5, embedding_channels=8, in_channels=4, hidden_channels=8)


def sample_loss_inputs(labels, mean, std, num_parts, presence):
    """Return every value that any loss reads, for two views of each image."""
    row_count = 2 * len(labels)

    def sample_rows(*shape):
        return (mean + std * torch.randn(row_count, *shape)).requires_grad_()

    row_labels = torch.tensor(labels * 2)
    part_logits, warped_logits = (sample_rows(num_parts + 1, 7, 7) for _ in range(2))
    vector_names = ('features', 'embeddings', 'side_features', 'side_targets', 'teacher_features', 'teacher_embeddings')
    values = {name: sample_rows(8) for name in vector_names}
    return values | dict(
        teacher_features=values['teacher_features'].detach(),
        logits=sample_rows(3).clamp(-1, 1),
        head_logits=sample_rows(2, 3).clamp(-1, 1),
        over_logits=sample_rows(2, 5).clamp(-1, 1),
        parts=sample_rows(num_parts, 4),
        regions=sample_rows(num_parts + 1, 4),
        present=torch.rand(row_count, num_parts) < presence,
        cohesion=sample_rows().clamp(-1, 1),
        part_logits=part_logits,
        warped_logits=warped_logits,
        warp_grid=3 * torch.rand(row_count, 7, 7, 2) - 1.5,
        maps=part_logits.softmax(dim=1)[:, :-1],
        restored_maps=warped_logits.softmax(dim=1)[:, :-1],
        foreground=(torch.rand(row_count, 1, 7, 7) < presence).float(),
        descriptors=sample_rows(4, 3, 3).detach(),
        colours=sample_rows(3, 7, 7).detach(),
        memory=F.normalize(sample_rows(8).detach()),
        queue=F.normalize(sample_rows(8).detach()),
        queue_labels=row_labels,
        labels=row_labels,
        pseudo_labels=row_labels,
        levels=row_labels[:, None] + 1,
        radii=torch.full((row_count, 1), float(std)),
        prototypes=torch.eye(3, 8, requires_grad=True),
        prototype_embeddings=torch.eye(3, 8),
        log_prior=torch.zeros(3),
        temperatures=torch.full((3,), 0.05),
        uncertainty=torch.tensor(0.2),
        ids=torch.arange(len(labels)).repeat(2),
        epoch=0,
        num_epochs=2,
        elapsed=1.0,
    )


def test_every_registered_loss_is_exported():
    registered = {name for name, module in MODELS.module_dict.items() if module.__module__.startswith(losses.__name__)}
    assert registered == set(losses.__all__)


@pytest.mark.parametrize('name', losses.__all__)
@settings(max_examples=25)
@given(
    seeds,
    st.lists(st.integers(-1, 2), min_size=1, max_size=4),
    distributions,
    st.integers(1, 3),
    st.sampled_from([0, 0.5, 1]),
)
def test_losses_are_finite_and_pure(name, seed, labels, distribution, num_parts, presence):
    torch.manual_seed(seed)
    loss = build_component(dict(type=f'mmpartgcd.{name}'), num_parts=num_parts, **REQUIRED_ARGUMENTS)
    values = sample_loss_inputs(labels, *distribution, num_parts, presence)
    inputs = [values[key] for key in get_parameter_names(type(loss).forward)]
    tensors = [value for value in inputs if isinstance(value, torch.Tensor)]
    versions = [tensor._version for tensor in tensors]

    result = loss(*inputs)
    assert result.shape == () and result.isfinite()
    gradients = torch.autograd.grad(result, [tensor for tensor in tensors if tensor.requires_grad], allow_unused=True)
    used_gradients = [gradient for gradient in gradients if gradient is not None]
    assert used_gradients and all(gradient.isfinite().all() for gradient in used_gradients)
    assert [tensor._version for tensor in tensors] == versions, 'an input was modified in place'
    assert not list(loss.buffers()), 'state belongs in a MethodState'


@pytest.mark.parametrize(
    ('assigner_type', 'options'),
    [(KMeansAssigner, dict(restarts=2)), (KMeansAssigner, dict(restarts=2, supervised=False)), (WardAssigner, {})],
)
@given(seeds, distributions, st.integers(0, 2), st.integers(1, 3), st.integers(0, 4), st.booleans())
def test_assigners_assign_every_point(assigner_type, options, seed, distribution, known, novel, extra_count, estimates):
    torch.manual_seed(seed)
    count = known + novel
    labels = torch.tensor([*range(known)] + [-1] * (count + extra_count))
    features = distribution[0] + distribution[1] * torch.randn(len(labels), 3)
    assigner = assigner_type(count, **options, estimate_up_to=count if estimates and known else None)
    cluster_count = assigner.fit(features, labels)
    scores = assigner(features)
    assert known <= cluster_count <= count
    assert scores.shape == (len(labels), cluster_count)
    assert scores.isfinite().all()


@given(st.lists(st.integers(0, 5), min_size=1, max_size=20), st.integers(0, 6), st.integers(0, 9))
def test_accuracy_handles_perfect_constant_and_scattered_predictions(classes, num_known, constant):
    true_labels = np.array(classes)
    perfect = compute_discovery_accuracy(true_labels, true_labels, num_known)
    assert set(perfect.values()) == {100}
    assert ('old' in perfect, 'new' in perfect) == (true_labels.min() < num_known, true_labels.max() >= num_known)
    constant_scores = compute_discovery_accuracy(np.full_like(true_labels, constant), true_labels, num_known)
    assert constant_scores['all'] == pytest.approx(100 * np.bincount(true_labels).max() / len(true_labels))
    assert constant_scores['balanced_all'] == pytest.approx(100 / len(set(classes)))
    singleton_scores = compute_discovery_accuracy(np.arange(len(true_labels)), true_labels, num_known)
    assert singleton_scores['all'] == pytest.approx(100 * len(set(classes)) / len(true_labels))
