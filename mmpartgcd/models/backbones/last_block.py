"""The output of a split ViT, whose last block is evaluated lazily, and the cache format of that block's input."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import autocast, resolve_compute_dtype, upcast_to_float32

#: Relative to the geometric mean, DINO's patches stay below 2, and DINOv2 ViT-B/14's largest is near 20.
_OUTLIER_RATIO = 2.5


class StandardizedTokens(NamedTuple):
    """The input of the last block, with the intermediate results that do not depend on trainable weights."""

    #: (B, N, C), with zero mean and unit variance over C.
    values: Tensor
    #: (B, N, 1) each. The tokens are ``values * std + mean``.
    mean: Tensor
    std: Tensor
    #: (B, heads, N): the pretrained model's attention, as in :attr:`LastBlock.attention`.
    attention: Tensor

    @staticmethod
    def count_rows(num_tokens: int, num_heads: int, channels: int) -> int:
        return num_tokens + math.ceil((2 + num_heads) * num_tokens / channels)

    def pack_rows(self) -> Tensor:
        """Return a tensor (B, R, C) of ``values``, followed by rows that pack ``mean``, ``std`` and ``attention``."""
        statistics = torch.cat([self.mean.mT, self.std.mT, self.attention], dim=1)
        return append_rows(self.values, statistics.flatten(1))

    @classmethod
    def unpack_rows(cls, rows: Tensor, num_tokens: int, num_heads: int) -> StandardizedTokens:
        flat = rows[:, num_tokens:].flatten(1)[:, : (2 + num_heads) * num_tokens]
        statistics = upcast_to_float32(flat).unflatten(1, (-1, num_tokens))
        return cls(rows[:, :num_tokens], statistics[:, :1].mT, statistics[:, 1:2].mT, statistics[:, 2:])


def append_rows(rows: Tensor, vectors: Tensor) -> Tensor:
    """Append ``vectors`` (B, D), padded with zeros to a multiple of C, to ``rows`` (B, R, C)."""
    channels = rows.shape[2]
    padded = F.pad(vectors, (0, -vectors.shape[1] % channels))
    return torch.cat([rows, padded.unflatten(1, (-1, channels))], dim=1)


class LastBlock(ABC):
    """The output of ``vit``'s last block and final norm, in at least fp32. Each attribute is computed on first use.

    Args:
        vit: A timm transformer.
        frozen_attention: The result of :meth:`copy_frozen_attention`.
        tokens: The block's input (B, N, C), or its cached form.
        grid: The rows and columns (h, w) of the patches, which are the last h·w tokens.
        precision: The backbone's ``precision``.
        masks_outliers: A boolean scalar. If it is false, no patch is an outlier.
    """

    def __init__(
        self,
        vit: Any,
        frozen_attention: nn.Module,
        tokens: Tensor | StandardizedTokens,
        grid: tuple[int, int],
        precision: str,
        masks_outliers: Tensor,
    ) -> None:
        self.grid = grid
        self.channels: int = vit.embed_dim
        #: Additional tensors for the model's heads and losses, by name.
        self.aux_outputs: dict[str, Tensor] = {}
        self._vit = vit
        self._tokens = tokens
        self._block: Any = vit.blocks[-1]
        self._frozen_attention: Any = frozen_attention
        self._precision = precision
        self._masks_outliers = masks_outliers
        values = tokens.values if isinstance(tokens, StandardizedTokens) else tokens
        self._device = values.device
        self._num_prefix_tokens = values.shape[1] - math.prod(grid)

    @staticmethod
    @abstractmethod
    def copy_frozen_attention(vit: Any) -> nn.Module:
        """Copy the trainable layers of ``vit`` that :attr:`attention` depends on."""

    @property
    @abstractmethod
    def cls(self) -> Tensor:
        """The image feature (B, C): the class token, or the model's pooled output."""

    @property
    @abstractmethod
    def patches(self) -> Tensor:
        """The output patch tokens (B, h·w, C). Reading them runs the whole block."""

    @abstractmethod
    def compute_masked_cls_token(self, masks: Tensor) -> Tensor:
        """Return :attr:`cls` (B, T, C) when it pools only the patches of each of ``masks`` (B, T, h·w)."""

    @abstractmethod
    def _compute_frozen_attention(self) -> Tensor:
        """Return :attr:`attention` over all tokens (B, heads, N)."""

    @property
    def patch_inputs(self) -> Tensor:
        """The standardized input patch tokens (B, h·w, C), in the dtype of the block's matrix products."""
        return self._standardized[:, self._num_prefix_tokens :]

    @cached_property
    def attention(self) -> Tensor:
        """The attention (B, heads, h·w) of :attr:`cls` to the patches, with the pretrained weights.

        With the fine-tuned weights, the attention would no longer localize the object. It is 0 at :attr:`is_outlier`.
        """
        tokens = self._tokens
        attention = tokens.attention if isinstance(tokens, StandardizedTokens) else self._compute_frozen_attention()
        return attention[..., self._num_prefix_tokens :].detach().masked_fill(self.is_outlier[:, None], 0)

    @cached_property
    def is_outlier(self) -> Tensor:
        """Whether each input patch (B, h·w) has a far larger standard deviation than the image's other patches.

        ViTs without registers store global information in such background patches (Darcet et al., ICLR 2024). In
        DINOv2 ViT-B/14, about five of them receive half of the class token's attention.
        """
        if isinstance(self._tokens, StandardizedTokens):
            std = self._tokens.std[:, self._num_prefix_tokens :, 0]
        else:
            std = (self._tokens[:, self._num_prefix_tokens :].detach().var(dim=2, correction=0) + self._eps).sqrt()
        return (std > _OUTLIER_RATIO * std.log().mean(dim=1, keepdim=True).exp()) & self._masks_outliers

    def _pad_masks(self, masks: Tensor, prefix_count: int) -> Tensor:
        """Extend ``masks`` (B, T, h·w) to ``prefix_count`` prefix tokens. Those and the outliers are never masked."""
        return F.pad(masks.masked_fill(self.is_outlier[:, None], 1), (prefix_count, 0), value=1)

    def standardize_inputs(self) -> StandardizedTokens:
        """Return the block's input as :class:`StandardizedTokens`, the format of the feature cache."""
        values, mean, inverse_std = torch.native_layer_norm(self._get_inputs(), [self.channels], None, None, self._eps)
        return StandardizedTokens(values, mean, 1 / inverse_std, self._compute_frozen_attention())

    @property
    def _eps(self) -> float:
        """The epsilon added to the variance when the block's input is standardized."""
        return 1e-6

    def _create_autocast_context(self) -> torch.autocast:
        return autocast(self._precision, self._device, gradients=True)

    def _get_inputs(self, token_range: slice = slice(None)) -> Tensor:
        if not isinstance(self._tokens, StandardizedTokens):
            return self._tokens[:, token_range]
        values, mean, std, _ = self._tokens
        return torch.addcmul(mean[:, token_range], values[:, token_range], std[:, token_range])

    @cached_property
    def _standardized(self) -> Tensor:
        if isinstance(self._tokens, StandardizedTokens):
            values = self._tokens.values
        else:
            values = F.layer_norm(self._tokens, (self.channels,), eps=self._eps)
        # One cast serves every product. Autocast would repeat it for each.
        dtype = resolve_compute_dtype(self._precision, self._device, gradients=True)
        return upcast_to_float32(values) if dtype == torch.float32 else values.to(dtype)
