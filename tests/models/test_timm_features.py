"""Evaluation of a ResNet with fused BatchNorms."""

import pytest
import torch

from mmpartgcd.models.backbones import PartlyFrozenTIMM


@pytest.mark.parametrize('name', ['resnet10t', 'resnet14t', 'resnetv2_18'])
def test_half_precision_evaluation_uses_the_current_weights(name):
    backbone, images = PartlyFrozenTIMM(name, features_only=True), torch.randn(4, 3, 32, 32)
    names = list(backbone.state_dict())
    for _ in range(2):
        other = PartlyFrozenTIMM(name, features_only=True)
        with torch.no_grad():
            for module in other.modules():
                if isinstance(module, torch.nn.BatchNorm2d):
                    for value in (module.weight, module.bias, module.running_mean, module.running_var):
                        value.uniform_(0.2, 1)
            backbone.load_state_dict(other.state_dict())
            if backbone.training:
                backbone.eval()
            expected = backbone(images)[-1]
            with torch.autocast('cpu', torch.bfloat16):
                actual = backbone(images)[-1]
        assert (actual - expected).norm() < 0.03 * expected.norm()
    assert list(backbone.state_dict()) == names
