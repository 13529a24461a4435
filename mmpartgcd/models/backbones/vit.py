"""A timm vision transformer, split into a frozen trunk and a trainable tail."""

import contextlib
import functools
import hashlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ...precision import autocast, is_trunk_quantized, resolve_precision, select_cpu_kernels, upcast_to_float32
from ...registry import MODELS
from ...structures import CachedTokens, ModelInputs
from ...utils.errors import InputError
from ...utils.migrations import migrate_outlier_masking
from ...utils.token_merging import run_blocks
from ..normalization import read_timm_normalization
from .last_block import LastBlock, StandardizedTokens
from .plain_last_block import PlainLastBlock
from .timm_vit import (
    compute_position_arguments,
    create_vit,
    embed_images,
    get_block_layers,
    is_plain_vit,
    resolve_merge_blocks,
)
from .whole_last_block import WholeLastBlock

#: On a CPU, chunks whose activations fit in the processor cache make the trunk about 20% faster.
_CPU_CHUNK_SIZE = 8


@MODELS.register_module()
class SplitViT(nn.Module):
    """A ViT of which only the last blocks train. It implements :class:`~mmpartgcd.structures.Backbone`.

    ``forward`` maps images (B, 3, H, W), or their cached tokens, to a 1-tuple of :class:`LastBlock`.

    Args:
        model_name: The timm name of a non-hierarchical transformer, such as ``vit_base_patch16_224.dino``,
            ``vit_base_patch16_dinov3.lvd1689m`` or ``vit_base_patch16_siglip_224.webli``.
        pretrained: ``True`` for the weights on the Hugging Face hub, the path of a local file, or ``False``.
        img_size: The side of the square input images, in pixels.
        tail_blocks: The number of trainable blocks.
        precision: ``'auto'``, ``'fp32'``, ``'bf16'``, ``'fp16'`` or ``'int8'``.
        train_norm: Whether the final LayerNorm trains too.
        compile_trunk: Run the frozen blocks through ``torch.compile``, which needs a C++ compiler or Triton.
        dynamic_img_size: Also accept images whose sides are other multiples of the patch size. The position
            embeddings are resampled from those for ``img_size``.
        merge_blocks: The number of final frozen blocks, at most 9, that each merge a tenth of the patches into others.
            It applies only to a model with standard blocks and a class token.
        kwargs: Passed to ``timm.create_model``. Dropout and ``drop_path_rate`` apply only to the trainable blocks.
    """

    #: See :attr:`LastBlock.is_outlier`. It is a buffer, so that weights keep the behavior that they were trained with.
    masks_outliers: Tensor

    def __init__(
        self,
        model_name: str,
        pretrained: bool | str = True,
        img_size: int = 224,
        tail_blocks: int = 1,
        precision: str = 'auto',
        train_norm: bool = False,
        compile_trunk: bool = False,
        dynamic_img_size: bool = False,
        merge_blocks: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        if dynamic_img_size:
            kwargs['dynamic_img_size'] = True
        self.vit: Any = create_vit(type(self), model_name, pretrained, img_size=img_size, **kwargs).requires_grad_(
            False
        )
        if not 1 <= tail_blocks <= len(self.vit.blocks):
            raise InputError(f'tail_blocks={tail_blocks} must be in [1, {len(self.vit.blocks)}] for {model_name}.')
        self.trunk_depth = len(self.vit.blocks) - tail_blocks
        self._last_block_type: type[LastBlock] = PlainLastBlock if is_plain_vit(self.vit) else WholeLastBlock
        self.frozen_attention = self._last_block_type.copy_frozen_attention(self.vit)
        self.vit.blocks[self.trunk_depth :].requires_grad_(True)
        self.vit.norm.requires_grad_(train_norm)
        self.vit.fc_norm.requires_grad_(train_norm and self._last_block_type is WholeLastBlock)
        self.input_mean, self.input_std = read_timm_normalization(self.vit)
        self.register_buffer('masks_outliers', torch.tensor(True))
        self.register_load_state_dict_pre_hook(migrate_outlier_masking)
        self.compile_trunk = compile_trunk
        self.merge_blocks = resolve_merge_blocks(self.vit, merge_blocks) * is_plain_vit(self.vit)
        self.precision = precision
        self.img_size = img_size
        self.dynamic_img_size = dynamic_img_size
        self.patch_size: int = self.vit.patch_embed.patch_size[0]
        self.out_channels: int = self.vit.embed_dim
        grid = self.compute_grid((img_size, img_size))
        self.num_tokens = self._count_tokens(grid)
        self.train()
        blank_tokens = torch.zeros(1, self.num_tokens, self.out_channels)
        self.num_heads = self._last_block_type(
            self.vit, self.frozen_attention, blank_tokens, grid, 'fp32', self.masks_outliers
        ).attention.shape[1]

    def train(self, mode: bool = True) -> SplitViT:
        super().train(mode)
        self.vit.eval().blocks[self.trunk_depth :].train(mode)
        self.frozen_attention.eval()
        return self

    @property
    def is_last_block_input_frozen(self) -> bool:
        """Whether the trunk's output enters the last block unchanged, so that it can be cached standardized."""
        return self.trunk_depth == len(self.vit.blocks) - 1

    def compute_grid(self, image_size: tuple[int, ...]) -> tuple[int, int]:
        """Return the patch grid (h, w) of images of ``image_size`` (H, W), which must be a supported size."""
        height, width = image_size
        if (height, width) == (self.img_size, self.img_size):
            return self.vit.patch_embed.grid_size
        if not self.dynamic_img_size:
            raise InputError(
                f'model.backbone.img_size={self.img_size} does not match the input size {(height, width)}. Set '
                "model.backbone.img_size to the pipelines' crop_size, or set model.backbone.dynamic_img_size=True."
            )
        stride = self.vit.patch_embed.feat_ratio()
        if height % stride or width % stride:
            raise InputError(
                f'The input size {(height, width)} is not a multiple of the patch size {stride}. '
                "Change the pipeline's crop_size."
            )
        return height // stride, width // stride

    def _count_tokens(self, grid: tuple[int, int]) -> int:
        return self.vit.num_prefix_tokens + math.prod(grid)

    def get_cache_entry_shape(self, image_size: tuple[int, int]) -> tuple[int, int]:
        token_count = self._count_tokens(self.compute_grid(image_size))
        if not self.is_last_block_input_frozen:
            return token_count, self.out_channels
        return StandardizedTokens.count_rows(token_count, self.num_heads, self.out_channels), self.out_channels

    def run_trunk(self, images: Tensor) -> Tensor:
        """Return the trunk's output (B, N, C) for ``images``. Autograd records it only if ``images`` require grad."""
        grid = self.compute_grid(images.shape[-2:])
        return self.run_frozen_layers(functools.partial(self._run_frozen_blocks, grid=grid), images)

    def run_frozen_layers(self, function: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        """Apply the frozen layers ``function`` to ``images``, with the fastest precision and batching per device."""
        if torch.compiler.is_exporting():  # chunking would fix the batch size
            return function(images)
        with autocast(self.precision, images.device, gradients=images.requires_grad):
            if not images.is_cpu:
                return upcast_to_float32(function(images.contiguous(memory_format=torch.channels_last)))
            with contextlib.nullcontext() if self.compile_trunk else select_cpu_kernels(self.precision):
                return upcast_to_float32(torch.cat([function(chunk) for chunk in images.split(_CPU_CHUNK_SIZE)]))

    def _run_frozen_blocks(self, images: Tensor, grid: tuple[int, int]) -> Tensor:
        run_block = _compile_block_call() if self.compile_trunk else _call_block
        tokens, arguments = embed_images(self.vit, images), compute_position_arguments(self.vit, grid)
        if self.merge_blocks:
            blocks = [get_block_layers(block) for block in self.vit.blocks[: self.trunk_depth]]
            return run_blocks(blocks, tokens, self.vit.num_prefix_tokens, self.merge_blocks)
        for index in range(self.trunk_depth):
            tokens = run_block(self.vit.blocks[index], tokens, arguments[index])
        return tokens

    def encode_for_cache(self, images: Tensor) -> Tensor:
        tokens = self.run_trunk(images)
        if not self.is_last_block_input_frozen:
            return tokens
        return self._create_last_block(tokens, self.compute_grid(images.shape[-2:])).standardize_inputs().pack_rows()

    def get_frozen_layers(self) -> tuple:
        """Return the modules that determine the result of :meth:`encode_for_cache`."""
        embedding = (self.vit.patch_embed, getattr(self.vit, 'norm_pre', None))
        layers = (*embedding, *self.vit.blocks[: self.trunk_depth], self.frozen_attention)
        return tuple(layer for layer in (*layers, getattr(self.vit, 'attn_pool', None)) if layer is not None)

    def compute_trunk_digest(self) -> str:
        layers = self.get_frozen_layers()
        device = next(self.parameters()).device
        is_quantized = is_trunk_quantized(self.precision, device) and not self.compile_trunk
        dtype = torch.int8 if is_quantized else resolve_precision(self.precision, device)
        entry_shape = self.get_cache_entry_shape((self.img_size, self.img_size))
        digest = hashlib.sha256(repr((layers, self.num_heads, self.img_size, entry_shape, dtype)).encode())
        digest.update(bytes(self.merge_blocks))
        arguments = compute_position_arguments(self.vit, self.vit.patch_embed.grid_size)
        position_tables = [table for block_arguments in arguments for table in block_arguments.values()]
        for tensor in (*self.vit.parameters(recurse=False), *nn.ModuleList(layers).parameters(), *position_tables):
            digest.update(tensor.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def forward(self, inputs: ModelInputs) -> tuple[LastBlock]:
        image_size = inputs.image_size if isinstance(inputs, CachedTokens) else inputs.shape[-2:]
        grid = self.compute_grid(image_size or (self.img_size, self.img_size))
        if isinstance(inputs, CachedTokens) and self.is_last_block_input_frozen:
            standardized = StandardizedTokens.unpack_rows(inputs.rows, self._count_tokens(grid), self.num_heads)
            return (self._create_last_block(standardized, grid),)
        tokens = upcast_to_float32(inputs.rows) if isinstance(inputs, CachedTokens) else self.run_trunk(inputs)
        with autocast(self.precision, tokens.device, gradients=True):
            tokens = self.run_intermediate_blocks(tokens, grid)
        return (self._create_last_block(tokens, grid),)

    def _create_last_block(self, tokens: Tensor | StandardizedTokens, grid: tuple[int, int]) -> LastBlock:
        return self._last_block_type(self.vit, self.frozen_attention, tokens, grid, self.precision, self.masks_outliers)

    def run_intermediate_blocks(self, tokens: Tensor, grid: tuple[int, int]) -> Tensor:
        """Map the trunk's output ``tokens`` (B, N, C), with patch ``grid`` (h, w), to the last block's input."""
        arguments = compute_position_arguments(self.vit, grid)
        for index in range(self.trunk_depth, len(self.vit.blocks) - 1):
            tokens = self.vit.blocks[index](tokens, **arguments[index])
        return tokens


def _call_block(block: nn.Module, tokens: Tensor, arguments: dict[str, Tensor]) -> Tensor:
    return block(tokens, **arguments)


@functools.cache
def _compile_block_call() -> Callable[[nn.Module, Tensor, dict[str, Tensor]], Tensor]:
    """Return ``_call_block`` compiled. All blocks share it, so only one block is compiled."""
    return torch.compile(_call_block)
