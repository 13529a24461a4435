"""The base methods' losses, heads and prompts, compared with outputs of the authors' code."""

import pytest
import torch
import torch.nn.functional as F

from mmpartgcd.apis import load_config
from mmpartgcd.clustering import compute_neighbor_mean
from mmpartgcd.models import losses
from mmpartgcd.models.backbones import SpatialPrompt
from mmpartgcd.models.builder import get_parameter_names
from mmpartgcd.models.heads import ProjectionHead
from mmpartgcd.registry import MODELS
from tests.oracles import convert_head_state, convert_prompt_state
from tests.support import close, load_golden, mask_hidden_labels


def compute_gradient(loss, tensor):
    return torch.autograd.grad(loss, tensor, retain_graph=True)[0]


def compute_total_loss(config, **tensors):
    """Return the sum of a shipped config's losses."""
    terms = [MODELS.build(cfg) for cfg in load_config(config).model.losses.values()]
    return sum(term(*(tensors[name] for name in get_parameter_names(type(term).forward))) for term in terms)


def project_to_tangent_space(gradients, unit):
    """The reference takes unit rows as its input, whereas the losses here normalize theirs."""
    return gradients - unit * (gradients * unit).sum(dim=1, keepdim=True)


@pytest.mark.parametrize('case', range(3))
def test_infonce_loss_matches_the_reference(case):
    g = load_golden('infonce')
    loss = losses.InfoNCELoss(g['temperatures'][case].item())(g['proj'].requires_grad_())
    close(loss, g['loss'][case])
    close(compute_gradient(loss, g['proj']), g['grad_proj'][case])


@pytest.mark.parametrize('case', range(3))
def test_supcon_loss_matches_the_reference(case):
    g = load_golden('supcon')
    temperature, z = g['temperatures'][case].item(), g['z'].requires_grad_()
    loss = losses.SupConLoss(temperature, loss_weight=temperature / 0.07)(z, g['labels'].repeat(2))
    close(loss, g['loss'][case])
    close(compute_gradient(loss, z), project_to_tangent_space(g['grad_z'][case], z))


def test_supcon_loss_handles_one_class_or_one_image():
    g = load_golden('supcon')
    close(losses.SupConLoss()(g['z'], torch.zeros(18, dtype=torch.long)), g['loss_same_label'])
    close(losses.SupConLoss()(g['z'][[0, 9]], torch.zeros(2, dtype=torch.long)), g['loss_single_image'])


def test_simgcd_loss_terms_match_the_reference():
    g = load_golden('simgcd_loss')
    logits, proj, labels = (
        g['logits'].requires_grad_(),
        g['proj'].requires_grad_(),
        mask_hidden_labels(g['labels'], g['is_labelled']),
    )
    for name, loss, source in [
        ('ce', losses.LabelledCrossEntropyLoss()(logits, labels), 'logits'),
        ('memax', losses.MeanEntropyLoss()(logits), 'logits'),
        ('infonce', losses.InfoNCELoss()(proj), 'proj'),
        ('supcon', losses.SupConLoss()(proj, labels), 'proj'),
    ]:
        close(loss, g[f'loss_{name}'])
        close(compute_gradient(loss, g[source]), g[f'grad_{name}_{source}'])
    for case, epoch in enumerate(g['epochs'].tolist()):
        distill = losses.SelfDistillationLoss()(logits, epoch)
        close(distill, g['loss_distill'][case])
        close(compute_gradient(distill, logits), g['grad_distill_logits'][case])
        total = compute_total_loss('simgcd/simgcd_cub.py', logits=logits, embeddings=proj, labels=labels, epoch=epoch)
        close(total, g['loss_total'][case])
        close(compute_gradient(total, logits), g['grad_total_logits'][case])
        close(compute_gradient(total, proj), g['grad_total_proj'])


def test_gcd_head_and_objective_match_the_reference():
    g = load_golden('gcd_loss')
    head = ProjectionHead(12, 20, 8, expanded_channels=40).double()
    head.load_state_dict(convert_head_state(g, 'head.', 'expand'))
    embeddings = head(g['feats'].requires_grad_())['embeddings']
    close(F.normalize(embeddings, dim=1), g['z'])
    total = compute_total_loss(
        'gcd/gcd_cub.py', embeddings=embeddings, labels=mask_hidden_labels(g['labels'], g['is_labelled'])
    )
    close(total, g['loss_total'])
    close(compute_gradient(total, g['feats']), g['grad_total_feats'])


def test_cms_objective_matches_the_reference():
    g = load_golden('cms_loss')
    z = g['z'].requires_grad_()
    close(compute_neighbor_mean(z, g['memory'], 8), g['knn_mean'])
    loss = losses.MeanShiftContrastiveLoss()(z, g['memory'])
    close(loss, g['loss_cms'])
    close(compute_gradient(loss, z), project_to_tangent_space(g['grad_cms_z'], z))
    total = compute_total_loss(
        'cms/cms_cub.py', embeddings=z, memory=g['memory'], labels=mask_hidden_labels(g['labels'], g['is_labelled'])
    )
    close(total, g['loss_total'])
    close(compute_gradient(total, z), project_to_tangent_space(g['grad_total_z'], z))


@pytest.mark.parametrize(('ring', 'frame', 'expected'), [(1, 0, 'out_patch'), (0, 5, 'out_global'), (1, 5, 'out_both')])
def test_spatial_prompts_match_the_reference(ring, frame, expected):
    g = load_golden('sptnet_prompts')
    prompt = SpatialPrompt(32, 16, ring, frame).double()
    prompt.load_state_dict(convert_prompt_state(g, ''))
    output = prompt(g['image'])
    close(output, g[expected])
    if ring and frame:
        output.backward(g['upstream'])
        close({name: value.grad for name, value in prompt.named_parameters()}, convert_prompt_state(g, 'grad.'))


@pytest.mark.parametrize('loss', [losses.SupConLoss(), losses.LabelledCrossEntropyLoss()])
def test_supervised_losses_are_zero_without_labelled_images(loss):
    rows = torch.randn(6, 4, requires_grad=True)
    value = loss(rows, torch.full((6,), -1))
    assert value == 0
    assert not compute_gradient(value, rows).any()


def test_losses_run_in_fp32_under_autocast():
    rows = torch.randn(8, 16).bfloat16()
    with torch.autocast('cpu', torch.bfloat16):
        value = losses.InfoNCELoss(0.07)(rows)
    assert value.dtype == torch.float32
    assert value == losses.InfoNCELoss(0.07)(rows.float())
