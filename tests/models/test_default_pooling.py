"""``PartQueryNeck``'s default pooling on feature maps, and checkpoints of its earlier default."""

import torch
from mmpretrain import get_model

from mmpartgcd.apis import PartInferencer, train
from mmpartgcd.engine.hooks.run_record import RUN_RECORD_KEY
from mmpartgcd.models.necks import PartQueryNeck, PatchPooling
from tests.support import close, read_state_dict, tiny


def test_uninitialized_neck_equals_average_pooling_and_can_learn():
    neck, feature_map = PartQueryNeck(8, 3), torch.randn(4, 8, 5, 6)
    features = neck((feature_map,)).features
    close(features, feature_map.mean(dim=(2, 3)), 1e-6)
    features.square().sum().backward()
    assert neck.pooling.weight.grad.flatten(1).any(dim=1).all()


def test_initialized_neck_separates_classes_that_have_the_same_mean():
    """Each class has two parts with opposite attributes, so only the pairing of part and attribute identifies it."""
    labels, basis = torch.arange(40) % 2, torch.eye(8)
    attributes = (2.0 * labels - 1)[:, None] * basis[2]
    feature_map = 0.01 * torch.randn(40, 8, 6, 6)
    feature_map[:, :, 1:3, 1:3] += (5 * basis[0] + attributes)[:, :, None, None]
    feature_map[:, :, 3:5, 3:5] += (5 * basis[1] - attributes)[:, :, None, None]

    def compute_accuracy(**options):
        neck = PartQueryNeck(8, 2, **options).eval()
        neck.init_from_data([(feature_map[:20],)])
        neck.init_pooling_from_data([(feature_map[:20],)])
        features = neck((feature_map,)).features
        class_means = torch.stack([features[:20][labels[:20] == label].mean(dim=0) for label in range(2)])
        return (torch.cdist(features[20:], class_means).argmin(dim=1) == labels[20:]).float().mean()

    assert compute_accuracy() == 1
    assert compute_accuracy(pooling=None) < 0.9


def test_checkpoint_of_the_earlier_default_loads_and_resumes_with_patch_pooling(birds):
    earlier_cfg = tiny('apl/classifier_cub.py', birds, 'earlier')
    earlier_cfg.model.neck.pooling = None
    train(earlier_cfg)
    checkpoint = torch.load('earlier/epoch_1.pth')
    del checkpoint['meta'][RUN_RECORD_KEY]
    torch.save(checkpoint, 'release.pth')

    cfg = tiny('apl/classifier_cub.py', birds, 'work')
    assert 'pooling' not in cfg.model.neck
    inferencer_model = PartInferencer(cfg, 'release.pth').model
    cfg.model.head.num_classes = inferencer_model.head.num_classes
    for model in (inferencer_model, get_model(cfg, pretrained='release.pth')):
        assert isinstance(model.neck.pooling, PatchPooling)
    train(cfg, resume='release.pth')
    close(read_state_dict('work/epoch_2.pth'), read_state_dict('earlier/epoch_2.pth'), 0)
