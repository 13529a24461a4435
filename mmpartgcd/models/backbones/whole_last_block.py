"""The last block of any timm transformer, run on all its tokens."""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import upcast_to_float32
from .attention_capture import AttentionCall, AttentionOverride, AttentionRecorder, enable_fused_attention
from .last_block import LastBlock
from .timm_vit import compute_position_arguments


class _BlockOutput(NamedTuple):
    #: (B, N, C), after the final norm.
    tokens: Tensor
    calls: list[AttentionCall]


class WholeLastBlock(LastBlock):
    """A :class:`LastBlock` that runs timm's own modules, so it suits any block and position encoding.

    The model's pooling determines the image feature ``cls`` and the query of ``attention``:

    - with an attention pooling (SigLIP, PE Core), its output and its latent query;
    - else with a class token (DINOv3), that token, unless the model has ``fc_norm`` for mean pooling;
    - else (BEiT, EVA-02), the mean of the patches and the mean over all queries.
    """

    @staticmethod
    def copy_frozen_attention(vit: Any) -> nn.Module:
        enable_fused_attention(vit)
        return copy.deepcopy(nn.ModuleDict(dict(block=vit.blocks[-1], norm=vit.norm)))

    @cached_property
    def cls(self) -> Tensor:
        tokens = self._output.tokens
        with self._create_autocast_context():
            if self._attention_pool is not None:
                return self._apply_fc_norm(self._attention_pool(self._select_pooled_tokens(tokens)))
            return self._apply_fc_norm(
                tokens[:, 0] if self._reads_class_token else self._select_patches(tokens).mean(1)
            )

    @cached_property
    def patches(self) -> Tensor:
        with self._create_autocast_context():
            return self._apply_fc_norm(self._select_patches(self._output.tokens))

    def compute_masked_cls_token(self, masks: Tensor) -> Tensor:
        tokens, calls = self._output
        with self._create_autocast_context():
            if self._attention_pool is not None:
                tokens = self._select_pooled_tokens(tokens)
                features = self._replay_masked(self._attention_pool, tokens, self._record_pooling(tokens), masks)
            elif self._reads_class_token:
                features = self._vit.norm(self._replay_masked(self._block, self._get_inputs(slice(1)), calls, masks))
            else:
                features = masks @ self._select_patches(tokens) / masks.sum(dim=2, keepdim=True).clamp(min=1)
            return self._apply_fc_norm(features)

    @torch.no_grad()
    def _compute_frozen_attention(self) -> Tensor:
        tokens, calls = self._run_block(self._frozen_attention.block, self._frozen_attention.norm)
        with self._create_autocast_context():
            if self._attention_pool is not None:
                weights = self._record_pooling(self._select_pooled_tokens(tokens))[0].compute_weights()
            else:
                weights = calls[0].compute_weights(slice(1 if self._reads_class_token else None))
        return F.pad(weights.mean(dim=2), (tokens.shape[1] - weights.shape[3], 0))

    @property
    def _attention_pool(self) -> Any:
        return getattr(self._vit, 'attn_pool', None)

    @property
    def _reads_class_token(self) -> bool:
        return self._vit.cls_token is not None and isinstance(self._vit.fc_norm, nn.Identity)

    @cached_property
    def _output(self) -> _BlockOutput:
        return self._run_block(self._block, self._vit.norm)

    def _run_block(self, block: nn.Module, norm: nn.Module) -> _BlockOutput:
        tokens, arguments = self._get_inputs(), compute_position_arguments(self._vit, self.grid)[-1]
        with self._create_autocast_context(), AttentionRecorder() as recorder:
            return _BlockOutput(norm(block(tokens, **arguments)), recorder.calls)

    def _record_pooling(self, tokens: Tensor) -> list[AttentionCall]:
        with AttentionRecorder() as recorder:
            self._attention_pool(tokens)
        return recorder.calls

    def _replay_masked(self, module: nn.Module, tokens: Tensor, calls: list[AttentionCall], masks: Tensor) -> Tensor:
        """Return ``module``'s output (B, T, C) for its first query, with the keys of ``calls`` masked by ``masks``.

        Only attention mixes tokens, so given its output, the module needs just the first of ``tokens``.
        """
        part_count, prefix_count = masks.shape[1], calls[0].key.shape[2] - masks.shape[2]
        masks = self._pad_masks(masks, prefix_count)
        first_tokens = tokens[:, :1].expand(-1, part_count, -1).flatten(0, 1)[:, None]
        with AttentionOverride(call.compute_masked_outputs(masks) for call in calls):
            return module(first_tokens).reshape(-1, part_count, self.channels)

    def _select_patches(self, tokens: Tensor) -> Tensor:
        return tokens[:, self._num_prefix_tokens :]

    def _select_pooled_tokens(self, tokens: Tensor) -> Tensor:
        return tokens if getattr(self._vit, 'pool_include_prefix', True) else self._select_patches(tokens)

    def _apply_fc_norm(self, features: Tensor) -> Tensor:
        return upcast_to_float32(self._vit.fc_norm(features))
