import pytest
import torch
from safetensors.torch import save_file

from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.precision import resolve_precision
from mmpartgcd.structures import Backbone, CachedTokens
from mmpartgcd.utils.errors import InputError
from tests.support import TINY_VIT, close

VARIANTS = {
    'dino': {},
    'dinov2': dict(init_values=0.5),
    'registers': dict(init_values=0.5, reg_tokens=4, no_embed_class=True),
    'two_blocks': dict(depth=3, tail_blocks=2),
    'qk_norm': dict(qk_norm=True, qkv_bias=False, pre_norm=True),
    'rms_norm': dict(norm_layer='rmsnorm', scale_attn_norm=True),
}


def build_backbone(**overrides):
    model = SplitViT(**TINY_VIT | {'precision': 'fp32'} | overrides).double()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def create_images():
    return torch.randn(10, 3, 32, 32, dtype=torch.float64)


@pytest.mark.parametrize('variant', VARIANTS)
def test_class_token_tail_equals_the_full_block(variant):
    model, inputs = build_backbone(**VARIANTS[variant]), create_images().requires_grad_()
    sources, output_gradient = (
        [inputs, *(p for p in model.parameters() if p.requires_grad)],
        torch.randn(10, 24).double(),
    )
    (block,), full = model(inputs), model.vit.forward_features(inputs)
    close(block.cls, full[:, 0])
    close(block.patches, full[:, -64:])
    close(
        torch.autograd.grad(block.cls, sources, output_gradient),
        torch.autograd.grad(full[:, 0], sources, output_gradient),
    )


@pytest.mark.parametrize('variant', ['dino', 'registers', 'qk_norm'])
def test_attention_and_masked_class_tokens_equal_the_full_block(variant):
    model = build_backbone(**VARIANTS[variant])
    inputs = create_images()
    tokens, last, attention_maps = model.run_trunk(inputs), model.vit.blocks[-1], []
    model.frozen_attention.load_state_dict(last.state_dict(), strict=False)
    last.attn.fused_attn = False
    last.attn.attn_drop.register_forward_hook(lambda module, inputs, output: attention_maps.append(output))
    last(tokens)
    (block,) = model(inputs)
    close(block.attention, attention_maps[0][:, :, 0, -64:])

    masks = torch.rand(10, 2, 64) < 0.4
    for part in range(2):
        allowed = torch.nn.functional.pad(masks[:, part], (tokens.shape[1] - 64, 0), value=True)
        bias = torch.zeros(allowed.shape).double().masked_fill(~allowed, -torch.inf)[:, None, None]
        close(
            block.compute_masked_cls_token(masks.double())[:, part], model.vit.norm(last(tokens, attn_mask=bias))[:, 0]
        )


@pytest.mark.parametrize('variant', VARIANTS)
def test_cached_tokens_and_pixels_produce_equal_outputs(variant):
    model, inputs = build_backbone(**VARIANTS[variant]), create_images()
    rows = model.encode_for_cache(inputs)
    assert isinstance(model, Backbone) and rows.shape[1:] == model.get_cache_entry_shape((32, 32))
    (live,), (cached,) = model(inputs), model(CachedTokens(rows))
    for name in ('cls', 'patches', 'attention', 'patch_inputs'):
        close(getattr(cached, name), getattr(live, name))


def test_only_the_tail_requires_grad():
    model = build_backbone()
    trained = {name for name, parameter in model.named_parameters() if parameter.requires_grad}
    assert trained == {f'vit.blocks.1.{name}' for name, _ in model.vit.blocks[1].named_parameters()}
    assert not model.run_trunk(create_images()).requires_grad


def test_cls_token_skips_last_block_forward():
    model = build_backbone()
    model.vit.blocks[-1].register_forward_hook(lambda *_: pytest.fail('the whole block ran'))
    assert model(create_images())[0].cls.shape == (10, 24)


def test_digest_depends_only_on_the_trunk():
    model = build_backbone()
    before = model.compute_trunk_digest()
    model.vit.blocks[1].mlp.fc1.bias.data += 1
    assert model.compute_trunk_digest() == before
    model.vit.blocks[0].mlp.fc1.bias.data += 1
    assert model.compute_trunk_digest() != before


@pytest.mark.parametrize('precision', ['bf16', 'fp16'])
def test_half_precision_is_close_to_fp32(precision):
    model, inputs = SplitViT(**TINY_VIT, precision='fp32'), create_images().float()
    expected = model(inputs)[0].cls
    model.precision = precision
    actual = model(inputs)[0].cls
    assert actual.dtype == torch.float32
    assert 0 < (actual - expected).abs().max() < 0.1


@pytest.mark.parametrize(('supported', 'dtype'), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_precision_depends_on_cpu_support(monkeypatch, supported, dtype):
    monkeypatch.setattr(torch.cpu, '_is_avx512_bf16_supported', lambda: supported)
    assert resolve_precision.__wrapped__('auto', torch.device('cpu')) == dtype


@pytest.mark.parametrize(('name', 'save'), [('w.pth', torch.save), ('w.safetensors', save_file)])
def test_weights_load_from_a_local_file(name, save):
    state = SplitViT(**TINY_VIT).vit.state_dict()
    save(state, name)
    close(SplitViT(**TINY_VIT | {'pretrained': name}).vit.state_dict(), state)
    with pytest.raises(InputError, match='does not hold weights'):
        SplitViT(**TINY_VIT | {'pretrained': name, 'depth': 3})


def test_download_error_suggests_a_local_file(monkeypatch):
    def raise_connection_error(*args, **kwargs):
        raise OSError('no route')

    monkeypatch.setattr('timm.models._builder.load_state_dict_from_hf', raise_connection_error)
    with pytest.raises(InputError, match=r'no route.*local file'):
        SplitViT('vit_tiny_patch16_224.augreg_in21k')


@pytest.mark.parametrize(
    ('overrides', 'message'),
    [
        (dict(model_name='vit_nonsense'), 'timm has no model'),
        (dict(pretrained='nowhere.pth'), 'no weights file'),
        (dict(tail_blocks=3), 'tail_blocks'),
    ],
)
def test_invalid_arguments_are_rejected(overrides, message):
    with pytest.raises(InputError, match=message):
        SplitViT(**TINY_VIT | overrides)


def test_wrong_image_size_is_rejected():
    with pytest.raises(InputError, match='crop_size'):
        build_backbone()(torch.zeros(1, 3, 40, 40))


def test_fine_tuning_does_not_change_the_attention_prior():
    model, inputs = build_backbone(), create_images()
    before = model(inputs)[0].attention, model(inputs)[0].cls
    model.vit.blocks[-1].attn.qkv.weight.data.normal_()
    assert torch.equal(model(inputs)[0].attention, before[0])
    assert not torch.allclose(model(inputs)[0].cls, before[1])


@pytest.mark.parametrize('variant', ['dino', 'registers', 'two_blocks'])
@pytest.mark.parametrize(('image_size', 'grid'), [((16, 16), (4, 4)), ((24, 40), (6, 10))])
def test_dynamic_image_size_matches_timm(variant, image_size, grid):
    model = build_backbone(dynamic_img_size=True, **VARIANTS[variant])
    inputs = torch.randn(3, 3, *image_size, dtype=torch.float64)
    rows, expected = model.encode_for_cache(inputs), model.vit.forward_features(inputs)
    assert rows.shape[1:] == model.get_cache_entry_shape(image_size)
    for (block,) in (model(inputs), model(CachedTokens(rows, image_size)[:3])):
        assert block.grid == grid
        close(block.cls, expected[:, 0])
        close(block.patches, expected[:, -grid[0] * grid[1] :])
    with pytest.raises(InputError, match='multiple of the patch size 4'):
        model(torch.zeros(1, 3, 30, 32))


def test_dynamic_image_size_leaves_the_configured_size_unchanged():
    static, dynamic, inputs = build_backbone(), build_backbone(dynamic_img_size=True), create_images()
    dynamic.load_state_dict(static.state_dict())
    assert torch.equal(dynamic.encode_for_cache(inputs), static.encode_for_cache(inputs))


def test_drop_path_applies_only_to_the_tail_in_training():
    model, inputs = build_backbone(depth=3, drop_path_rate=0.5).train(), create_images()
    assert torch.equal(model.encode_for_cache(inputs), model.encode_for_cache(inputs))
    assert not torch.equal(model(inputs)[0].cls, model(inputs)[0].cls)
    close(model.eval()(inputs)[0].cls, model.vit(inputs))
