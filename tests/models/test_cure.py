"""CURE's objectives, against outputs of the authors' code, and its two stages."""

import torch

from mmpartgcd.apis import load_config, train
from mmpartgcd.datasets import LabelledSampler
from mmpartgcd.models.algorithms.objective import Objective
from mmpartgcd.models.heads import KnownClassCosineHead, PrototypeCosineHead
from mmpartgcd.registry import DATASETS
from tests.support import close, load_golden, mask_hidden_labels, read_state_dict, tiny

CONFIG = 'cure/cure_cub.py'


def assert_matches_golden(stage, golden, losses, head, features, **values):
    head.prototypes.weight.data = golden[f'{stage}_prototypes']
    objective, expected_gradient = Objective(losses, num_known=3), golden[f'{stage}_gradient']
    loss = sum(objective(head(features.requires_grad_()) | values, objective.compute_factors(7)).values())
    close(loss, golden[f'{stage}_loss'], 1e-6)
    gradient = torch.autograd.grad(loss, features)[0]
    close(gradient.unflatten(0, (-1, len(expected_gradient))).sum(dim=0), expected_gradient, 1e-6)


def test_first_stage_loss_matches_the_authors_code():
    golden, head = load_golden('cure'), KnownClassCosineHead(10, 3, 7).double()
    head.projection.load_state_dict({f'0.{name}': golden[f'projection_{name}'] for name in ('weight', 'bias')})
    losses = load_config(CONFIG).first_stage.model.losses
    del losses['_delete_']
    features, labels = golden['features'][:4].repeat(2, 1), golden['labels'][:4].repeat(2)
    assert_matches_golden('first', golden, losses, head, features, labels=labels)


def test_second_stage_loss_matches_the_authors_code():
    golden, losses = load_golden('cure'), load_config(CONFIG).model.losses
    values = dict(labels=mask_hidden_labels(golden['labels'], golden['is_labelled']), log_prior=golden['log_prior'])
    assert_matches_golden('second', golden, losses, PrototypeCosineHead(10, 5), golden['features'], epoch=7, **values)


def test_second_stage_trains_only_the_last_block_and_a_new_head(birds):
    train(cfg := tiny(CONFIG, birds, 'work'))
    first, last = read_state_dict('work/first_stage/epoch_1.pth'), read_state_dict('work/epoch_2.pth')
    is_unchanged = [torch.equal(first[key], last[key]) for key in first if key.endswith('mlp.fc2.weight')]
    assert is_unchanged == [True, False]
    assert len(first['head.prototypes.weight']) < len(last['head.prototypes.weight'])

    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    labels = torch.as_tensor(dataset.get_visible_labels())
    assert sorted(key.index for key in LabelledSampler(dataset, seed=0)) == (labels >= 0).nonzero()[:, 0].tolist()
    counts = labels[labels >= 0].bincount().float()
    close(last['states.reset.log_prior'][: len(counts)].exp(), counts / counts.mean(), 1e-6)
