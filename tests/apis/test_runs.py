"""Every method, end to end on the synthetic birds."""

import copy
import functools
import json
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope

from mmpartgcd.apis import evaluate, load_config, train
from mmpartgcd.apis.runner_builder import build_runner, has_optimizer_steps
from mmpartgcd.apis.work_directory import find_last_checkpoint
from mmpartgcd.registry import MODELS
from mmpartgcd.utils.errors import InputError
from tests.support import BASELINES, ROOT, build_tiny_options, close, read_state_dict, tiny

BASE_METHODS = [f'{name}/{name}_cub.py' for name in ('kmeans', 'gcd', 'simgcd', 'sptnet', 'cms', *BASELINES)]
METHODS = [
    *BASE_METHODS,
    *(f'apl/{base}_cub.py' for base in ('simgcd', 'sptnet', 'cms', 'gcd', 'selex')),
    'pdisconet/simgcd_cub.py',
    'part_clustering/frozen_cub.py',
    'part_clustering/kernel_cub.py',
    'part_clustering/self_training_cub.py',
]
CONFIGS = sorted(
    str(path.relative_to(ROOT))
    for path in ROOT.glob('configs/**/*.py')
    if not {'_base_', 'discover'} & set(path.relative_to(ROOT).parts)
)
CLASS_COUNT_ESTIMATION = {'model.assigner.estimate_up_to': 12}
SEED = {'randomness.seed': 7}


@pytest.fixture(scope='module')
def get_trained_run(small_birds, tmp_path_factory):
    """Return a memoized function from a config and options to the run's config, as a copy, and its metrics."""

    @functools.cache
    def train_once(config, **options):
        cfg = tiny(config, small_birds, tmp_path_factory.mktemp('run'), **SEED, **options)
        return cfg, train(cfg)

    return lambda config, **options: copy.deepcopy(train_once(config, **options))


def predict_labels(cfg):
    runner = build_runner(cfg, find_last_checkpoint(cfg.work_dir))
    runner.load_or_resume()
    runner.model.eval()
    return [int(sample.pred_label) for batch in runner.test_dataloader for sample in runner.model.test_step(batch)]


@pytest.mark.parametrize('config', CONFIGS)
def test_every_config_builds(config):
    cfg = load_config(config)
    if has_optimizer_steps(cfg):  # otherwise the batch is not split among processes, and --auto-scale-lr is wrong
        assert cfg.auto_scale_lr.base_batch_size == cfg.train_dataloader.batch_size
    cfg.merge_from_dict(build_tiny_options(config))
    if 'num_known' in cfg.model:
        cfg.model.num_known = 2
    classifier_cfg = cfg.model if 'num_classes' in cfg.model else cfg.model.get('head')
    if classifier_cfg:
        classifier_cfg.num_classes = classifier_cfg.num_classes or 4
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        model = MODELS.build(cfg.model).eval()
    output = model(torch.zeros(1, 3, 32, 32))
    if classifier_cfg is None:
        assert output.maps.isfinite().all()
    else:
        assert (
            output['features'].isfinite().all()
            if classifier_cfg is cfg.model
            else output.shape == (1, classifier_cfg.num_classes)
        )
    assert Config.fromstring(cfg.pretty_text, '.py').model == cfg.model


@pytest.mark.parametrize('config', METHODS)
def test_train_then_evaluate_on_training_and_held_out_images(get_trained_run, config):
    cfg, metrics = get_trained_run(config)
    assert json.loads(Path(cfg.work_dir, 'metrics.json').read_text()) == metrics
    assert {'gcd/all', 'gcd/old', 'gcd/new', 'gcd/balanced_all', 'gcd/fixed_all'} <= set(metrics)
    checkpoint = find_last_checkpoint(cfg.work_dir)
    assert evaluate(cfg, checkpoint) == metrics
    cfg.test_dataloader.dataset.held_out = dict(split='test')
    assert {key.replace('_test', '') for key in evaluate(cfg, checkpoint) if '_test/' in key} == set(metrics)


@pytest.mark.parametrize('config', [path for path in CONFIGS if 'apl/ablations' in path])
def test_ablation_configs_train(small_birds, config):
    cfg = tiny(config, small_birds, 'work', **{'model.num_classes': None})
    for loader in ('train_dataloader', 'val_dataloader', 'test_dataloader'):
        cfg[loader].dataset.update(source=dict(type='mmpartgcd.CUB'), known='cub')
    train(cfg)
    first, last = read_state_dict('work/epoch_1.pth'), read_state_dict('work/epoch_2.pth')
    changed_modules = {name.partition('.')[0] for name in last if not torch.equal(first[name], last[name])}
    assert {'backbone', 'head'} <= changed_modules


@pytest.mark.parametrize(
    ('config', 'options'),
    [
        *((config, {}) for config in METHODS),
        ('cpu/apl_simgcd_cub.py', {}),
        ('cpu/apl_residual_simgcd_cub.py', {}),
        ('gcd/gcd_cub.py', CLASS_COUNT_ESTIMATION),
        ('cms/cms_cub.py', CLASS_COUNT_ESTIMATION),
    ],
)
def test_predictions_are_invariant_to_hidden_labels(get_trained_run, small_birds, tmp_path, config, options):
    cfg, _ = get_trained_run(config, **options)

    # Shuffle the classes of unlabelled images, within the known and within the novel ones, which preserves the split.
    dataset, root = build_runner(cfg).val_dataloader.dataset, shutil.copytree(small_birds, tmp_path / 'shuffled')
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    names = [line.split()[1] for line in (root / 'images.txt').read_text().splitlines()]
    classes = {name: int(name[:3]) for name in names}
    for is_known in (True, False):
        group = [i for i in infos if i['label'] < 0 and (i['gt_label'] < dataset.metainfo['num_known']) == is_known]
        files = ['/'.join(Path(info['img_path']).parts[-2:]) for info in group]
        classes |= {file: int(files[to][:3]) for file, to in zip(files, torch.randperm(len(files)), strict=True)}
    (root / 'image_class_labels.txt').write_text(''.join(f'{n} {classes[name]}\n' for n, name in enumerate(names, 1)))

    shuffled = tiny(config, root, 'false', **SEED, **options)
    assert sum(label != int(name[:3]) for name, label in classes.items()) > 10
    train(shuffled)
    close(read_state_dict(find_last_checkpoint('false')), read_state_dict(find_last_checkpoint(cfg.work_dir)), 0)
    assert predict_labels(shuffled) == predict_labels(cfg)


@pytest.mark.parametrize(
    ('config', 'options'),
    [
        ('apl/simgcd_cub.py', {'train_dataloader.num_workers': 1}),
        ('apl/sptnet_cub.py', {}),
        ('cpu/apl_residual_simgcd_cub.py', {}),
        ('apl/cms_cub.py', {'default_hooks.view_bank.train_views': 3}),
        ('part_clustering/self_training_cub.py', {}),
        *((f'{name}/{name}_cub.py', {}) for name in ('promptcal', 'uno', 'dccl', 'infosieve', 'gpc', 'orca')),
    ],
)
def test_resumed_run_equals_an_uninterrupted_one(get_trained_run, small_birds, config, options):
    uninterrupted, metrics = get_trained_run(config, **options)
    resumed = tiny(config, small_birds, 'resumed', **SEED, **options)
    assert train(resumed, resume=f'{uninterrupted.work_dir}/epoch_1.pth') == metrics
    close(read_state_dict('resumed/epoch_2.pth'), read_state_dict(f'{uninterrupted.work_dir}/epoch_2.pth'), 0)


def test_resuming_a_moved_finished_run_only_evaluates(small_birds):
    metrics = train(tiny('gcd/gcd_cub.py', small_birds, 'work'))
    Path('work/metrics.json').unlink()
    Path('work').rename('moved')
    assert train(tiny('gcd/gcd_cub.py', small_birds, 'moved'), resume=True) == metrics
    assert Path('moved/metrics.json').exists()


@pytest.mark.parametrize('config', ['apl/simgcd_cub.py', 'cpu/apl_residual_simgcd_cub.py'])
def test_apl_trains_in_bf16(small_birds, config):
    train(tiny(config, small_birds, 'work', **{'model.precision': 'bf16'}))
    first, last = read_state_dict('work/epoch_1.pth'), read_state_dict('work/epoch_2.pth')
    assert last.pop('backbone.masks_outliers').dtype == torch.bool
    assert {value.dtype for value in last.values()} == {torch.float32}
    assert not torch.equal(first['neck.queries'], last['neck.queries'])


@pytest.mark.parametrize(('configured', 'expected'), [(None, 6), (200, 6), (9, 9)])
def test_num_classes_defaults_to_the_dataset_class_count(small_birds, configured, expected):
    assert (
        build_runner(
            tiny('simgcd/simgcd_cub.py', small_birds, 'work', **{'model.num_classes': configured})
        ).model.num_classes
        == expected
    )


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'train_dataloader.batch_size': 128}, 'batch_size=128 exceeds the 42 images'),
        (
            {'model.neck': dict(_delete_=True, type='mmpartgcd.ClassTokenNeck')},
            "all_min reads 'parts', which no component provides",
        ),
        ({'train_dataloader.dataset.pipeline.1.random_views': 1}, 'two views'),
        ({'model.precision': 'int4'}, "precision='int4'"),
        ({'model.num_classes': 1}, 'below the 2 known'),
    ],
)
def test_invalid_settings_are_rejected(small_birds, options, message):
    with pytest.raises(InputError, match=message):
        train(tiny('apl/simgcd_cub.py', small_birds, 'work', **options))
