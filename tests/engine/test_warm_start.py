"""The initialization of a head's prototypes and of the feature mean from data."""

import pytest
import torch
import torch.nn.functional as F

from mmpartgcd.apis.training import build_runner
from mmpartgcd.clustering import assign_to_centers, run_kmeans
from mmpartgcd.engine.feature_extraction import extract_features, iter_batches
from mmpartgcd.engine.hooks import WarmStartHook
from mmpartgcd.models.algorithms.centering import Centering
from mmpartgcd.models.assigners import WhitenedAssigner
from mmpartgcd.models.heads import PrototypeHead
from mmpartgcd.utils.errors import InputError
from tests.support import close, tiny


def build_initialized_runner(config, birds, **options):
    runner = build_runner(tiny(config, birds, 'work', **options, **{'model.num_classes': 6}))
    for hook in runner.hooks:
        if type(hook).__name__ in ('FeatureCacheHook', 'WarmStartHook'):
            hook.before_train(runner)
    return runner


def cluster_by_kmeans(features, labels):
    return run_kmeans(F.normalize(features, dim=1), 6, labels, candidates=6).clusters


def cluster_by_whitening(features, labels):
    assigner = WhitenedAssigner(6)
    assigner.fit(features, labels)
    return labels.where(labels >= 0, assign_to_centers(assigner.shift_points(assigner.memory), assigner.anchors))


@pytest.mark.parametrize(
    ('config', 'options', 'cluster'),
    [
        ('simgcd/simgcd_cub.py', {'default_hooks.warm_start.prototypes': True}, cluster_by_kmeans),
        ('cpu/simgcd_cub.py', {}, cluster_by_whitening),
        ('cpu/apl_residual_simgcd_cub.py', {}, cluster_by_whitening),
    ],
)
def test_prototypes_are_the_cluster_centers_of_the_initialized_neck(birds, config, options, cluster):
    runner = build_initialized_runner(config, birds, **options)
    values, labels = extract_features(runner.model, runner.val_dataloader, 'features')
    clusters, unit = cluster(values[:, 0], labels), F.normalize(values[:, 0], dim=1)
    centers = torch.stack([unit[clusters == cluster_index].mean(dim=0) for cluster_index in range(6)])
    close(F.normalize(runner.model.head.prototypes.weight, dim=1), F.normalize(centers, dim=1), 1e-5)
    if 'residual' in config:
        assert runner.model.neck.pooling.weight.any()


def test_a_prototype_without_a_cluster_keeps_its_initial_value():
    head = PrototypeHead(4, 3, hidden_channels=8, out_channels=4)
    before = head.prototypes.weight.clone()
    head.init_from_data(torch.eye(4), torch.tensor([0, 0, 2, 2]))
    close(head.prototypes.weight[1], before[1], 1e-6)
    close(F.normalize(head.prototypes.weight[2], dim=0), torch.tensor([0, 0, 0.5, 0.5]).sqrt(), 1e-6)


@pytest.mark.parametrize('option', [dict(num_classes=9), dict(estimate_up_to=30), dict(reads='embeddings')])
def test_assigner_keys_that_conflict_with_the_head_are_rejected(option):
    with pytest.raises(InputError, match=f'must not set {min(option)}'):
        WarmStartHook(prototypes=True, assigner=dict(type='mmpartgcd.KMeansAssigner', **option))


def test_zero_num_images_is_rejected():
    with pytest.raises(InputError, match='num_images must be at least 1'):
        WarmStartHook(num_images=0)


@pytest.mark.parametrize('config', ['cpu/simgcd_cub.py', 'cpu/apl_residual_simgcd_cub.py'])
def test_the_features_of_the_training_views_are_centered(birds, config):
    runner = build_initialized_runner(config, birds)
    batches = iter_batches(runner.model, runner.train_dataloader, range(42), runner.seed)
    first_views = (batch['inputs'][: len(batch['data_samples'])] for batch in batches)
    views = torch.cat([runner.model.compute_output(inputs, 'features') for inputs in first_views])
    close(views.mean(dim=0), torch.zeros(views.shape[1]), 1e-4)


def test_centered_features_equal_the_mean_of_the_present_parts():
    present = torch.tensor([[True, True, False], [True, True, True]])
    parts = torch.randn(2, 3, 5, generator=torch.Generator().manual_seed(0)) * present[:, :, None]
    features = parts.sum(dim=1) / present.sum(dim=1, keepdim=True)
    centring = Centering()
    centring.load_state_dict({'mean': torch.arange(5.0)})
    centered = centring({'parts': parts, 'features': features})
    close(centered['features'], features - torch.arange(5.0), 1e-6)
    close(centered['parts'].sum(dim=1) / present.sum(dim=1, keepdim=True), centered['features'], 1e-5)
    assert not centered['parts'][0, 2].any()


def test_a_classifier_is_not_centered(birds):
    runner = build_runner(tiny('cpu/pdisconet_cub.py', birds, 'work'))
    with pytest.raises(InputError, match='requires a CategoryDiscoverer'):
        WarmStartHook(centre=True).before_train(runner)
