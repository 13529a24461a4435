"""SigLIP's image encoder (Zhai et al., ICCV 2023), from the weights that its authors publish."""

import re
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.token_merging import fold_pooling_query, run_blocks
from ..normalization import read_timm_normalization
from .timm_vit import embed_images, get_block_layers, resolve_merge_blocks
from .weights import wrap_model_creation_errors

_WEIGHTS_FILENAME = 'model.safetensors'
#: From the names of the transformers library to timm's.
_TIMM_KEY_NAMES = {
    'embeddings.patch_embedding': 'patch_embed.proj',
    'embeddings.position_embedding.weight': 'pos_embed',
    'encoder.layers': 'blocks',
    'layer_norm': 'norm',
    'self_attn.out_proj': 'attn.proj',
    'post_layernorm': 'norm',
    'head.probe': 'attn_pool.latent',
    'head.attention.out_proj': 'attn_pool.proj',
    'head.layernorm': 'attn_pool.norm',
    'head.mlp': 'attn_pool.mlp',
}


@MODELS.register_module()
class SigLIP(nn.Module):
    """Maps images (B, 3, H, W), normalized by ``input_mean`` and ``input_std``, to features (B, C).

    It is frozen, and saved in float16.

    Args:
        weights: A repository on the Hugging Face hub, or its ``model.safetensors`` on disk.
        model_name, kwargs: The ``timm.create_model`` arguments of the architecture that matches ``weights``.
        merge_blocks: The number of final blocks, at most 9, that each merge a tenth of the patches into others.
    """

    def __init__(
        self,
        weights: str | Path = 'google/siglip-base-patch16-224',
        model_name: str = 'vit_base_patch16_siglip_224',
        pretrained: bool = True,
        img_size: int = 224,
        merge_blocks: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        with wrap_model_creation_errors(type(self), model_name, kwargs, 'model.backbone.describer.weights'):
            vit: Any = timm.create_model(model_name, num_classes=0, img_size=img_size, act_layer='gelu_tanh', **kwargs)
            if pretrained:
                is_file = str(weights).endswith('.safetensors')
                path = Path(weights).expanduser() if is_file else hf_hub_download(str(weights), _WEIGHTS_FILENAME)
                vit.load_state_dict(checkpoint_filter_fn(_read_vision_state_dict(path), vit))
        self.vit = vit.requires_grad_(False).half().float()  # rounded now, so that saving changes no output
        self.register_state_dict_post_hook(_cast_state_dict_to_float16)
        self.merge_blocks = resolve_merge_blocks(vit, merge_blocks) * (vit.attn_pool is not None)
        self.out_channels: int = vit.embed_dim
        self.input_mean, self.input_std = read_timm_normalization(vit)

    def extra_repr(self) -> str:
        return f'merge_blocks={self.merge_blocks}' if self.merge_blocks else ''  # part of the feature cache's key

    def forward(self, images: Tensor) -> Tensor:
        if not self.merge_blocks:
            return self.vit(images)
        vit, pool = self.vit, self.vit.attn_pool
        compute_logits = fold_pooling_query(pool.q(pool.latent), pool.kv.weight, pool.num_heads, vit.norm)
        blocks = [get_block_layers(block) for block in vit.blocks]
        tokens = run_blocks(blocks, embed_images(vit, images), vit.num_prefix_tokens, self.merge_blocks, compute_logits)
        return vit.forward_head(vit.norm(tokens))


def _cast_state_dict_to_float16(module: nn.Module, state: dict[str, Tensor], prefix: str, metadata: dict) -> None:
    state.update({name: value.half() for name, value in state.items() if name.startswith(prefix)})


def _read_vision_state_dict(path: str | Path) -> dict[str, Tensor]:
    """Read the image encoder's tensors from the transformers checkpoint at ``path``.

    The returned state dict has timm's keys and fused projections.
    """
    state, old_names = {}, '|'.join(map(re.escape, _TIMM_KEY_NAMES))
    with safe_open(path, 'pt') as file:
        for name in file.keys():  # noqa: SIM118
            if name.startswith('vision_model.'):
                renamed = re.sub(old_names, lambda old: _TIMM_KEY_NAMES[old[0]], name.removeprefix('vision_model.'))
                state[renamed] = file.get_tensor(name)
    for name in [name for name in state if '.q_proj.' in name]:
        projections = [state.pop(name.replace('q_proj', f'{role}_proj')) for role in 'qkv']
        state[name.replace('self_attn.q_proj', 'attn.qkv')] = torch.cat(projections)
    for suffix in ('weight', 'bias'):
        fused = state.pop(f'head.attention.in_proj_{suffix}')
        state[f'attn_pool.q.{suffix}'], state[f'attn_pool.kv.{suffix}'] = fused.tensor_split([len(fused) // 3])
    return state | {'pos_embed': state['pos_embed'][None]}
