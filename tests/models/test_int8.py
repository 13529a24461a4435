"""Frozen linear layers in int8."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.precision import is_trunk_quantized
from mmpartgcd.utils.int8 import compute_int8_linear, is_int8_supported
from tests.support import TINY_VIT, close

pytestmark = pytest.mark.skipif(not is_int8_supported(), reason='requires an x86 CPU with AVX2')


def compute_relative_errors(actual, expected):
    return (actual - expected).norm(dim=-1) / expected.norm(dim=-1)


@given(st.integers(0, 10**6), st.sampled_from([1e-6, 1.0, 1e4]), st.booleans())
def test_error_is_small_for_any_token_scale_and_outlier_channel(seed, scale, has_bias):
    torch.manual_seed(seed)
    tokens, weight = torch.randn(2, 5, 384), torch.randn(384, 384)
    tokens[0] *= scale
    tokens[..., 7] *= 30
    bias = torch.randn(384) if has_bias else None
    actual, expected = compute_int8_linear(tokens, weight, bias), F.linear(tokens, weight, bias)
    assert not torch.equal(actual, expected)
    assert compute_relative_errors(actual, expected).max() < 0.04
    close(compute_int8_linear(tokens[1, :1], weight, bias), actual[1, :1], 1e-5)


def test_extreme_values_do_not_saturate():
    spikes = F.one_hot(torch.tensor(0), 16).float().repeat(24)  # constant after the rotation
    tokens, weight = torch.stack([spikes, 0 * spikes]), spikes.repeat(384, 1)
    close(compute_int8_linear(tokens, weight), F.linear(tokens, weight), 1e-4)


def test_changed_weights_are_quantized_again_and_gradients_stay_exact():
    tokens, weight = torch.randn(3, 384), torch.randn(384, 384)
    before = compute_int8_linear(tokens, weight)
    close(compute_int8_linear(tokens, weight.neg_()), -before, 1e-4)
    output = compute_int8_linear(tokens.requires_grad_(), weight)
    assert output.requires_grad and torch.equal(output, F.linear(tokens, weight))


def test_int8_trunk_is_close_to_fp32_and_has_a_separate_cache():
    backbone, images = SplitViT(**TINY_VIT | {'embed_dim': 384}, precision='fp32'), torch.randn(2, 3, 32, 32)
    exact, digest = backbone(images)[0].cls, backbone.compute_trunk_digest()
    backbone.precision = 'int8'
    assert 0 < compute_relative_errors(backbone(images)[0].cls, exact).max() < 0.05  # four layers of about 1.5% each
    assert backbone.compute_trunk_digest() != digest


@pytest.mark.parametrize('has_bf16', [False, True])
def test_auto_precision_quantizes_only_on_a_cpu_without_bf16(monkeypatch, has_bf16):
    monkeypatch.setattr(
        'mmpartgcd.precision.resolve_precision', lambda *_: torch.bfloat16 if has_bf16 else torch.float32
    )
    assert is_trunk_quantized('auto', torch.device('cpu')) != has_bf16
    assert not is_trunk_quantized('auto', torch.device('cuda'))
    assert not is_trunk_quantized('fp32', torch.device('cpu'))
