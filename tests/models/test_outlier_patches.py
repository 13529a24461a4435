"""High-norm patch tokens, which ViTs without registers produce, are not treated as parts of the object."""

import pytest
import torch
from mmengine.runner.checkpoint import load_state_dict

from mmpartgcd.apis import PartInferencer, train
from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.models.necks import PartQueryNeck
from mmpartgcd.models.necks.attention_parts import PatchAssignment
from mmpartgcd.structures import CachedTokens
from tests.support import TINY_VIT, close, tiny

OUTLIER_INDICES = [0, 37]
STANDARD_MODEL, ROTARY_MODEL = TINY_VIT['model_name'], 'vit_small_patch16_dinov3'


def build_backbone(model_name, outlier_scale=20.0):
    """Return a backbone whose trunk multiplies the patches at ``OUTLIER_INDICES`` by ``outlier_scale``."""
    model = SplitViT(**TINY_VIT | {'model_name': model_name, 'num_heads': 2, 'precision': 'fp32'}).eval()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    scales = torch.ones(model.num_tokens, 1)
    scales[-64:][OUTLIER_INDICES] = outlier_scale
    model.vit.blocks[0].register_forward_hook(lambda module, inputs, output: output * scales)
    return model


@pytest.mark.parametrize('model_name', [STANDARD_MODEL, ROTARY_MODEL])
def test_attention_is_zero_at_outliers_and_unchanged_elsewhere(model_name):
    model, images = build_backbone(model_name), torch.randn(3, 3, 32, 32)
    blocks = [model(inputs)[0] for inputs in (images, CachedTokens(model.encode_for_cache(images)))]
    model.masks_outliers = torch.tensor(False)
    unmasked = model(images)[0].attention
    assert unmasked.all()
    for block in blocks:
        assert block.is_outlier.nonzero()[:, 1].tolist() == OUTLIER_INDICES * 3
        close(block.attention, unmasked.index_fill(2, torch.tensor(OUTLIER_INDICES), 0), 1e-5)


def test_ordinary_patches_are_not_outliers():
    assert not build_backbone(STANDARD_MODEL, 1.0)(torch.randn(8, 3, 32, 32))[0].is_outlier.any()


@pytest.mark.parametrize('model_name', [STANDARD_MODEL, ROTARY_MODEL])
def test_every_part_attends_to_the_outliers(model_name):
    (block,) = build_backbone(model_name)(torch.randn(3, 3, 32, 32))
    masks = torch.ones(3, 1, 64).index_fill(2, torch.tensor(OUTLIER_INDICES), 0)
    close(block.compute_masked_cls_token(masks)[:, 0], block.cls, 1e-5)


def test_part_maps_exclude_the_outliers():
    maps = PartQueryNeck(24).eval()(build_backbone(STANDARD_MODEL)(torch.randn(3, 3, 32, 32))).maps
    assert (maps.flatten(2).sum(dim=1) == 0).nonzero()[:, 1].tolist() == OUTLIER_INDICES * 3


def test_part_of_only_outliers_is_absent():
    stages, neck = build_backbone(STANDARD_MODEL)(torch.randn(3, 3, 32, 32)), PartQueryNeck(24, 2, pooling=None)
    assignment = torch.stack([stages[0].is_outlier, ~stages[0].is_outlier], dim=1).float()
    neck.assign_patches = lambda *_: PatchAssignment(assignment, assignment)
    assert neck(stages).present.tolist() == [[False, True]] * 3


def test_mmengine_loader_disables_masking_for_weights_without_the_flag():
    model = torch.nn.ModuleDict({'encoder': build_backbone(STANDARD_MODEL)})
    load_state_dict(model, {})
    assert model.encoder.masks_outliers
    state_dict = {key: value for key, value in model.state_dict().items() if key != 'encoder.masks_outliers'}
    load_state_dict(model, state_dict, strict=True)
    assert not model.encoder.masks_outliers


def test_checkpoint_without_the_flag_loads_with_masking_disabled(birds):
    cfg = tiny('apl/simgcd_cub.py', birds, 'work')
    train(cfg)
    assert PartInferencer(cfg, 'work/epoch_2.pth').model.backbone.masks_outliers
    checkpoint = torch.load('work/epoch_2.pth')
    del checkpoint['state_dict']['backbone.masks_outliers']
    torch.save(checkpoint, 'earlier.pth')
    assert not PartInferencer(cfg, 'earlier.pth').model.backbone.masks_outliers


def test_ema_run_without_the_flag_resumes_with_masking_disabled(birds):
    options = {'custom_hooks': [dict(type='EMAHook')]}
    train(tiny('apl/simgcd_cub.py', birds, 'work', **options))
    checkpoint = torch.load('work/epoch_1.pth')
    del checkpoint['state_dict']['backbone.masks_outliers']
    del checkpoint['ema_state_dict']['module.backbone.masks_outliers']
    torch.save(checkpoint, 'earlier.pth')
    train(tiny('apl/simgcd_cub.py', birds, 'resumed', **options), resume='earlier.pth')
    resumed = torch.load('resumed/epoch_2.pth')
    assert not resumed['state_dict']['backbone.masks_outliers']
    assert not resumed['ema_state_dict']['module.backbone.masks_outliers']
