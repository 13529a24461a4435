"""Large matrix products through oneDNN. torch dispatches fp32 to MKL, which does not use AMD's AVX-512."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

#: With AVX2 alone, MKL is the faster.
_IS_ONEDNN_FASTER = (
    torch.backends.mkl.is_available()
    and torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == 'AVX512'
)
_HAS_BF16 = torch.cpu._is_avx512_bf16_supported()
#: Below this many multiplications, oneDNN's setup time exceeds its gain.
_MIN_MULTIPLICATIONS = 2**26
#: With fewer outputs, the product is memory-bound, so copying the input to oneDNN's layout takes about as long.
_MIN_OUTPUT_CHANNELS = 64


def _should_use_onednn(input: Tensor, weight: Tensor) -> bool:
    if torch.compiler.is_exporting():
        return False
    needs_graph = torch.is_grad_enabled() and (input.requires_grad or weight.requires_grad)
    is_large = len(weight) >= _MIN_OUTPUT_CHANNELS and input.numel() * len(weight) >= _MIN_MULTIPLICATIONS
    return _IS_ONEDNN_FASTER and input.is_cpu and not needs_graph and is_large


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute ``F.linear(input, weight, bias)``, through oneDNN for a large fp32 CPU ``input`` without gradients."""
    if input.dtype == torch.float32 and not torch.is_autocast_enabled('cpu') and _should_use_onednn(input, weight):
        return F.linear(input.to_mkldnn(), weight, bias).to_dense()
    return F.linear(input, weight, bias)


class FastLinearLayers(TorchFunctionMode):
    """Within this context, frozen linear layers use :func:`linear`, or under bf16 autocast pack their weights once.

    Otherwise each call would cast and reorder them again. No weight may change within the context.
    """

    def __init__(self) -> None:
        super().__init__()
        self._packed_weights: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return (self._apply_linear if func is F.linear else func)(*args, **(kwargs or {}))

    def _apply_linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_bf16 = torch.is_autocast_enabled('cpu') and torch.get_autocast_dtype('cpu') == torch.bfloat16
        if not (is_bf16 and _HAS_BF16 and _should_use_onednn(input, weight)):
            return linear(input, weight, bias)
        if id(weight) not in self._packed_weights:  # the stored reference prevents reuse of the id
            row_count = input.shape[:-1].numel()
            self._packed_weights[id(weight)] = (
                weight,
                torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), row_count),
            )
        bf16_bias = None if bias is None else bias.bfloat16()
        return torch.ops.mkldnn._linear_pointwise(
            input.bfloat16(), self._packed_weights[id(weight)][1], bf16_bias, 'none', [], ''
        )
