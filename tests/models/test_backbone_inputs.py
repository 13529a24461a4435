"""The normalization of a backbone's input, and the grid of its output tokens."""

import shutil

import pytest
import torch
from mmengine.config import Config
from mmengine.runner.checkpoint import load_state_dict
from mmpretrain import get_model
from PIL import Image
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from mmpartgcd.apis import PartInferencer, load_config
from mmpartgcd.apis.saliency import write_saliency
from mmpartgcd.discover.encoder import Encoder
from mmpartgcd.models import CategoryDiscoverer, PartClassifier
from mmpartgcd.models.backbones import ViTKeys
from mmpartgcd.models.necks import PartQueryNeck
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.migrations import migrate_config
from tests.support import ROOT, TINY_VIT, close, tiny

TINY_CLIP = TINY_VIT | dict(model_name='vit_base_patch16_clip_224.openai', num_heads=2)
CLIP = (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
IMAGENET = (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
HALF = ((0.5,) * 3, (0.5,) * 3)
STORED = ROOT / 'tests/stored/format1'
PIXELS = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def normalize_pixels(mean, std):
    return (PIXELS / 255 - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(std).view(3, 1, 1)


def preprocess_pixels(model):
    return model.data_preprocessor({'inputs': PIXELS})['inputs']


def build_discoverer(**options):
    backbone = dict(type='mmpartgcd.SplitViT', **TINY_CLIP)
    return CategoryDiscoverer(2, backbone, dict(type='mmpartgcd.ClassTokenNeck'), **options)


def test_discoverer_uses_the_backbones_normalization_unless_it_is_explicit():
    close(preprocess_pixels(build_discoverer()), normalize_pixels(*CLIP), 1e-5)
    explicit = build_discoverer(data_preprocessor=dict(mean=(0, 0, 0)))
    close(preprocess_pixels(explicit), normalize_pixels((0.0,) * 3, OPENAI_CLIP_STD), 1e-5)


@pytest.mark.parametrize('load', [torch.nn.Module.load_state_dict, load_state_dict])
def test_checkpoint_restores_the_normalization_unless_it_is_explicit(load):
    state_dict = build_discoverer(data_preprocessor=dict(mean=HALF[0], std=HALF[1])).state_dict()
    default, explicit = build_discoverer(), build_discoverer(data_preprocessor=dict(mean=(0, 0, 0)))
    for model in (default, explicit):
        load(model, state_dict, strict=True)
    close(preprocess_pixels(default), normalize_pixels(*HALF), 1e-5)
    close(preprocess_pixels(explicit), normalize_pixels((0.0,) * 3, HALF[1]), 1e-5)


@pytest.mark.parametrize('config', ['pdiscoformer/pdiscoformer_cub.py', 'huang/huang_cub.py', 'scops/scops_cub.py'])
def test_shipped_classifier_uses_the_backbones_normalization(birds, config):
    cfg = tiny(config, birds, 'work').model
    backbone = dict(type='mmpartgcd.PartlyFrozenTIMM', **TINY_CLIP)
    model = PartClassifier(backbone, data_preprocessor=cfg.data_preprocessor, describer=cfg.get('describer'))
    close(preprocess_pixels(model), normalize_pixels(*CLIP), 1e-5)
    if model.describer:
        vgg = model._descriptor_backbone[-1]
        close(model._descriptor_backbone(preprocess_pixels(model)), vgg(normalize_pixels(*IMAGENET)), 1e-4)


@pytest.mark.parametrize('is_saved_config', [True, False])
def test_release_checkpoint_keeps_imagenets_normalization(birds, is_saved_config):
    directory = STORED / 'methods/dccl'
    cfg = tiny('dccl/dccl_cub.py', birds, 'work', **{'model.backbone.model_name': 'vit_tiny_patch16_224'})
    if is_saved_config:
        cfg = load_config(shutil.copy(directory / 'config.py.txt', 'saved.py'), birds, 'work')
    model = PartInferencer(cfg, directory / 'epoch_1.pth', device='cpu').model
    assert (model.backbone.input_mean, model.backbone.input_std) == HALF
    close(preprocess_pixels(model), normalize_pixels(*IMAGENET), 1e-5)


@pytest.mark.parametrize('is_release_file', [False, True])
def test_second_encoder_receives_its_own_normalization(is_release_file):
    describer = dict(type='mmpartgcd.SigLIP', patch_size=8, embed_dim=36, depth=1, num_heads=3)
    backbone = dict(type='mmpartgcd.DualEncoderViT', describer=describer, **TINY_CLIP)
    model_config = dict(backbone=backbone, neck=dict(type='mmpartgcd.ClassTokenWithPartsNeck'), precision='fp32')
    state_dict = Encoder(model_config).model.state_dict()
    if is_release_file:
        del state_dict['data_preprocessor.mean'], state_dict['data_preprocessor.std']
    model = Encoder(model_config, state_dict=state_dict).model.cpu()
    close(preprocess_pixels(model), normalize_pixels(*(IMAGENET if is_release_file else CLIP)), 1e-5)
    (block,) = model.backbone(preprocess_pixels(model))
    close(block.aux_outputs['description'], model.backbone.describer.vit(normalize_pixels(*HALF)), 1e-4)


def test_saliency_uses_the_backbones_normalization(tmp_path, monkeypatch):
    (tmp_path / 'images').mkdir()
    Image.new('RGB', (32, 32)).save(tmp_path / 'images/black.png')
    inputs, forward = [], ViTKeys.forward
    monkeypatch.setattr(ViTKeys, 'forward', lambda self, images: inputs.append(images) or forward(self, images))
    write_saliency(tmp_path / 'images', tmp_path / 'maps', size=32, **TINY_CLIP)
    close(inputs[0][0, :, 0, 0], -torch.tensor(OPENAI_CLIP_MEAN) / torch.tensor(OPENAI_CLIP_STD), 1e-5)


@pytest.mark.parametrize('model_type', ['mmpartgcd.PartClassifier', 'ImageClassifier'])
@pytest.mark.parametrize('backbone_type', ['mmpartgcd.PartlyFrozenTIMM', 'TIMMBackbone'])
def test_tokens_of_a_non_square_grid_keep_their_positions(model_type, backbone_type):
    """The 8 x 13 patches and the class token have the same token count as 10 x 10 patches and five prefix tokens."""
    backbone = dict(type=backbone_type, **TINY_VIT | dict(img_size=(32, 52)))
    neck = dict(type='mmpartgcd.PartQueryNeck', in_channels=24)
    head = dict(type='LinearClsHead', in_channels=24, num_classes=2)
    model = get_model(
        Config(migrate_config(dict(model=dict(type=model_type, backbone=backbone, neck=neck, head=head))))
    )
    images = torch.randn(2, 3, 32, 52)
    (expected,) = model.backbone.timm_model.forward_intermediates(images, 1, norm=True, intermediates_only=True)
    close(model.backbone(images)[-1], expected, 1e-5)
    assert model.extract_feat(images).maps.shape == (2, 4, 8, 13)


def test_tokens_of_an_unknown_grid_are_rejected():
    with pytest.raises(InputError, match='features_only=True'):
        PartQueryNeck(24)((torch.randn(2, 105, 24),))
