"""Inference of pre-norm transformer blocks with token merging (Bolya et al., ICLR 2023).

The paper merges the most similar tokens. Here the merged tokens are those that are both redundant and unimportant to
the model's output, which changes the image feature much less.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

#: Each merging block removes this fraction of the image's patch count.
_MERGED_FRACTION = 0.1
MAX_MERGE_BLOCKS = 9
_MAX_COSINE_DISTANCE = 2.0

TensorFunction = Callable[[Tensor], Tensor]


class BlockLayers(NamedTuple):
    """The layers of a pre-norm block that map each token (B, N, C) independently."""

    #: The first norm and the fused query, key and value projection.
    project_qkv: TensorFunction
    #: The attention's output projection and layer scale.
    project_output: TensorFunction
    #: The second norm, the MLP and its layer scale.
    feed_forward: TensorFunction
    head_count: int


def run_blocks(
    blocks: Sequence[BlockLayers],
    tokens: Tensor,
    prefix_count: int = 0,
    merge_blocks: int = 0,
    compute_pooling_logits: TensorFunction | None = None,
) -> Tensor:
    """Apply ``blocks`` to ``tokens`` (B, N, C). In the output (B, N, C), merged patches are copies of one token.

    Args:
        prefix_count: The number of leading class and register tokens, which are never merged.
        merge_blocks: The number of final blocks that merge tokens between their attention and their MLP.
        compute_pooling_logits: Maps tokens to the logits (B, heads, N) that rank their importance. By default, these
            are the block's attention logits of the first token.
    """
    merged_count = round(_MERGED_FRACTION * (tokens.shape[1] - prefix_count))
    sizes, bias = torch.ones_like(tokens[..., 0], dtype=torch.float32), None
    token_indices = torch.arange(tokens.shape[1], device=tokens.device).expand(tokens.shape[0], -1)
    for index, block in enumerate(blocks):
        query, key, value = block.project_qkv(tokens).unflatten(2, (3, block.head_count, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value, bias)
        tokens = tokens + block.project_output(attended.transpose(1, 2).flatten(2))
        if index >= len(blocks) - merge_blocks and 0 < merged_count < tokens.shape[1] - prefix_count:
            if compute_pooling_logits is None:
                logits = (query[:, :, :1] @ key.mT)[:, :, 0] * query.shape[3] ** -0.5
            else:
                logits = compute_pooling_logits(tokens)
            with torch.autocast(tokens.device.type, enabled=False):
                attention = (logits.float() + sizes.log()[:, None]).softmax(dim=2).mean(dim=1)
                importance = (attention * sizes).sqrt().clamp(min=1e-9)
                targets = select_merge_targets(key.transpose(1, 2).flatten(2), importance, merged_count, prefix_count)
                tokens, sizes = _merge_tokens(tokens, sizes, importance, targets, tokens.shape[1] - merged_count)
            token_indices = targets.gather(1, token_indices)
            bias = sizes.log()[:, None, None].to(query.dtype)  # a token is attended as often as it has patches
        tokens = tokens + block.feed_forward(tokens)
    return torch.take_along_dim(tokens, token_indices[..., None], dim=1)


def select_merge_targets(keys: Tensor, importance: Tensor, merged_count: int, prefix_count: int) -> Tensor:
    """Return the index (B, N) of each token among the N - ``merged_count`` that remain.

    Removing a token costs its ``importance`` (B, N) times the cosine distance of its key in ``keys`` (B, N, C) to the
    nearest more important token's. The cheapest tokens join the nearest remaining one.
    """
    keys, importance = F.normalize(keys[:, prefix_count:].float(), dim=2), importance[:, prefix_count:]
    distances = 1 - keys @ keys.mT
    ranks = importance.argsort(dim=1).argsort(dim=1)  # identical tokens have different ranks
    is_less_important = ranks[:, None] <= ranks[:, :, None]
    costs = importance * distances.masked_fill(is_less_important, _MAX_COSINE_DISTANCE).amin(dim=2)
    kept = costs.topk(costs.shape[1] - merged_count).indices
    indices = torch.arange(prefix_count + kept.shape[1], device=keys.device).expand(keys.shape[0], -1)
    nearest = prefix_count + torch.take_along_dim(distances, kept[:, None], dim=2).min(dim=2).indices
    return torch.cat([indices[:, :prefix_count], nearest.scatter(1, kept, indices[:, prefix_count:])], dim=1)


def _merge_tokens(
    tokens: Tensor, sizes: Tensor, importance: Tensor, targets: Tensor, token_count: int
) -> tuple[Tensor, Tensor]:
    """Return the ``importance``-weighted mean of ``tokens`` and the sum of ``sizes``, for each of ``targets``."""
    is_member = targets[:, None] == torch.arange(token_count, device=tokens.device)[:, None]
    weights = is_member * importance[:, None]
    merged = (weights / weights.sum(dim=2, keepdim=True)) @ tokens.float()
    return merged.to(tokens.dtype), (is_member * sizes[:, None]).sum(dim=2)


def fold_pooling_query(query: Tensor, kv_weight: Tensor, head_count: int, norm: TensorFunction) -> TensorFunction:
    """Return the function from tokens (B, N, C) to the logits (B, heads, N) of an attention pooling after ``norm``.

    Its projected ``query`` (C,) is multiplied into the key half of ``kv_weight`` (2C, C), so no keys are computed.
    """
    head_queries = query.reshape(head_count, 1, -1)
    key_weights = kv_weight.unflatten(0, (2, head_count, -1))[0]
    directions = (head_queries @ key_weights)[:, 0] * head_queries.shape[2] ** -0.5
    return lambda tokens: (norm(tokens) @ directions.T).mT
