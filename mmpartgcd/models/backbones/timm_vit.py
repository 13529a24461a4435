"""Creation of timm's vision transformers, and the parts of their forward pass that differ between families."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers import Attention
from timm.models import beit, eva, vision_transformer
from timm.models.beit import Beit
from timm.models.eva import Eva
from timm.models.vision_transformer import Block, VisionTransformer
from timm.models.vision_transformer_relpos import VisionTransformerRelPos
from torch import Tensor, nn

from ...utils.errors import InputError
from ...utils.token_merging import MAX_MERGE_BLOCKS, BlockLayers
from .weights import format_error, wrap_model_creation_errors

#: The supported model classes, and their conversions of published state dicts.
_CHECKPOINT_FILTERS: dict[type, Any] = {
    VisionTransformer: vision_transformer.checkpoint_filter_fn,
    Eva: eva.checkpoint_filter_fn,
    Beit: beit.checkpoint_filter_fn,
    VisionTransformerRelPos: lambda state_dict, model: state_dict,
}


class MemoizedRotaryEmbedding(nn.Module):
    """Caches the table of the timm rotary ``embedding`` per grid. timm may recompute it on the CPU at each call."""

    def __init__(self, embedding: Any) -> None:
        super().__init__()
        self.embedding = embedding
        self._tables: dict[tuple, Tensor] = {}

    def get_embed(self, shape: tuple[int, int]) -> Tensor:
        if torch.compiler.is_exporting():
            return self._compute_table(shape)
        key = (*shape, *((buffer.device, buffer.dtype) for buffer in self.buffers()))
        if key not in self._tables:
            with torch.inference_mode(False):  # training may reuse the table of an evaluation
                self._tables[key] = self._compute_table(shape)
        return self._tables[key]

    def _compute_table(self, shape: tuple[int, int]) -> Tensor:
        return _compute_rotary_table(self.embedding, shape)


def _compute_rotary_table(embedding: Any, grid: tuple[int, int]) -> Tensor:
    has_fixed_grid = getattr(embedding, 'feat_shape', None) is not None
    return embedding.get_embed() if has_fixed_grid else embedding.get_embed(shape=grid)


def create_vit(owner: type, model_name: str, pretrained: bool | str, **kwargs: Any) -> Any:
    """Create the timm transformer ``model_name`` without its classifier, for the backbone class ``owner``.

    Args:
        pretrained: Whether to download the weights, or the path of a local file.
    """
    with wrap_model_creation_errors(owner, model_name, kwargs, 'model.backbone.pretrained'):
        vit: Any = timm.create_model(model_name, pretrained=pretrained is True, num_classes=0, **kwargs)
    if not issubclass(type(vit), tuple(_CHECKPOINT_FILTERS)):
        raise InputError(
            f'model_name={model_name!r} is a {type(vit).__name__}, expected one of the timm classes '
            f'{[family.__name__ for family in _CHECKPOINT_FILTERS]}. Choose a non-hierarchical vision transformer.'
        )
    if not isinstance(pretrained, bool):
        _load_weights_file(vit, model_name, Path(pretrained).expanduser())
    if is_plain_vit(vit) and isinstance(vit.norm, nn.Identity):  # with mean pooling, the final norm is fc_norm
        vit.norm, vit.fc_norm = vit.fc_norm, vit.norm
    if isinstance(vit, Eva) and vit.rope is not None and not vit.rope_mixed:  # a mixed one has weights
        vit.rope = MemoizedRotaryEmbedding(vit.rope)
    return vit


def _load_weights_file(vit: nn.Module, model_name: str, path: Path) -> None:
    """Load the weights at ``path`` into ``vit`` with strict key matching. ``model_name`` is for error messages.

    timm's loader would ignore missing keys, because ``vit`` has no classifier.
    """
    if not path.is_file():
        raise InputError(f'There is no weights file at model.backbone.pretrained={str(path)!r}.')
    convert = next(function for family, function in _CHECKPOINT_FILTERS.items() if isinstance(vit, family))
    try:
        state_dict = convert(timm.models.load_state_dict(str(path), weights_only=True), vit)
        vit.load_state_dict(
            {key: value for key, value in state_dict.items() if not key.startswith(('head.', 'head_dist.'))}
        )
    except Exception as error:
        raise InputError(
            f'{path} does not hold weights for {model_name} ({format_error(error)}). Check model.backbone.pretrained.'
        ) from error


def is_plain_vit(vit: Any) -> bool:
    """Return whether ``vit`` has a class token and standard pre-norm blocks, as DINO, DINOv2 and CLIP have."""
    if not isinstance(vit, VisionTransformer) or vit.cls_token is None:
        return False
    return type(vit.blocks[-1]) is Block and type(vit.blocks[-1].attn) is Attention


def resolve_merge_blocks(vit: Any, merge_blocks: int) -> int:
    """Validate ``merge_blocks`` and return it, or 0 if :func:`get_block_layers` cannot represent ``vit``'s blocks."""
    if not isinstance(merge_blocks, int) or not 0 <= merge_blocks <= MAX_MERGE_BLOCKS:
        raise InputError(f'merge_blocks={merge_blocks!r} must be an integer in [0, {MAX_MERGE_BLOCKS}].')
    block = vit.blocks[-1]
    if type(block) is not Block or type(block.attn) is not Attention or block.attn.gate is not None:
        return 0
    return merge_blocks if all(isinstance(norm, nn.Identity) for norm in (block.attn.q_norm, block.attn.norm)) else 0


def get_block_layers(block: Any) -> BlockLayers:
    """Return the layers of a standard timm ``block``, for inference."""
    return BlockLayers(
        nn.Sequential(block.norm1, block.attn.qkv),
        nn.Sequential(block.attn.proj, block.ls1),
        nn.Sequential(block.norm2, block.mlp, block.ls2),
        block.attn.num_heads,
    )


def embed_images(vit: Any, images: Tensor) -> Tensor:
    """Return the input (B, N, C) of the first block of ``vit`` for ``images`` (B, 3, H, W)."""
    tokens = vit.patch_embed(images)
    if isinstance(vit, VisionTransformer):
        return vit.norm_pre(vit._pos_embed(tokens))
    if isinstance(vit, Eva):
        return vit.norm_pre(vit._pos_embed(tokens)[0])
    if vit.cls_token is not None:
        tokens = torch.cat([vit.cls_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
    return tokens if getattr(vit, 'pos_embed', None) is None else tokens + vit.pos_embed


def compute_position_arguments(vit: Any, grid: tuple[int, int]) -> list[dict[str, Tensor]]:
    """Return the keyword arguments of each block of ``vit`` for a patch ``grid`` (h, w).

    They contain the rotary embedding or the shared relative position bias, if ``vit`` has one.
    """
    arguments = {}
    if isinstance(vit, Eva) and vit.rope is not None:
        table = _compute_rotary_table(vit.rope, grid)
        if vit.rope_mixed:
            return [{'rope': block_table} for block_table in table]
        arguments['rope'] = table
    elif isinstance(vit, Beit) and vit.rel_pos_bias is not None:
        arguments['shared_rel_pos_bias'] = vit.rel_pos_bias()
    elif isinstance(vit, VisionTransformerRelPos) and vit.shared_rel_pos is not None:
        arguments['shared_rel_pos'] = vit.shared_rel_pos.get_bias()
    return [arguments] * len(vit.blocks)
