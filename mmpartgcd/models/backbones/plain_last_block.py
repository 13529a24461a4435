"""The last block of a plain ViT, evaluated for only the tokens that a neck reads."""

import copy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ...precision import upcast_to_float32
from .last_block import LastBlock

_QUERY, _KEY, _VALUE = range(3)


class PlainLastBlock(LastBlock):
    """A :class:`LastBlock` for timm's standard pre-norm block with a class token.

    The class token alone needs no keys or values. With x the normalized tokens and q one head's query, the
    scores are x·(Wₖᵀq), as the key's bias cancels in the softmax, and the head's output is Wᵥ(Σ a·x) + bᵥ. The
    norm's scale and shift are folded into the query too, so no gradient of the size of ``tokens`` is formed.
    """

    @staticmethod
    def copy_frozen_attention(vit: Any) -> nn.Module:
        return copy.deepcopy(nn.ModuleDict(dict(norm1=vit.blocks[-1].norm1, attn=vit.blocks[-1].attn)))

    @cached_property
    def cls(self) -> Tensor:
        return self._compute_token_output(self._cls_attention[:, None])[:, 0]

    def compute_token(self, token_index: int) -> Tensor:
        """Return the output (B, C) of the token at ``token_index``, computed in the same way as :attr:`cls`."""
        attention = self._compute_attention(self._block, token_index)
        return self._compute_token_output(attention[:, None], token_index)[:, 0]

    @cached_property
    def patches(self) -> Tensor:
        with self._create_autocast_context():
            return upcast_to_float32(self._vit.norm(self._block(self._get_inputs())[:, self._num_prefix_tokens :]))

    def compute_masked_cls_token(self, masks: Tensor) -> Tensor:
        weights = self._cls_attention[:, None] * self._pad_masks(masks, self._num_prefix_tokens)[:, :, None]
        return self._compute_token_output(weights / weights.sum(dim=-1, keepdim=True).clamp(min=1e-4))

    def _compute_frozen_attention(self) -> Tensor:
        return self._compute_attention(self._frozen_attention)

    @property
    def _eps(self) -> float:
        return self._block.norm1.eps

    def _factor_norm(self, norm: nn.Module) -> tuple[Tensor, Tensor | float, Tensor | float]:
        """Return (x, scale, shift), such that ``norm`` maps the block's input to x·scale + shift."""
        if isinstance(norm, nn.LayerNorm) and norm.bias is not None:
            return self._standardized, norm.weight, norm.bias
        return norm(self._get_inputs()), 1.0, 0.0

    @cached_property
    def _cls_attention(self) -> Tensor:
        return self._compute_attention(self._block)

    def _compute_attention(self, block: Any, token_index: int = 0) -> Tensor:
        """Return the attention weights (B, heads, N) in ``block`` of the token at ``token_index`` to all tokens."""
        attn = block.attn
        x, scale, shift = self._factor_norm(block.norm1)
        with self._create_autocast_context():
            query = attn.q_norm(_project_heads(attn, x[:, token_index, None] * scale + shift, _QUERY)) * attn.scale
            if isinstance(attn.k_norm, nn.Identity):
                scores = (torch.einsum('bhd,hdc->bhc', query, _get_head_weights(attn, _KEY)) * scale) @ x.mT
            else:
                keys = attn.k_norm(_project_heads(attn, (x * scale + shift)[:, :, None], _KEY))
                scores = torch.einsum('bhd,bnhd->bhn', query, keys)
        return upcast_to_float32(scores).softmax(dim=-1)

    def _compute_token_output(self, attention: Tensor, token_index: int = 0) -> Tensor:
        """Return the output (B, T, C) of the token at ``token_index`` under each of T sets of attention weights.

        ``attention`` has shape (B, T, heads, N).
        """
        block, attn = self._block, self._block.attn
        x, scale, shift = self._factor_norm(block.norm1)
        residual = self._get_inputs(slice(token_index, token_index + 1))
        with self._create_autocast_context():
            mixed = (attention.flatten(1, 2) @ x).unflatten(1, attention.shape[1:3]) * scale + shift
            heads = attn.norm(_project_heads(attn, mixed, _VALUE).flatten(2))
            if attn.gate is not None:
                heads = heads * attn.gate(x[:, token_index, None] * scale + shift).sigmoid()
            token = residual + block.drop_path1(block.ls1(attn.proj_drop(attn.proj(heads))))
            token = token + block.drop_path2(block.ls2(block.mlp(block.norm2(token))))
            return upcast_to_float32(self._vit.norm(token))


def _get_head_weights(attn: Any, role: int) -> Tensor:
    """Return the per-head weights (heads, d, C) of ``attn`` for ``role``: ``_QUERY``, ``_KEY`` or ``_VALUE``."""
    return attn.qkv.weight.view(3, attn.num_heads, attn.head_dim, -1)[role]


def _project_heads(attn: Any, normalized: Tensor, role: int) -> Tensor:
    """Apply each head's ``role`` projection in ``attn`` to its slice of ``normalized`` (..., heads, C)."""
    if torch.compiler.is_exporting():  # ONNX infers a wrong shape for an Einsum that broadcasts the heads
        normalized = normalized.expand(*normalized.shape[:-2], attn.num_heads, -1)
    output = torch.einsum('...hc,hdc->...hd', normalized, _get_head_weights(attn, role))
    return output if attn.qkv.bias is None else output + attn.qkv.bias.view(3, attn.num_heads, -1)[role]
