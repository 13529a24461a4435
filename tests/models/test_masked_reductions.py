import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.models.losses.base import compute_masked_logsumexp
from tests.support import close


@pytest.mark.parametrize('dim', [1, -1, (0, 2)])
@given(seed=st.integers(0, 2**16), scale=st.sampled_from([0.0, 1.0, 1e4]), density=st.floats(0, 1))
def test_masked_logsumexp_and_its_gradient_match_torch(dim, seed, scale, density):
    torch.manual_seed(seed)
    values = (scale * torch.randn(3, 4, 5, dtype=torch.float64)).requires_grad_()
    mask = torch.rand(3, 4, 5) < density
    actual = compute_masked_logsumexp(values, mask, dim)
    expected = values.masked_fill(~mask, -1e300).logsumexp(dim)
    is_nonempty = mask.any(dim)
    close(actual[is_nonempty], expected[is_nonempty])
    assert actual.isfinite().all()
    close(torch.autograd.grad(actual.sum(), values), torch.autograd.grad(expected.sum(), values))


def test_masked_logsumexp_propagates_only_unmasked_nan():
    values = torch.tensor([[torch.nan, 2.0], [torch.nan, 2.0]])
    result = compute_masked_logsumexp(values, torch.tensor([[True, True], [False, True]]), 1)
    assert result[0].isnan()
    assert result[1] == 2
