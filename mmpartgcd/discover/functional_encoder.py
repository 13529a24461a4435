"""The image features of the ``--effort`` presets, computed directly from the tensors of a model file.

For a few images, importing timm and mmpretrain and constructing the modules takes longer than the encoding.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..precision import autocast, select_cpu_kernels
from ..utils.migrations import IMAGENET_STATISTICS
from ..utils.token_merging import BlockLayers, fold_pooling_query, run_blocks
from .encoder_inputs import load_views

#: The supported backbones, which all have ImageNet's normalization.
_HEAD_COUNTS = {'vit_small_patch14_dinov2.lvd142m': 6, 'vit_base_patch14_dinov2.lvd142m': 12}
_SIGLIP_HEAD_COUNT = 12
#: The config keys whose effect is implemented here, or is fully determined by the weights.
_SHAPE_KEYS = {'type', 'pretrained', 'patch_size', 'embed_dim', 'depth'}
_BACKBONE_KEYS = _SHAPE_KEYS | {'model_name', 'img_size', 'merge_blocks', 'describer'}
_DESCRIBER_KEYS = _SHAPE_KEYS | {'weights'}
_CPU = torch.device('cpu')


def is_encoder_supported(saved: dict) -> bool:
    """Return whether :func:`compute_features` implements the model file ``saved``, from ``read_model_file``."""
    config = saved['model_config']
    backbone = config['backbone']
    describer = backbone.get('describer', {'type': 'mmpartgcd.SigLIP'})
    return (
        saved['view_count'] == 1
        and config.keys() <= {'precision', 'backbone', 'neck'}
        and config['neck']['type'] == 'mmpartgcd.ClassTokenWithPartsNeck'
        and backbone['type'] in ('mmpartgcd.SplitViT', 'mmpartgcd.DualEncoderViT')
        and backbone.get('model_name') in _HEAD_COUNTS
        and backbone.keys() <= _BACKBONE_KEYS
        and describer['type'] == 'mmpartgcd.SigLIP'
        and describer.keys() <= _DESCRIBER_KEYS
    )


@torch.no_grad()
def compute_features(saved: dict, paths: Sequence[Path]) -> np.ndarray:
    """Return the unit features (B, D) that ``Encoder`` computes on the CPU for the thumbnails at ``paths``."""
    backbone, precision = saved['model_config']['backbone'], saved['model_config'].get('precision', 'auto')
    merge_blocks = backbone.get('merge_blocks', 0)
    (pixels,) = load_views(paths, backbone.get('img_size', 224))
    mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in IMAGENET_STATISTICS.values())
    dino = _FunctionalViT(saved['state_dict'], 'backbone.vit.', _HEAD_COUNTS[backbone['model_name']], 'none')
    with autocast(precision, _CPU, gradients=False), select_cpu_kernels(precision):
        tokens = run_blocks(dino.blocks[:-1], dino.embed_images((pixels - mean) / std), 1, merge_blocks)
    features = [dino.apply_norm('norm', run_blocks(dino.blocks[-1:], tokens.float())[:, 0])]
    if 'describer' in backbone:
        siglip = _FunctionalViT(saved['state_dict'], 'backbone.describer.vit.', _SIGLIP_HEAD_COUNT, 'tanh')
        with autocast(precision, _CPU, gradients=False), select_cpu_kernels(precision):
            features.append(siglip.compute_pooled_features(pixels / 127.5 - 1, merge_blocks))
    return F.normalize(torch.cat([F.normalize(each.float()) for each in features], dim=1)).half().numpy()


class _FunctionalViT:
    """timm's ``VisionTransformer``, over the tensors of ``state_dict`` whose keys start with ``prefix``.

    Args:
        gelu_approximation: The ``approximate`` argument of ``F.gelu``.
    """

    def __init__(self, state_dict: dict[str, Tensor], prefix: str, head_count: int, gelu_approximation: Any) -> None:
        self._tensors = {key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)}
        self._head_count = head_count
        self._gelu_approximation = gelu_approximation
        depth = sum(key.endswith('.attn.qkv.weight') for key in self._tensors)
        self.blocks = [self._create_block(f'blocks.{index}') for index in range(depth)]

    def embed_images(self, images: Tensor) -> Tensor:
        weight, bias = self._read_parameters('patch_embed.proj')
        tokens = F.conv2d(images, weight, bias, stride=weight.shape[2:]).flatten(2).mT
        if 'cls_token' in self._tensors:
            tokens = torch.cat([self._tensors['cls_token'].expand(len(tokens), -1, -1), tokens], dim=1)
        return (tokens + self._tensors['pos_embed'].float()).contiguous()

    def compute_pooled_features(self, images: Tensor, merge_blocks: int) -> Tensor:
        """Return the output (B, C) of the attention pooling for the normalized ``images``."""
        query = self._apply_linear('attn_pool.q', self._tensors['attn_pool.latent'].float())
        norm, kv_weight = functools.partial(self.apply_norm, 'norm'), self._read_parameters('attn_pool.kv')[0]
        compute_logits = fold_pooling_query(query, kv_weight, self._head_count, norm)
        tokens = run_blocks(self.blocks, self.embed_images(images), 0, merge_blocks, compute_logits)
        values = self._apply_linear('attn_pool.kv', norm(tokens)).unflatten(2, (2, self._head_count, -1))[:, :, 1]
        pooled = torch.einsum('bhn,bnhd->bhd', compute_logits(tokens).softmax(dim=2), values)
        pooled = self._apply_linear('attn_pool.proj', pooled.flatten(1))
        return pooled + self._apply_mlp('attn_pool.mlp', self.apply_norm('attn_pool.norm', pooled))

    def apply_norm(self, name: str, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[-1:], *self._read_parameters(name), eps=1e-6)

    def _create_block(self, name: str) -> BlockLayers:
        attention_scale, mlp_scale = (self._tensors.get(f'{name}.{layer}.gamma', 1) for layer in ('ls1', 'ls2'))
        return BlockLayers(
            lambda tokens: self._apply_linear(f'{name}.attn.qkv', self.apply_norm(f'{name}.norm1', tokens)),
            lambda tokens: attention_scale * self._apply_linear(f'{name}.attn.proj', tokens),
            lambda tokens: mlp_scale * self._apply_mlp(f'{name}.mlp', self.apply_norm(f'{name}.norm2', tokens)),
            self._head_count,
        )

    def _apply_mlp(self, name: str, tokens: Tensor) -> Tensor:
        hidden = F.gelu(self._apply_linear(f'{name}.fc1', tokens), approximate=self._gelu_approximation)
        return self._apply_linear(f'{name}.fc2', hidden)

    def _apply_linear(self, name: str, tokens: Tensor) -> Tensor:
        return F.linear(tokens, *self._read_parameters(name))

    def _read_parameters(self, name: str) -> tuple[Tensor, Tensor]:
        """Return the weight and bias of the layer ``name``. Converting them per call reuses one layer's memory."""
        return self._tensors[f'{name}.weight'].float(), self._tensors[f'{name}.bias'].float()
