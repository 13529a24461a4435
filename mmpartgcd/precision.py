"""Selection of the autocast dtype, and a decorator that disables autocast."""

import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from .utils.errors import InputError
from .utils.int8 import Int8LinearLayers, is_int8_supported
from .utils.onednn import FastLinearLayers

_DTYPES = {'fp32': torch.float32, 'bf16': torch.bfloat16, 'fp16': torch.float16, 'int8': torch.float32}


@functools.cache
def resolve_precision(precision: str, device: torch.device) -> torch.dtype:
    """Return the dtype on ``device`` for ``precision``: 'auto', 'fp32', 'bf16', 'fp16' or 'int8'.

    ``'auto'`` is a 16-bit dtype only where the hardware has instructions for it: emulation is slower than fp32.
    """
    if precision in _DTYPES:
        return _DTYPES[precision]
    if precision != 'auto':
        raise InputError(f"precision={precision!r} must be 'auto', 'fp32', 'bf16', 'fp16' or 'int8'.")
    if device.type == 'cuda':
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    if device.type == 'cpu' and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def is_trunk_quantized(precision: str, device: torch.device) -> bool:
    """Return whether frozen linear layers run in int8.

    This requires an x86 CPU as ``device``, and a ``precision`` of ``'int8'``, or of ``'auto'`` without bf16 support.
    """
    if precision not in ('auto', 'int8') or device.type != 'cpu':
        return False
    return is_int8_supported() and resolve_precision(precision, device) == torch.float32


def select_cpu_kernels(precision: str) -> Int8LinearLayers | FastLinearLayers:
    """Return the context in which frozen linear layers run fastest on the CPU at ``precision``."""
    return Int8LinearLayers() if is_trunk_quantized(precision, torch.device('cpu')) else FastLinearLayers()


def resolve_compute_dtype(precision: str, device: torch.device, gradients: bool) -> torch.dtype:
    """Return the dtype of matrix products for ``precision`` on ``device``.

    If ``gradients`` is true, fp32 replaces fp16, which would require loss scaling.
    """
    dtype = resolve_precision(precision, device)
    return torch.float32 if dtype == torch.float16 and gradients else dtype


def autocast(precision: str, device: torch.device, gradients: bool) -> torch.autocast:
    """Return the autocast context of ``device``, with the dtype that :func:`resolve_compute_dtype` selects."""
    dtype = resolve_compute_dtype(precision, device, gradients)
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)


def upcast_to_float32(value: Any) -> Any:
    """Cast ``value`` to fp32 if it is a half-precision tensor, and otherwise return it unchanged."""
    is_half = isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if is_half else value


def full_precision[Function: Callable](function: Function) -> Function:
    """Decorate ``function`` to run outside autocast, with half-precision arguments cast to fp32."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        device = next(value.device for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
        with torch.autocast(device.type, enabled=False):
            return function(
                *map(upcast_to_float32, args), **{key: upcast_to_float32(value) for key, value in kwargs.items()}
            )

    return cast(Function, wrapper)
