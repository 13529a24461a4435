"""The baselines' losses, against outputs of the authors' code."""

import math

import pytest
import torch
import torch.nn.functional as F

from mmpartgcd.apis import load_config
from mmpartgcd.models import losses
from mmpartgcd.models.algorithms.objective import Objective
from mmpartgcd.models.backbones import PromptedViT
from mmpartgcd.models.losses.sinkhorn import run_sinkhorn
from mmpartgcd.models.pseudo_labelers import ClusterHierarchy, compute_cluster_radii
from mmpartgcd.models.states import FeatureQueue, MomentumPrototypes
from mmpartgcd.utils.errors import InputError
from tests.support import ROOT, TINY_VIT, close, load_golden, mask_hidden_labels


def build_objective(config, **sizes):
    """Build the losses of a shipped config, with its weights and ``reads``."""
    return Objective(load_config(ROOT / 'configs' / config).model.losses, **sizes)


def compute_total_loss(objective, epoch=0, **values):
    return sum(objective(dict(values, epoch=epoch), objective.compute_factors(epoch)).values())


def assert_loss_and_gradients(loss, expected, inputs, gradients):
    close(loss, expected, 1e-4)
    close(torch.autograd.grad(loss, inputs), tuple(gradients), 1e-4)


@pytest.mark.parametrize(('name', 'smoothing', 'scale'), [('s100', 1, 1), ('s010', 0.1, 1), ('s050_x30', 0.5, 30)])
def test_selex_loss_matches_the_reference(name, smoothing, scale):
    g, objective = load_golden('selex_loss'), build_objective('selex/selex_cub.py')
    objective['views'].smoothing, objective['views'].temperature = smoothing, 1
    z, levels = g['z'].requires_grad_(), g['pseudo'].T.repeat(2, 1).long()
    radii = [compute_cluster_radii(g[f'centres_{level}']) for level in range(3)]
    close(radii, [g[f'radius_{level}'] for level in range(3)], 1e-4)
    radii = torch.stack([radius[clusters] for radius, clusters in zip(radii, levels.T, strict=True)], dim=1)
    labels = mask_hidden_labels(g['y'], g['labelled'])
    loss = compute_total_loss(
        objective, embeddings=z, features=scale * g['h'], labels=labels, levels=levels, radii=radii
    )
    assert_loss_and_gradients(loss, g[f'loss_{name}'], z, [g[f'grad_z_{name}']])


def test_selex_levels_group_the_finest_clusters_and_are_added_by_epoch():
    features, labels = torch.randn(200, 8), torch.where(torch.arange(200) < 40, torch.arange(200) % 8, -1)
    outputs = [ClusterHierarchy(16)(features, labels, epoch, 0)['levels'] for epoch in (9, 10, 99)]
    assert [levels.shape[1] for levels in outputs] == [1, 2, 4]
    assert [len(level.unique()) for level in outputs[-1].T] == [16, 8, 4, 2]
    assert len(outputs[-1].unique(dim=0)) == 16


@pytest.mark.parametrize(('epoch', 'smoothing'), [(0, 1.0), (20, 0.5)])
def test_infosieve_loss_matches_the_reference(epoch, smoothing):
    g, objective = (
        load_golden('infosieve_loss'),
        build_objective('infosieve/infosieve_cub.py', embedding_channels=16, num_known=4),
    )
    objective['views'].smoothing, objective['codes'] = (
        smoothing,
        losses.CategoryCodeLoss(16, 4, smoothing, hidden_channels=16),
    )
    objective['codes'].to(g['z'].dtype).load_state_dict({key[2:]: value for key, value in g.items() if key[:2] == 'w.'})
    z, labels, pseudo = g['z'].requires_grad_(), mask_hidden_labels(g['y'], g['labelled']), g['pseudo'].long().repeat(2)
    expected = [g[f'{name}_e{epoch}'] for name in ('code_unsup', 'code_sup', 'length', 'cat', 'bit_cond', 'mask_cond')]
    close(list(objective['codes'].compute_terms(z, labels, pseudo, epoch, 200).values()), expected, 1e-4)
    loss = compute_total_loss(objective, epoch, embeddings=z, labels=labels, pseudo_labels=pseudo, num_epochs=200)
    assert_loss_and_gradients(loss, g[f'loss_e{epoch}'], z, [g[f'grad_z_e{epoch}']])


def test_cipr_loss_matches_the_reference():
    g = load_golden('cipr')
    z, labels, pseudo = g['z'].requires_grad_(), mask_hidden_labels(g['y'], g['labelled']), g['pseudo'].long().repeat(2)
    assert_loss_and_gradients(
        compute_total_loss(build_objective('cipr/cipr_cub.py'), embeddings=z, labels=labels, pseudo_labels=pseudo),
        g['loss'],
        z,
        [g['grad_z']],
    )


def test_dccl_loss_and_prototype_update_match_the_reference():
    g = load_golden('dccl')
    h, memory = g['batch'].requires_grad_(), g['memory']
    loss = losses.PrototypeLoss()(h, g['batch_pseudo'].long(), memory, torch.full((8,), 0.05))
    assert_loss_and_gradients(loss, g['loss'], h, [g['grad_batch']])
    state = MomentumPrototypes(dict(type='mmpartgcd.GraphCommunities'), num_classes=8)
    state.prototypes = memory
    state.update(h.detach(), g['batch_pseudo'].long())
    close(state.prototypes, g['memory_after'], 1e-5)


def test_gpc_loss_matches_the_reference():
    g = load_golden('gpc')
    h, clusters = g['h'].requires_grad_(), g['assign'][g['batch_index']].long().repeat(2)
    assert_loss_and_gradients(
        losses.PrototypeLoss()(h, clusters, F.normalize(g['centres']), g['phi'].to(h)), g['loss'], h, [g['grad_h']]
    )


def test_uno_loss_matches_the_reference():
    g = load_golden('uno')
    close(run_sinkhorn(g['sk_logits'], torch.ones(20, 1, dtype=torch.bool)), g['sk_out'], 1e-5)
    known, *novel = inputs = [g[f'logits_{name}'].requires_grad_() for name in ('lab', 'unlab', 'over')]
    joined = [torch.cat([known[:, None].expand(-1, 2, -1, -1), x], dim=3).transpose(1, 2).flatten(0, 1) for x in novel]
    labels, criterion = mask_hidden_labels(g['y'], g['labelled']), losses.SwappedSinkhornLoss(num_reserved_classes=4)
    loss = criterion(*joined, labels)
    assert_loss_and_gradients(loss, g['loss'], inputs, [g[f'grad_{name}'] for name in ('lab', 'unlab', 'over')])
    close(criterion.compute_head_losses(joined[0], labels), g['loss_per_head'], 1e-4)


def test_rank_statistics_loss_matches_the_reference():
    """The reference is the original RankStats, which has one head for the known classes and another for the novel."""
    g = load_golden('rankstats')
    known, novel = inputs = [g[name].requires_grad_() for name in ('logits1_joint', 'logits2')]
    labels, consistency = mask_hidden_labels(g['y'], g['labelled']), losses.ViewConsistencyLoss(50, 5.0)
    loss = losses.KnownCrossEntropyLoss(4)(known.flatten(0, 1), labels)
    loss += losses.RankStatisticsLoss()(g['h'].repeat(2, 1), novel.flatten(0, 1), labels)
    loss += sum(consistency(logits.flatten(0, 1), 30) for logits in inputs)
    assert_loss_and_gradients(loss, g['loss_joint'], inputs, [g['grad1_joint'], g['grad2_joint']])


@pytest.mark.parametrize(('name', 'uncertainty'), [('u030', 0.3), ('u080', 0.8)])
def test_orca_loss_matches_the_reference(name, uncertainty):
    g = load_golden('orca')
    logits, labels = g['logits'].requires_grad_(), F.pad(g['y'].long(), (0, 9), value=-1).repeat(2)
    values = dict(features=g['h'].repeat(2, 1), labels=labels, uncertainty=torch.tensor(uncertainty))
    loss = compute_total_loss(
        build_objective('orca/orca_cub.py'), logits=logits.flatten(0, 1) / 10, **values
    ) - math.log(7)
    assert_loss_and_gradients(loss, g[f'loss_{name}'], logits, [g[f'grad_{name}']])


def test_promptcal_loss_matches_the_reference(monkeypatch):
    g, loss = load_golden('promptcal'), losses.AffinityLoss(5, 0.5, num_compared=32)
    queue = FeatureQueue('queue', g['bank'].shape[1], size=100)
    queue.features, queue.labels = g['bank'], g['bank_y'].long().where(g['bank_labelled'], -1)
    units, keys, labels = g['h_student'].requires_grad_(), g['h_teacher'], mask_hidden_labels(g['y'], g['labelled'])
    positive = loss.mine_positives(keys, queue.features)
    close(positive, g['positive_raw'])
    negatives = loss.sample_negatives(positive)
    assert not (negatives & positive).any()
    close(negatives.sum(dim=1), (32 - positive.sum(dim=1)).clamp(min=0))
    monkeypatch.setattr(loss, 'sample_negatives', lambda _: g['negative_raw'].bool())
    # Normalization passes on only the gradient's component tangential to the unit sphere.
    tangential_gradient = g['grad_cal_same_view'] - units * (units * g['grad_cal_same_view']).sum(dim=1, keepdim=True)
    assert_loss_and_gradients(
        loss.compute_queue_loss(F.normalize(units), keys, labels, **queue()),
        g['cal_same_view'],
        units,
        [tangential_gradient],
    )

    loss.swap_views = True
    expected = 0.35 * g['sup'] + 0.65 * (0.7 * g['unsup'] + 0.3 * g['cal_other_view'])
    close(loss(units, g['z_student'], keys, g['z_teacher'], labels, **queue(), elapsed=1.0), expected, 1e-4)
    queue.update(keys, labels)
    close(queue.features, torch.cat([g['bank'][20:], keys]), 1e-6)


@pytest.mark.parametrize('prompted_blocks', [1, 3])
def test_prompted_vit_matches_the_full_block_forward_pass(prompted_blocks):
    backbone = PromptedViT(**TINY_VIT | dict(depth=3), num_prompted_blocks=prompted_blocks, precision='fp32')
    vit, images = backbone.vit, torch.randn(2, 3, 32, 32)
    tokens = vit.blocks[: 3 - prompted_blocks](vit._pos_embed(vit.patch_embed(images)))
    for block, prompts in zip(vit.blocks[3 - prompted_blocks :], backbone.prompts, strict=True):
        tokens = block(torch.cat([tokens[:, :65], prompts.expand(2, -1, -1)], dim=1))
    (outputs,), tokens = backbone(images), vit.norm(tokens)
    expected = (tokens[:, 0], tokens[:, 1:65], tokens[:, 65:67].mean(dim=1))
    close((outputs.cls, outputs.patches, outputs.aux_outputs['prompt_features']), expected, 1e-4)


def test_objective_applies_schedule_and_reads_mapping():
    cfg = dict(type='mmpartgcd.InfoNCELoss', reads=dict(embeddings='other'), schedule=[(2, 0), (6, 2)])
    objective, rows = Objective(dict(a=cfg)), torch.randn(4, 3)
    assert compute_total_loss(objective, 1) == 0
    close(
        [compute_total_loss(objective, epoch, other=rows) for epoch in (3, 9)],
        [f * losses.InfoNCELoss()(rows) for f in (0.5, 2)],
    )
    with pytest.raises(InputError, match=r"unknown keys \['logits'\]"):
        Objective(dict(a=cfg | dict(reads=dict(logits='other'))))
