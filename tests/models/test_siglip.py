"""SigLIP's published checkpoint layout, and the caching of a second encoder's output."""

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from mmpartgcd.models.backbones import DualEncoderViT, SigLIP
from mmpartgcd.structures import CachedTokens
from mmpartgcd.utils.errors import InputError
from tests.support import TINY_VIT, close

TINY = dict(patch_size=8, embed_dim=36, depth=1, num_heads=3)


def create_published_state_dict():
    layers = {
        'embeddings.patch_embedding': (36, 3, 8, 8),
        'encoder.layers.0.mlp.fc1': (144, 36),
        'encoder.layers.0.mlp.fc2': (36, 144),
        'head.mlp.fc1': (144, 36),
        'head.mlp.fc2': (36, 144),
        'head.attention.out_proj': (36, 36),
    }
    layers |= {f'encoder.layers.0.self_attn.{role}_proj': (36, 36) for role in ('q', 'k', 'v', 'out')}
    norms = ('encoder.layers.0.layer_norm1', 'encoder.layers.0.layer_norm2', 'post_layernorm', 'head.layernorm')
    layers |= dict.fromkeys(norms, (36,))
    shapes = {f'{name}.weight': shape for name, shape in layers.items()}
    shapes |= {f'{name}.bias': shape[:1] for name, shape in layers.items()}
    shapes |= {'embeddings.position_embedding.weight': (16, 36), 'head.probe': (1, 1, 36)}
    shapes |= {'head.attention.in_proj_weight': (108, 36), 'head.attention.in_proj_bias': (108,)}
    return {name: (0.2 * torch.randn(shape)).half().float() for name, shape in shapes.items()}


def compute_reference_output(weights, pixels):
    def get_parameters(name):
        return weights[f'{name}.weight'], weights[f'{name}.bias']

    def apply_norm(name, x):
        return F.layer_norm(x, (36,), *get_parameters(name), eps=1e-6)

    def apply_mlp(name, x):
        return F.linear(
            F.gelu(F.linear(x, *get_parameters(f'{name}.fc1')), approximate='tanh'), *get_parameters(f'{name}.fc2')
        )

    def apply_attention(name, *qkv):
        heads = F.scaled_dot_product_attention(*(x.unflatten(2, (3, 12)).transpose(1, 2) for x in qkv))
        return F.linear(heads.transpose(1, 2).flatten(2), *get_parameters(f'{name}.out_proj'))

    x = F.conv2d(2 * pixels - 1, *get_parameters('embeddings.patch_embedding'), stride=8).flatten(2).mT
    x, layer = x + weights['embeddings.position_embedding.weight'], 'encoder.layers.0'
    normed = apply_norm(f'{layer}.layer_norm1', x)
    x = x + apply_attention(
        f'{layer}.self_attn', *(F.linear(normed, *get_parameters(f'{layer}.self_attn.{role}_proj')) for role in 'qkv')
    )
    x = apply_norm('post_layernorm', x + apply_mlp(f'{layer}.mlp', apply_norm(f'{layer}.layer_norm2', x)))
    projections = (weights[f'head.attention.in_proj_{kind}'].chunk(3) for kind in ('weight', 'bias'))
    x = apply_attention(
        'head.attention', *map(F.linear, (weights['head.probe'].expand(len(x), 1, 36), x, x), *projections, strict=True)
    )
    return (x + apply_mlp('head.mlp', apply_norm('head.layernorm', x)))[:, 0]


def test_published_weights_match_the_reference_implementation():
    weights, pixels = create_published_state_dict(), torch.rand(2, 3, 32, 32)
    text = {'text_model.head.bias': torch.zeros(1)}
    save_file({f'vision_model.{name}': value for name, value in weights.items()} | text, 'model.safetensors')
    model = SigLIP('model.safetensors', img_size=32, **TINY)
    mean, std = torch.tensor([model.input_mean, model.input_std])[:, :, None, None]
    close(model((pixels - mean) / std), compute_reference_output(weights, pixels), 1e-4)
    with pytest.raises(InputError, match=r'describer\.weights'):
        SigLIP('absent.safetensors', img_size=32, **TINY)


def test_second_encoder_output_is_equal_after_caching_and_reloading():
    first, second = (
        DualEncoderViT(describer=dict(type='mmpartgcd.SigLIP', **TINY), precision='fp32', **TINY_VIT) for _ in range(2)
    )
    images = torch.randn(3, 3, 32, 32)
    second.vit.load_state_dict(first.vit.state_dict())
    second.frozen_attention.load_state_dict(first.frozen_attention.state_dict())
    assert second.compute_trunk_digest() != first.compute_trunk_digest()
    second.load_state_dict(first.state_dict())
    assert second.compute_trunk_digest() == first.compute_trunk_digest()
    assert first.state_dict()['describer.vit.pos_embed'].dtype == torch.float16

    rows = first.encode_for_cache(images)
    assert rows.shape[1:] == first.get_cache_entry_shape((32, 32))
    (block,) = second(CachedTokens(rows))
    close(block.aux_outputs['description'], first.describer(first.renormalization(images)), 1e-5)
    close(block.cls, first.vit(images), 1e-5)
