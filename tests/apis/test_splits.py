"""All dataloaders use the same split, and the model is independent of the evaluation images."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from mmpartgcd.apis import evaluate, load_config, train
from mmpartgcd.apis.training import build_runner
from mmpartgcd.cli import main
from mmpartgcd.utils.errors import InputError
from tests.support import build_tiny_arguments, close, read_state_dict, tiny

KMEANS = 'kmeans/kmeans_cub.py'
FEW_RESTARTS = {'model.assigner.restarts': 1}
HELD_OUT_TEST = {'test_dataloader.dataset.held_out': dict(split='test')}


@pytest.mark.parametrize(('config', 'subdirectory'), [(KMEANS, ''), ('simgcd/simgcd_folder.py', 'images')])
@pytest.mark.parametrize(('key', 'value'), [('labelled_fraction', 0.9), ('known', 0.7)])
def test_training_split_override_applies_to_all_dataloaders(birds, config, subdirectory, key, value):
    runner = build_runner(tiny(config, birds / subdirectory, 'work', **{f'train_dataloader.dataset.{key}': value}))
    training_set = runner.train_dataloader.dataset
    assert getattr(training_set, key) == value
    for dataset in (runner.val_dataloader.dataset, runner.test_dataloader.dataset):
        assert dataset.CLASSES == training_set.CLASSES
        assert dataset.get_visible_labels().tolist() == training_set.get_visible_labels().tolist()


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'val_dataloader.dataset.labelled_fraction': 0.1}, r'val_dataloader.dataset.labelled_fraction=0.1 differs'),
        ({'test_dataloader.dataset.known': 0.5}, r'test_dataloader.dataset.known=0.5 differs'),
        ({'val_dataloader.dataset.source.split': 'test'}, 'different splits'),
        ({'train_dataloader.dataset.held_out': dict(split='test')}, 'evaluation only'),
        ({'val_dataloader.dataset.held_out': dict(split='train')}, 'selects 42 training images'),
    ],
)
def test_inconsistent_splits_are_rejected(birds, options, message):
    with pytest.raises(InputError, match=message):
        train(tiny(KMEANS, birds, 'work', **options))
    assert not list(Path('work').glob('*.pth'))


def test_checkpoint_of_another_split_is_rejected(birds):
    train(tiny(KMEANS, birds, 'work', **FEW_RESTARTS, **{'train_dataloader.dataset.labelled_fraction': 0.9}))
    with pytest.raises(InputError, match='another split'):
        evaluate(tiny(KMEANS, birds, 'test', **FEW_RESTARTS), 'work/epoch_1.pth')


@pytest.mark.parametrize(
    ('config', 'options'),
    [
        ('cms/cms_cub.py', {}),
        ('selex/selex_cub.py', FEW_RESTARTS),
        ('simgcd/simgcd_cub.py', {'default_hooks.warm_start.prototypes': True}),
    ],
)
def test_validation_images_do_not_change_the_model(birds, config, options):
    variants = {
        'default': {},
        'held_out': {'val_dataloader.dataset.held_out': dict(split='test')},
        'subset': {'val_dataloader.dataset.indices': 20},
    }
    for name, variant in variants.items():
        metrics = train(tiny(config, birds, name, **options, **variant, **{'train_cfg.max_epochs': 1}))
        assert ('gcd_test/all' in metrics) == (name == 'held_out')
        close(read_state_dict(f'{name}/epoch_1.pth'), read_state_dict('default/epoch_1.pth'), 0)


def test_held_out_option_scores_the_test_split(birds):
    train(tiny(KMEANS, birds, 'work', **FEW_RESTARTS))
    expected = evaluate(tiny(KMEANS, birds, 'expected', **FEW_RESTARTS, **HELD_OUT_TEST), 'work/epoch_1.pth')
    arguments = ['--data-root', str(birds), '--work-dir', 'work', *build_tiny_arguments(KMEANS, **FEW_RESTARTS)]
    main(['test', KMEANS, 'work/epoch_1.pth', '--held-out', *arguments])
    assert json.loads(Path('work/test_held_out/metrics.json').read_text()) == expected
    assert 'gcd_test/all' in expected


def test_class_count_is_estimated_in_a_held_out_test(birds):
    train(tiny(KMEANS, birds, 'work', **FEW_RESTARTS))
    options = FEW_RESTARTS | {'model.assigner.estimate_up_to': 4}
    expected = evaluate(tiny(KMEANS, birds, 'test', **options), 'work/epoch_1.pth')
    actual = evaluate(tiny(KMEANS, birds, 'test', **options, **HELD_OUT_TEST), 'work/epoch_1.pth')
    assert actual['gcd/estimated_classes'] == expected['gcd/estimated_classes'] <= 4


@pytest.mark.parametrize('assigner', ['KMeansAssigner', 'BalancedKMeansAssigner'])
def test_seed_is_passed_to_the_assigner(birds, assigner):
    options = {'model.assigner': dict(_delete_=True, type=f'mmpartgcd.{assigner}', restarts=1)}
    train(tiny(KMEANS, birds, 'work', **options))
    anchors = []
    for seed in (0, 1):
        runner = build_runner(tiny(KMEANS, birds, 'test', **options, **{'randomness.seed': seed}), 'work/epoch_1.pth')
        runner.test()
        anchors.append(runner.model.assigner.anchors.cpu())
    assert torch.equal(anchors[0], read_state_dict('work/epoch_1.pth')['assigner.anchors'])
    assert not torch.equal(*anchors)


def test_data_root_preserves_separate_training_and_validation_roots():
    Path('stock.py').write_text(
        "train_dataloader = dict(dataset=dict(type='RepeatDataset', times=2,"
        " dataset=dict(type='CustomDataset', data_root='data/pets/train')))\n"
        "val_dataloader = dict(dataset=dict(type='CustomDataset', data_root='data/pets/val'))\n"
    )
    for name in ('train', 'val'):
        Path('copy', name).mkdir(parents=True)
    cfg = load_config('stock.py', 'copy')
    assert cfg.train_dataloader.dataset == dict(
        type='RepeatDataset', times=2, dataset=dict(type='CustomDataset', data_root='copy/train')
    )
    assert cfg.val_dataloader.dataset.data_root == 'copy/val'
    shutil.rmtree('copy/val')
    with pytest.raises(InputError, match='common parent'):
        load_config('stock.py', 'copy')
