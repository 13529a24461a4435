"""Checkpoints in the authors' layouts, built from ``torch.nn`` layers, with their reference outputs."""

from pathlib import Path

import pytest
import timm
import torch
import torch.nn.functional as F
from torch import nn

from mmpartgcd.apis import convert_checkpoint, evaluate
from mmpartgcd.apis.model_loading import load_model
from mmpartgcd.cli import main
from mmpartgcd.utils.errors import InputError
from tests.engine.test_checkpoints import Payload
from tests.support import TINY_VIT, build_tiny_arguments, close, tiny
from tests.tiny_classifiers import TINY_RESNET

IMAGES = torch.randn(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def add_prefix(prefix, state):
    return {prefix + name: value for name, value in state.items()}


def build_network(backbone, head, row_count, column_count, images=IMAGES):
    """Return the state dict with these key prefixes, the class token, the MLP's output and the normalized weight."""
    vit, last = timm.create_model(**TINY_VIT, num_classes=0).eval(), torch.randn(row_count, column_count)
    mlp = nn.Sequential(nn.Linear(24, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 16))
    state = add_prefix(backbone, vit.state_dict()) | add_prefix(f'{head}mlp.', mlp.state_dict())
    state |= add_prefix(f'{head}last_layer.weight_', dict(g=torch.ones(row_count, 1), v=last))
    return state, vit(images), mlp(vit(images)), F.normalize(last)


def build_simgcd_checkpoint():
    state, token, _, weight = build_network('0.', '1.', 6, 24)
    return dict(model=state, optimizer={}, epoch=200), F.normalize(token) @ weight.T


def build_sptnet_checkpoint(frame=4):
    patch, ring = torch.randn(1, 3, 32, 32), F.pad(torch.zeros(2, 2), (1,) * 4, value=1).repeat(8, 8)
    prompts, frame_prompt = {'0.1.patch' if frame else '0.patch': patch}, torch.zeros(1, 3, 32, 32)
    if frame:
        first, middle, last, whole = slice(frame), slice(frame, -frame), slice(-frame, None), slice(None)
        sides = dict(up=(first, whole), down=(last, whole), left=(middle, first), right=(middle, last))
        prompts |= {f'0.0.pad_{side}': frame_prompt[:, :, y, x].normal_().clone() for side, (y, x) in sides.items()}
    state, token, _, weight = build_network('1.0.', '1.1.', 6, 24, IMAGES + frame_prompt + patch * ring)
    return prompts | state, F.normalize(token) @ weight.T


def build_cms_checkpoint():
    state, _, projected, weight = build_network('module.backbone.', 'module.img_projection_head.', 32, 16)
    return dict(k=6, model_state_dict=state), F.normalize(projected) @ weight.T


def build_pdisconet_checkpoint():
    resnet = timm.create_model(**TINY_RESNET, features_only=True).eval()
    prototypes, scales, classifier = torch.randn(5, 24) / 9, torch.randn(1, 24, 5), torch.randn(6, 24)
    fine, coarse = resnet(IMAGES)
    features = torch.cat([F.interpolate(coarse, fine.shape[2:], mode='bilinear', align_corners=True), fine], 1).flatten(
        2
    )
    maps = (-torch.cdist(features.mT, prototypes).square()).softmax(dim=2)
    state = resnet.state_dict() | add_prefix('batchnorm.', nn.BatchNorm2d(11).state_dict()) | {'modulation': scales}
    state |= {'fc_landmarks.weight': prototypes[:, :, None, None], 'fc_class_landmarks.weight': classifier}
    return state, (classifier @ (features @ maps / features.shape[2] * scales))[:, :, :-1].mean(dim=2)


@pytest.mark.parametrize(
    ('build_checkpoint', 'config', 'options', 'output'),
    [
        (build_simgcd_checkpoint, 'simgcd/simgcd_cub.py', {'model.num_classes': 6}, 'logits'),
        (build_sptnet_checkpoint, 'sptnet/sptnet_cub.py', {'model.num_classes': 6}, 'logits'),
        (
            lambda: build_sptnet_checkpoint(0),
            'sptnet/sptnet_cub.py',
            {'model.num_classes': 6, 'model.prompt.frame_width': 0},
            'logits',
        ),
        (build_cms_checkpoint, 'cms/cms_cub.py', {}, 'embeddings'),
        (build_pdisconet_checkpoint, 'pdisconet/parts4_cub.py', {'model.head.num_classes': 6}, None),
    ],
)
def test_converted_weights_match_reference_outputs_and_evaluate(birds, build_checkpoint, config, options, output):
    source, expected = build_checkpoint()
    torch.save(source, 'source.pt')
    main(['convert', config, 'source.pt', 'converted.pth', *build_tiny_arguments(config, **options)])
    cfg = tiny(config, birds, 'work', **options)
    outputs = load_model(cfg, 'converted.pth').cpu().eval()(IMAGES)
    close(outputs[output] if output else outputs, expected, 1e-4)
    assert ('gcd/all' if output else 'parts/nmi') in evaluate(cfg, 'converted.pth')


def test_invalid_checkpoints_are_rejected_without_execution(birds):
    state = build_simgcd_checkpoint()[0]['model']
    for source, method, message in [
        ({'model': state, 'args': Payload()}, 'simgcd', 'never loaded'),
        ({'state_dict': state, 'meta': {}}, 'simgcd', 'need no conversion'),
        (state | {'1.last_layer.weight_g': torch.rand(6, 1)}, 'simgcd', 'no gain'),
        (state, 'sptnet', r'missing, such as prompt\.ring'),
        (build_sptnet_checkpoint()[0], 'simgcd', r'unexpected, such as prompt\.ring'),
        (build_sptnet_checkpoint(6)[0], 'sptnet', 'frame of 6 pixels'),
    ]:
        torch.save(source, 'source.pt')
        cfg = tiny(f'{method}/{method}_cub.py', birds, 'work', **{'model.num_classes': 6})
        with pytest.raises(InputError, match=message):
            convert_checkpoint(cfg, 'source.pt', 'converted.pth')
    with pytest.raises(InputError, match='already exists'):
        convert_checkpoint(cfg, 'source.pt', 'source.pt')
    assert [path.name for path in Path().iterdir()] == ['source.pt']
