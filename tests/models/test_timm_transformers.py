"""``SplitViT`` on each family of timm transformers, compared with timm's forward pass on random weights."""

import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch.overrides import TorchFunctionMode

from mmpartgcd.apis import train
from mmpartgcd.models.backbones import PartlyFrozenTIMM, PromptedViT, SigLIP, SplitViT, VGGFeatures, ViTKeys
from mmpartgcd.structures import CachedTokens
from mmpartgcd.utils.errors import InputError
from tests.support import TINY_VIT, close, read_state_dict, tiny

TINY = dict(img_size=16, patch_size=4, embed_dim=32, depth=2, num_heads=2)
#: The pooling that ``cls`` is expected to follow, by model name.
POOLINGS = {
    'vit_small_patch16_dinov3': 'token',
    'vit_base_patch16_sapiens2': 'token',  # grouped-query attention
    'vit_small_patch16_rope_mixed_224': 'token',
    'vit_relpos_base_patch16_cls_224': 'token',
    'vit_base_patch16_clip_224': 'token',
    'deit_tiny_distilled_patch16_224': 'token',
    'eva02_base_patch16_clip_224': 'token',
    'eva02_tiny_patch14_224': 'avg',
    'beit_base_patch16_224': 'avg',
    'vit_srelpos_small_patch16_224': 'avg',
    'vit_pwee_patch16_reg1_gap_256': 'avg',  # parallel attention and MLP
    'vit_dwee_patch16_reg1_gap_256': 'avg',  # differential attention
    'vit_base_patch16_siglip_224': 'map',
    'vit_pe_core_tiny_patch16_384': 'map',
}
OVERRIDES = {'vit_base_patch16_sapiens2': dict(num_kv_heads=1)}


def build_models(model_name, **options):
    """Return a ``SplitViT`` and the timm model whose random weights it has loaded from a file."""
    arguments = TINY | OVERRIDES.get(model_name, {})
    reference = timm.create_model(model_name, num_classes=0, **arguments).eval().requires_grad_(False)
    for parameter in reference.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    save_file(reference.state_dict(), 'weights.safetensors')
    return SplitViT(model_name, 'weights.safetensors', precision='fp32', **arguments, **options).eval(), reference


def compute_reference_feature(reference, tokens, pooling):
    return tokens[:, 0] if pooling == 'token' else reference.forward_head(tokens)


class KeyMask(TorchFunctionMode):
    """Masks the patches in the attention call at ``call_index``, and records its weights."""

    def __init__(self, call_index, patch_mask):
        super().__init__()
        self.remaining_calls, self.patch_mask = call_index, patch_mask

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is F.scaled_dot_product_attention:
            self.remaining_calls -= 1
            if self.remaining_calls == -1:
                query, key, value = args
                bias = kwargs.get('attn_mask')
                scores = query @ key.mT / query.shape[-1] ** 0.5 + (0 if bias is None else bias)
                self.weights = scores.softmax(dim=-1)
                is_allowed = F.pad(self.patch_mask, (key.shape[2] - 16, 0), value=True)[:, None, None]
                return scores.masked_fill(~is_allowed, -torch.inf).softmax(dim=-1) @ value
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize('tail_blocks', [1, 2])
@pytest.mark.parametrize(('model_name', 'pooling'), POOLINGS.items())
def test_outputs_match_timm_from_pixels_and_from_the_cache(model_name, pooling, tail_blocks):
    (model, reference), images = build_models(model_name, tail_blocks=tail_blocks), torch.randn(3, 3, 16, 16)
    tokens, rows = reference.forward_features(images), model.encode_for_cache(images)
    assert rows.shape[1:] == model.get_cache_entry_shape((16, 16))
    (live,), (cached,) = model(images), model(CachedTokens(rows))
    for block in (live, cached):
        close(block.cls, compute_reference_feature(reference, tokens, pooling), 1e-4)
        close(block.patches, reference.fc_norm(tokens[:, -16:]), 1e-4)
        close(block.compute_masked_cls_token(torch.ones(3, 2, 16)), block.cls[:, None].expand(3, 2, 32), 1e-4)
    close(cached.attention, live.attention, 1e-5)

    (cached.cls * torch.randn(3, 32)).sum().backward()
    assert all((parameter.grad is not None) == parameter.requires_grad for parameter in model.parameters())


@pytest.mark.parametrize('model_name', [name for name in POOLINGS if 'dwee' not in name])
def test_attention_and_masked_features_match_timm(model_name):
    (model, reference), images, pooling = build_models(model_name), torch.randn(3, 3, 16, 16), POOLINGS[model_name]
    (block,), masks = model(images), torch.rand(3, 2, 16) < 0.5
    for part in range(2):
        with KeyMask(2 if pooling == 'map' else 1, masks[:, part]) as key_mask:
            expected = compute_reference_feature(reference, reference.forward_features(images), pooling)
        if pooling == 'avg':
            patches = reference.forward_features(images)[:, -16:]
            expected = reference.fc_norm(
                torch.stack([patches[index, masks[index, part]].mean(0) for index in range(3)])
            )
        close(block.compute_masked_cls_token(masks.float())[:, part], expected, 1e-4)
    query_weights = key_mask.weights.mean(dim=2) if pooling == 'avg' else key_mask.weights[:, :, 0]
    close(block.attention, query_weights[..., -16:], 1e-5)


@pytest.mark.parametrize('model_name', ['vit_small_patch16_dinov3', 'eva02_tiny_patch14_224'])
def test_rotary_table_is_built_once_per_grid(model_name, monkeypatch):
    """timm builds the rotary table on the CPU, and a CUDA graph cannot capture a host-to-device copy per call."""
    model, images = build_models(model_name, dynamic_img_size=True)[0], torch.randn(2, 3, 8, 24)
    reference = timm.create_model(model_name, num_classes=0, dynamic_img_size=True, **TINY).eval()
    reference.load_state_dict(model.vit.state_dict())
    expected = reference.fc_norm(reference.forward_features(images)[:, -12:])
    close(model(images)[0].patches, expected, 1e-4)
    monkeypatch.setattr(model.vit.rope.embedding, 'get_embed', lambda **_: pytest.fail('the table was rebuilt'))
    close(model(images)[0].patches, expected, 1e-4)


def test_digest_depends_on_the_rotary_embedding():
    first, second = (SplitViT('vit_small_patch16_dinov3', False, rope_temperature=value, **TINY) for value in (10, 20))
    second.load_state_dict(first.state_dict())
    assert first.compute_trunk_digest() != second.compute_trunk_digest()


def test_attention_is_independent_of_trainable_parameters():
    model, _ = build_models('vit_base_patch16_siglip_224', train_norm=True, drop_path_rate=0.5)
    images = torch.randn(8, 3, 16, 16)
    expected = model(images)[0].attention
    for parameter in model.train().parameters():
        if parameter.requires_grad:
            parameter.data.normal_()
    assert torch.equal(model(images)[0].attention, expected)


@pytest.mark.parametrize(
    ('config', 'precision', 'num_cached_views'), [('simgcd/simgcd_cub.py', 'fp32', 0), ('apl/simgcd_cub.py', 'bf16', 2)]
)
@pytest.mark.parametrize(
    'model_name', ['vit_small_patch16_dinov3', 'vit_base_patch16_clip_224', 'vit_base_patch16_siglip_224']
)
def test_method_trains_after_changing_the_model_name(birds, model_name, config, precision, num_cached_views):
    options = {'model.backbone.model_name': model_name, 'model.backbone.num_heads': 2, 'model.precision': precision}
    train(tiny(config, birds, 'work', **options, **{'default_hooks.view_bank.train_views': num_cached_views}))
    first, last = read_state_dict('work/epoch_1.pth'), read_state_dict('work/epoch_2.pth')
    changed_keys = {key for key in first if key.startswith('backbone.') and not torch.equal(first[key], last[key])}
    assert 'backbone.vit.blocks.1.mlp.fc2.weight' in changed_keys
    assert all(key.startswith('backbone.vit.blocks.1.') for key in changed_keys)


def test_unsupported_architectures_are_rejected():
    with pytest.raises(InputError, match='is a SwinTransformer'):
        SplitViT('swin_tiny_patch4_window7_224', False, embed_dim=6, depths=(1,), num_heads=(1,))
    for backbone_type in (PromptedViT, ViTKeys):
        with pytest.raises(InputError, match='standard blocks'):
            backbone_type('vit_small_patch16_dinov3', pretrained=False, **TINY)


@pytest.mark.parametrize(
    ('backbone_type', 'arguments', 'message'),
    [
        (SplitViT, TINY_VIT | dict(tail_block=2), "no key 'tail_block'. Did you mean 'tail_blocks'"),
        (SplitViT, TINY_VIT | dict(drop_path_rat=None), "no key 'drop_path_rat'. Did you mean 'drop_path_rate'"),
        (SplitViT, TINY_VIT | dict(num_heads=5), 'Cannot create SplitViT.*num_heads'),
        (PromptedViT, TINY_VIT | dict(train_nrom=True), "Did you mean 'train_norm'"),
        (ViTKeys, TINY_VIT | dict(strid=2), "Did you mean 'stride'"),
        (SigLIP, dict(wieghts='model.safetensors'), "Did you mean 'weights'"),
        (VGGFeatures, dict(model_name='vgg11', layers=['relu1_1'], scale=[1]), "Did you mean 'scales'"),
        (PartlyFrozenTIMM, dict(model_name='resnet10t', out_indice=(1,)), "Did you mean 'out_indices'"),
        (PartlyFrozenTIMM, dict(model_name='coatnet_pico_rw_224', featurs_only=True), "Did you mean 'features_only'"),
    ],
)
def test_invalid_argument_error_names_the_argument_and_not_the_connection(backbone_type, arguments, message):
    with pytest.raises(InputError, match=message) as error:
        backbone_type(**arguments)
    assert 'connection' not in str(error.value)
