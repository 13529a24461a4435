"""APL's neck, and its losses against loop-based reference implementations of the equations."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.models import losses, necks
from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.models.necks.attention_parts import select_attended_patches
from mmpartgcd.utils.errors import InputError
from tests.support import TINY_VIT, close


@st.composite
def generate_batches(draw):
    torch.manual_seed(draw(st.integers(0, 10**6)))
    images, count = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    ids = torch.randint(6, (images,))
    labels = torch.randint(-2, 3, (6,)).clamp(min=-1)[ids]
    present = torch.rand(2 * images, count) < draw(st.sampled_from([0.0, 0.6, 1.0]))
    parts = (torch.randn(2 * images, count, 3).double() * present[:, :, None]).requires_grad_()
    return parts, present, labels.repeat(2), ids.repeat(2)


def compute_cosine(first, second):
    return first @ second / first.norm() / second.norm()


def compute_similarities(parts, present, a, b):
    return [compute_cosine(parts[a, t], parts[b, t]) for t in range(parts.shape[1]) if present[a, t] and present[b, t]]


def is_positive(labels, ids, a, b):
    return a != b and (ids[a] == ids[b] or labels[a] == labels[b] >= 0)


def assert_mean_of(terms, loss, parts):
    expected = sum(terms, 0 * parts.sum()) / max(len(terms), 1)
    close(loss, expected)
    close(torch.autograd.grad(loss, parts), torch.autograd.grad(expected, parts))


@given(generate_batches())
def test_all_min_loss_matches_the_loop_reference(batch):
    parts, present, labels, ids = batch
    rows = range(len(parts))
    positive = [
        [s for b in rows if is_positive(labels, ids, a, b) for s in compute_similarities(parts, present, a, b)]
        for a in rows
    ]
    everything = list(itertools.chain(*positive))
    threshold, terms = sum(everything) / max(len(everything), 1), []
    for a in rows:
        negative = []
        for b in rows:
            shared = compute_similarities(parts, present, a, b)
            is_other = shared and a != b and not is_positive(labels, ids, a, b)
            if is_other and (labels[b] >= 0 if labels[a] >= 0 else min(shared) < threshold):
                negative.append(min(shared))
        if positive[a] and negative:
            pulled, pushed = (sum((s / 0.2).exp() for s in group) for group in (positive[a], negative))
            terms.append(-(pulled / (pulled + pushed)).log())
    assert_mean_of(terms, losses.AllMinContrastiveLoss(0.2)(*batch), parts)


@given(generate_batches())
def test_part_contrastive_loss_matches_the_loop_reference(batch):
    parts, present, labels, ids = batch
    terms = []
    for a, t in present.nonzero().tolist():
        others = [b for b in range(len(parts)) if b != a and present[b, t] and (labels[a] < 0 or labels[b] >= 0)]
        scores = {b: (compute_cosine(parts[a, t], parts[b, t]) / 0.2).exp() for b in others}
        if picks := [-(scores[b] / sum(scores.values())).log() for b in others if is_positive(labels, ids, a, b)]:
            terms.append(sum(picks) / len(picks))
    assert_mean_of(terms, losses.PartContrastiveLoss(0.2)(*batch), parts)


@given(generate_batches())
def test_diversity_loss_matches_the_loop_reference(batch):
    parts, present, *_ = batch
    terms = [
        compute_cosine(image[t], image[u]).clamp(min=0)
        for image, has in zip(parts, present, strict=True)
        for t, u in itertools.permutations(has.nonzero()[:, 0].tolist(), 2)
    ]
    assert_mean_of(terms, losses.PartDiversityLoss()(parts, present), parts)


def create_backbone_output(batch=6):
    return SplitViT(**TINY_VIT, precision='fp32')(torch.randn(batch, 3, 32, 32))


POOLINGS = [dict(type='mmpartgcd.PatchPooling'), dict(type='mmpartgcd.ClassTokenPooling')]


@pytest.mark.parametrize('pooling', POOLINGS)
@pytest.mark.parametrize(
    ('neck_type', 'options'),
    [
        (necks.PartQueryNeck, dict(num_parts=3)),
        (necks.PartQueryNeck, dict(num_parts=3, hard=False)),
        (necks.ImageKMeansNeck, dict(num_parts=3)),
        (necks.AttentionPriorNeck, {}),
    ],
)
def test_every_part_neck_returns_the_parts_structure(neck_type, options, pooling):
    neck, inputs = neck_type(24, pooling=pooling, **options).eval(), create_backbone_output()
    parts, present, maps, pooled = neck(inputs)
    assert (parts.shape, present.shape, maps.shape, pooled.shape) == ((6, 3, 24), (6, 3), (6, 3, 8, 8), (6, 24))
    assert present.dtype == torch.bool
    assert 0 <= maps.min() <= maps.max() <= 1
    assert torch.equal(neck(inputs).features, pooled)


def test_each_patch_is_assigned_to_one_query_and_gradients_reach_the_neck():
    neck, (block,) = necks.PartQueryNeck(24, 4, pooling=None), create_backbone_output()
    assignment = neck.assign_patches(neck.center_patches(block), block).weights
    assert set(assignment.unique().tolist()) == {0, 1}
    assert (assignment.sum(dim=1) == 1).all()
    neck((block,)).features[:, 0].sum().backward()
    assert all(parameter.grad.any() for parameter in neck.parameters())


@pytest.mark.parametrize('pooling', POOLINGS)
def test_gradients_are_bounded_with_empty_parts(pooling):
    """An unmasked cosine of an empty part sends gradients near 1e12 through the straight-through assignment."""
    neck = necks.PartQueryNeck(24, num_parts=80, pooling=pooling)  # more parts than patches
    parts, present, *_ = neck(create_backbone_output())
    assert not present.all()
    assert not parts[~present].any()
    unit = F.normalize(parts, dim=2)
    (unit @ unit.mT).mean().backward()
    assert neck.queries.grad.abs().max() < 10


def test_residual_pooling_adds_each_parts_residual_to_the_class_token():
    neck, (block,) = (
        necks.PartQueryNeck(24, 30, pooling=dict(type='mmpartgcd.ResidualPooling')).eval(),
        create_backbone_output(),
    )
    neck.init_from_data([(block,)])
    close(neck((block,)).features, block.cls, 1e-5)

    neck.init_pooling_from_data([(block,)])
    torch.nn.init.normal_(neck.pooling.weight, std=0.1)
    outputs, attention = neck((block,)), block.attention.mean(dim=1)
    assert not outputs.present.all()
    weights = (
        neck.assign_patches(neck.center_patches(block), block).weights * F.normalize(attention**2, p=1, dim=1)[:, None]
    )
    expected = block.cls.detach().clone()
    for image, part in outputs.present.nonzero().tolist():
        part_mean = torch.einsum('bn,bnc->c', weights[:, part], block.patch_inputs) / weights[:, part].sum()
        mass = weights[image, part].sum()
        difference = F.normalize(weights[image, part] @ block.patch_inputs[image] / mass - part_mean, dim=0)
        if outputs.present[:, part].sum() > 1:
            expected[image] += 3 * block.cls[image].norm() * mass.sqrt() * difference @ neck.pooling.weight[part]
    is_shared = (outputs.present <= (outputs.present.sum(dim=0) > 1)).all(dim=1)  # else a difference is rounding alone
    assert is_shared.any()
    close(outputs.features[is_shared], expected[is_shared], 1e-3)


@pytest.mark.parametrize('images', [10, 60])
def test_residual_pooling_is_initialized_with_the_principal_directions(images):
    """With fewer images than channels, the projection is lossless."""
    neck = necks.PartQueryNeck(24, 3, pooling=dict(type='mmpartgcd.ResidualPooling', init_scale=0.5)).eval()
    backbone = SplitViT(**TINY_VIT, precision='fp32')
    read = [backbone(batch) for batch in torch.randn(2, images // 2, 3, 32, 32)]
    neck.init_from_data(read)
    neck.init_pooling_from_data(iter(read))

    def compute_residual_terms():
        return torch.cat([(neck((b,)).features - b.cls) / b.cls.norm(dim=1, keepdim=True) for (b,) in read]).detach()

    initial_terms, differences = compute_residual_terms(), []
    for part in range(3):  # an identity map shows one part's differences
        neck.pooling.weight.data.zero_()[part] = torch.eye(24) / neck.pooling.residual_scale
        differences.append(compute_residual_terms())
    close(torch.linalg.svdvals(initial_terms), 0.5 * torch.linalg.svdvals(torch.cat(differences, dim=1))[:24], 1e-3)


def test_gumbel_noise_is_finite_at_the_ends_of_the_interval(monkeypatch):
    monkeypatch.setattr(torch, 'rand', lambda shape, **kwargs: torch.randint(2, shape).float())
    assert necks.PartQueryNeck(24)(create_backbone_output()).features.isfinite().all()


def test_cohesion_trains_only_the_queries_and_increases_their_similarity():
    feature_map, neck = torch.randn(4, 24, 6, 6, requires_grad=True), necks.PartQueryNeck(24, 3)
    optimizer, before = torch.optim.SGD(neck.parameters(), 0.5), neck.compute_outputs((feature_map,))['cohesion'].mean()
    for _ in range(20):
        optimizer.zero_grad()
        losses.QueryCohesionLoss()(neck.compute_outputs((feature_map,))['cohesion']).backward()
        optimizer.step()
    assert neck.compute_outputs((feature_map,))['cohesion'].mean() > before + 0.1
    assert feature_map.grad is None


def test_priors_cover_the_requested_attention_mass():
    assert select_attended_patches(torch.tensor([[[0.1, 0.5, 0.15, 0.25]]]), 0.6).tolist() == [[[0, 1, 0, 1]]]


def test_wrong_in_channels_is_rejected():
    with pytest.raises(InputError, match='Set it to 24'):
        necks.PartQueryNeck(32)(create_backbone_output())
