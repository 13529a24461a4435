"""The encoder that ``predict`` uses for a few images."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmpartgcd.discover.encoder import Encoder
from mmpartgcd.discover.encoder_config import load_encoder_config
from mmpartgcd.discover.functional_encoder import compute_features, is_encoder_supported
from mmpartgcd.discover.model_file import read_model_file
from tests.support import ROOT


@pytest.mark.parametrize('effort', ['quick', 'default', 'thorough'])
def test_features_of_each_preset_equal_those_of_the_modules(effort, on_cpu):
    shape = dict(patch_size=8, embed_dim=24, depth=3)
    options = {f'model.backbone.{key}': value for key, value in (shape | dict(pretrained=False, img_size=32)).items()}
    if effort != 'quick':
        options |= {f'model.backbone.describer.{key}': value for key, value in shape.items()}
    encoder = Encoder(load_encoder_config(effort, options | {'model.precision': 'fp32'}))
    for parameter in encoder.model.parameters():  # the initial layer scales and biases would hide errors
        parameter.data = (0.4 * torch.randn_like(parameter)).half().float()
    encoder.save(Path('model.pth'))
    paths = [Path(f'{index}.png') for index in range(3)]
    for index, path in enumerate(paths):
        Image.fromarray(np.random.default_rng(index).integers(256, size=(40, 30 + index, 3), dtype=np.uint8)).save(path)
    saved = read_model_file(Path('model.pth'))
    assert is_encoder_supported(saved)
    np.testing.assert_allclose(compute_features(saved, paths), encoder.encode_images(paths).features, atol=5e-4)


@pytest.mark.parametrize(
    'key', ['backbone.model_name', 'backbone.act_layer', 'backbone.describer.type', 'neck.type', 'data_preprocessor']
)
def test_customized_encoder_is_not_supported(key):
    model_config = load_encoder_config('default', {f'model.{key}': 'custom'})
    assert not is_encoder_supported({'model_config': model_config, 'view_count': 1})


def test_prediction_does_not_import_the_model_libraries():
    script = 'import sys, mmpartgcd.discover.commands, mmpartgcd.discover.prediction; print(*sys.modules)'
    modules = subprocess.check_output([sys.executable, '-c', script], cwd=ROOT, text=True).split()
    assert not {'mmengine', 'timm', 'torchvision', 'torch._dynamo'} & set(modules)
