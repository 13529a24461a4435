"""The Gram matrix, and the narrow equivalent of a wide projector's embeddings."""

import pytest
import torch
import torch.nn.functional as F

from mmpartgcd.models.gram import compute_gram_matrix
from mmpartgcd.models.heads.cosine import CosineLinear
from mmpartgcd.models.losses import InfoNCELoss
from mmpartgcd.models.losses.contrastive import compute_pairwise_cosines
from mmpartgcd.registry import MODELS
from tests.models.test_data_flow import build_model, load_tiny_config
from tests.support import close

WIDE_HEAD = {'model.head.out_channels': 8, 'model.head.expanded_channels': 64}


@MODELS.register_module()
class FirstChannelLoss(InfoNCELoss):
    def forward(self, embeddings):
        return embeddings[:, 0].mean()


def build_wide_model(config, **options):
    return build_model(load_tiny_config(f'configs/{config}_cub.py', **WIDE_HEAD, **options).model)


@pytest.mark.parametrize('seed', range(3))
def test_gram_matrix_has_the_gradient_of_the_product(seed):
    torch.manual_seed(seed)
    rows = torch.randn(2, 3 + seed, 4, dtype=torch.double, requires_grad=True)
    close(compute_gram_matrix(rows), rows @ rows.mT)
    assert torch.autograd.gradcheck(compute_gram_matrix, rows)


def test_pairwise_cosines_of_a_zero_row_are_zero_with_a_finite_gradient():
    torch.manual_seed(0)
    rows = (torch.randn(4, 5) * torch.tensor([0, 1e-6, 1, 1e6])[:, None]).requires_grad_()
    cosines, unit_rows = compute_pairwise_cosines(rows), F.normalize(rows, dim=1)
    close(cosines, unit_rows @ unit_rows.T, 1e-6)
    assert torch.autograd.grad(cosines.exp().sum(), rows)[0].isfinite().all()


@pytest.mark.parametrize('rank', [1, 5, 16])
def test_compact_outputs_have_the_same_inner_products_at_any_rank(rank):
    torch.manual_seed(rank)
    layer, features = CosineLinear(16, 256), torch.randn(10, 16)
    layer.weight.data = torch.randn(256, rank) @ torch.randn(rank, 16)
    compact = layer.compute_compact_outputs(features)
    assert compact.shape == (10, 16)
    close(compute_gram_matrix(compact), compute_gram_matrix(layer(features)), 1e-3)


def test_gcd_has_the_losses_and_gradients_of_the_wide_embeddings():
    torch.manual_seed(0)
    model = build_wide_model('gcd/gcd').double().train()
    images = torch.randn(12, 3, 32, 32, dtype=torch.double)
    ids, labels = torch.arange(6).repeat(2), torch.tensor([0, 0, 1, -1, -1, -1]).repeat(2)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    wide_outputs = model(images)
    assert wide_outputs['embeddings'].shape == (12, 64)
    expected = sum(model.losses(wide_outputs | {'labels': labels}, model.losses.compute_factors(0)).values())
    actual = sum(model.compute_losses(images, ids, labels).values())
    close(actual, expected)
    close(torch.autograd.grad(actual, parameters), torch.autograd.grad(expected, parameters))


@pytest.mark.parametrize(
    ('config', 'options', 'expected_width'),
    [
        *((f'{method}/{method}', {}, 8) for method in ('gcd', 'cipr', 'dccl', 'pim')),
        *((f'{method}/{method}', {}, 64) for method in ('cms', 'selex', 'infosieve', 'promptcal')),
        ('gcd/gcd', {'model.states.memory.type': 'mmpartgcd.MemoryBank'}, 64),
        ('gcd/gcd', {'model.losses.infonce.type': 'mmpartgcd.FirstChannelLoss'}, 64),
    ],
)
def test_embeddings_are_compact_only_if_every_reader_is_invariant(config, options, expected_width):
    assert build_wide_model(config, **options).data_flow.shapes['embeddings'] == ('B', expected_width)
