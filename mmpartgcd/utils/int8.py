"""Frozen linear layers in int8, on x86 CPUs. Without bf16 instructions, these products are twice as fast as fp32."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from .tensor_version import get_tensor_version

_ROTATION_SIZE = 16
#: AVX2 adds pairs of uint8-by-int8 products in 16 bits, which saturate unless the weights have only 7 bits.
_MAX_WEIGHT = 63
_MAX_ACTIVATION = 127
_ZERO_POINT = 128
#: For smaller weight matrices, quantizing the activations takes longer than the faster product saves.
_MIN_WEIGHT_COUNT = 2**17


class _PackedWeight(NamedTuple):
    version: tuple
    values: Tensor
    scales: Tensor
    zero_points: Tensor


_packed_weights = WeakIdKeyDictionary()


def is_int8_supported() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ('AVX2', 'AVX512')


@functools.cache
def _build_hadamard_matrix() -> Tensor:
    factors = [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * (_ROTATION_SIZE.bit_length() - 1)
    return functools.reduce(torch.kron, factors) / _ROTATION_SIZE**0.5


def _rotate_channels(rows: Tensor) -> Tensor:
    """Apply a Hadamard rotation to the channels of ``rows`` to reduce outliers.

    Rotating both operands preserves their product.
    """
    return (rows.reshape(-1, _ROTATION_SIZE) @ _build_hadamard_matrix()).view(-1, rows.shape[-1])


def _compute_row_scales(rows: Tensor, max_value: int) -> Tensor:
    return torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True)).clamp(min=1e-20) / max_value


def _get_packed_weight(weight: Tensor) -> _PackedWeight:
    """Quantize ``weight`` once, and again after an in-place change other than through ``.data``."""
    version = get_tensor_version(weight)
    if weight not in _packed_weights or _packed_weights[weight].version != version:
        rotated = _rotate_channels(weight.detach())
        scales = _compute_row_scales(rotated, _MAX_WEIGHT)
        values = torch.ops.onednn.qlinear_prepack(rotated.div_(scales).round_().to(torch.int8), None)
        _packed_weights[weight] = _PackedWeight(
            version, values, scales[:, 0], torch.zeros(len(weight), dtype=torch.long)
        )
    return _packed_weights[weight]


def _can_quantize(input: Tensor, weight: Tensor) -> bool:
    return (
        input.dtype == torch.float32
        and not (input.requires_grad or weight.requires_grad)
        and weight.numel() >= _MIN_WEIGHT_COUNT
        and weight.shape[1] % _ROTATION_SIZE == 0
    )


def compute_int8_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Approximate ``F.linear(input, weight, bias)`` in int8.

    Each row of ``input`` has its own scale, so its result does not depend on the batch.
    """
    if not _can_quantize(input, weight):
        return F.linear(input, weight, bias)
    packed, rotated = _get_packed_weight(weight), _rotate_channels(input)
    scales = _compute_row_scales(rotated, _MAX_ACTIVATION)
    # The cast truncates. torch vectorizes neither a broadcast addcmul nor a direct cast from float to uint8.
    quantized = rotated.mul_(1 / scales).add_(_ZERO_POINT + 0.5).to(torch.int16).to(torch.uint8)
    output = torch.ops.onednn.qlinear_pointwise(
        quantized, 1.0, _ZERO_POINT, *packed[1:], None, 1.0, 0, torch.float32, 'none', [], ''
    ).mul_(scales)
    return (output if bias is None else output.add_(bias)).view(*input.shape[:-1], len(weight))


class Int8LinearLayers(TorchFunctionMode):
    """Within this context, large frozen linear layers use :func:`compute_int8_linear`.

    GELU's tanh approximation is replaced by the exact function, whose kernel is three times as fast. They differ by
    less than 0.0005, which is far below the quantization step.
    """

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is F.gelu and not args[0].requires_grad:
            return func(args[0])
        return (compute_int8_linear if func is F.linear else func)(*args, **(kwargs or {}))
