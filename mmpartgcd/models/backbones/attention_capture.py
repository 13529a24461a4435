"""Access to the attention inside any module that calls ``F.scaled_dot_product_attention``."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...precision import upcast_to_float32


class AttentionCall(NamedTuple):
    """The arguments of one ``F.scaled_dot_product_attention`` call, after any normalization and rotary embedding."""

    #: (B, heads, Q, d), (B, heads, N, d) and (B, heads, N, e).
    query: Tensor
    key: Tensor
    value: Tensor
    #: An additive position bias (..., Q, N).
    bias: Tensor | None
    scale: float

    def compute_weights(self, queries: slice = slice(None)) -> Tensor:
        """Return the attention weights (B, heads, Q, N) of the selected ``queries``."""
        scores = upcast_to_float32((self.scale * self.query[:, :, queries]) @ self.key.mT)
        return (scores if self.bias is None else scores + self.bias[..., queries, :]).softmax(dim=-1)

    def compute_masked_outputs(self, masks: Tensor) -> Tensor:
        """Return the first query's output (B·T, heads, 1, e) under each of the key ``masks`` (B, T, N)."""
        weights = self.compute_weights(slice(1)) * masks[:, None]
        outputs = (weights / weights.sum(dim=-1, keepdim=True).clamp(min=1e-4)) @ self.value
        return outputs.transpose(1, 2).flatten(0, 1)[:, :, None]


class AttentionRecorder(TorchFunctionMode):
    """A context manager that appends the arguments of each ``F.scaled_dot_product_attention`` call to ``calls``."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[AttentionCall] = []

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is F.scaled_dot_product_attention:
            self._record_call(*args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))

    def _record_call(
        self, query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, **options: Any
    ) -> None:
        self.calls.append(AttentionCall(query, key, value, attn_mask, options.get('scale') or query.shape[-1] ** -0.5))


class AttentionOverride(TorchFunctionMode):
    """A context manager in which each ``F.scaled_dot_product_attention`` call returns the next of ``outputs``."""

    def __init__(self, outputs: Iterable[Tensor]) -> None:
        super().__init__()
        self._outputs = iter(list(outputs))

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return next(self._outputs) if func is F.scaled_dot_product_attention else func(*args, **(kwargs or {}))


def enable_fused_attention(module: torch.nn.Module) -> None:
    """Make the timm layers in ``module`` call ``F.scaled_dot_product_attention``, which the contexts intercept."""
    for layer in module.modules():
        if hasattr(layer, 'fused_attn'):
            layer.fused_attn = True  # type: ignore[assignment]
