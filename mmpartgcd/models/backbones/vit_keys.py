"""Dense descriptors from the attention keys of a frozen ViT (Amir et al., 2021)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import upcast_to_float32
from ...registry import MODELS
from ...utils.errors import InputError
from ..normalization import read_timm_normalization
from .timm_vit import create_vit, is_plain_vit


@MODELS.register_module()
class ViTKeys(nn.Module):
    """Maps images of any size to the saliency (B, 1, h, w) and the last block's L2-normalized keys (B, C, h, w).

    The saliency is the class token's attention in that block, scaled to 0..1 in each image.

    Args:
        model_name, pretrained, kwargs: As for ``SplitViT``.
        stride: The stride of the patch embedding, in pixels. Below the patch size, the saliency comes from
            non-overlapping patches of a downscaled image.
        heads: Indices of the heads whose attention is averaged. The default suits ViT-S/8; ``None`` takes all.
    """

    def __init__(
        self,
        model_name: str,
        pretrained: bool | str = True,
        stride: int | None = None,
        heads: Sequence[int] | None = (0, 2, 4, 5),
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.vit: Any = create_vit(type(self), model_name, pretrained, **kwargs).requires_grad_(False)
        if not is_plain_vit(self.vit) or self.vit.num_prefix_tokens != 1 or self.vit.no_embed_class:
            raise InputError(
                'ViTKeys requires standard blocks, a class token with a position embedding and no registers, unlike '
                f'model_name={model_name!r}. Use a DINO ViT.'
            )
        self.input_mean, self.input_std = read_timm_normalization(self.vit)
        self.patch_size: int = self.vit.patch_embed.patch_size[0]
        self.stride = self.patch_size if stride is None else stride
        head_indices = range(self.vit.blocks[-1].attn.num_heads)
        self.heads = list(heads or head_indices)
        if not 1 <= self.stride <= self.patch_size or set(self.heads) - set(head_indices):
            raise InputError(
                f'stride={self.stride} and heads={self.heads} are invalid for {model_name}. Use a stride of 1 to '
                f'{self.patch_size}, and heads below {len(head_indices)}.'
            )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        attention, keys = self._compute_attention_and_keys(images, self.stride)
        if self.stride != self.patch_size:
            size = [max(self.patch_size, side * self.stride // self.patch_size) for side in images.shape[2:]]
            downscaled = F.interpolate(images, size, mode='bilinear', antialias=True)
            attention, _ = self._compute_attention_and_keys(downscaled, self.patch_size)
        attention = attention - attention.amin(dim=(2, 3), keepdim=True)
        saliency = attention / attention.amax(dim=(2, 3), keepdim=True).clamp(min=1e-12)
        return F.interpolate(saliency, keys.shape[2:]), F.normalize(keys, dim=1)

    def _compute_attention_and_keys(self, images: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        vit, last_block = self.vit, self.vit.blocks[-1]
        patches = F.conv2d(images, vit.patch_embed.proj.weight, vit.patch_embed.proj.bias, stride)
        grid = patches.shape[2:]
        cls_token = (vit.cls_token + vit.pos_embed[:, :1]).expand(patches.shape[0], -1, -1)
        tokens = torch.cat([cls_token, (patches + self._resample_position_embedding(grid)).flatten(2).mT], dim=1)
        tokens = last_block.norm1(vit.blocks[:-1](vit.norm_pre(tokens)))
        queries, keys, _ = (
            upcast_to_float32(last_block.attn.qkv(tokens))
            .unflatten(2, (3, last_block.attn.num_heads, -1))
            .unbind(dim=2)
        )
        attention = (last_block.attn.scale * queries[:, :1] * keys).sum(dim=3).softmax(dim=1)[:, 1:, self.heads]
        return attention.mean(dim=2).view(-1, 1, *grid), keys[:, 1:].flatten(2).mT.unflatten(2, grid)

    def _resample_position_embedding(self, grid: torch.Size) -> Tensor:
        embedding = self.vit.pos_embed[:, 1:].mT.unflatten(2, self.vit.patch_embed.grid_size)
        if embedding.shape[2:] == grid:
            return embedding
        factors = [(new + 0.1) / old for new, old in zip(grid, embedding.shape[2:], strict=True)]  # as DINO's code
        return F.interpolate(embedding, scale_factor=factors, mode='bicubic')
