"""The baselines end to end. Their results depend on neither the number of processes nor the order of the files."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from mmpartgcd.apis import PartInferencer, evaluate, load_config, train
from mmpartgcd.apis.training import build_runner
from mmpartgcd.datasets import draw_birds
from mmpartgcd.engine.training_context import RunnerContext
from mmpartgcd.models.states import PseudoLabels
from mmpartgcd.utils.errors import InputError
from tests.support import BASELINES, ROOT, close, read_state_dict, tiny

TRAINED_KEY = 'backbone.vit.blocks.1.mlp.fc2.weight'


def test_two_process_run_matches_single_process_run(small_birds, on_cpu):
    options = {'optim_wrapper.optimizer.lr': 0.001}
    configs = {name: f'{name}/{name}_cub.py' for name in BASELINES} | {'residual': 'cpu/apl_residual_simgcd_cub.py'}
    for name, config in configs.items():
        cfg = tiny(config, small_birds, f'one/{name}', **options)
        # InfoSieve's codes start near zero, where their losses are so steep that a step would amplify rounding.
        cfg.optim_wrapper.paramwise_cfg.merge(dict(custom_keys={'losses.': dict(lr_mult=1e-5)}))
        if name == 'infosieve':
            cfg.optim_wrapper.optimizer.lr = 1e-4  # at 1e-3, a change of 1e-7 in its initialization still grows to 5e-5
        if name == 'cipr':
            cfg.model.head.expanded_channels = 64  # wide enough for compact embeddings
        if 'first_stage' in cfg:
            cfg.first_stage.optim_wrapper.optimizer.lr = 0.001
        train(cfg)
        cfg.work_dir, cfg.train_dataloader.batch_size = f'two/{name}', 4
        Path(f'{name}.py').write_text(''.join(f'{key} = {value!r}\n' for key, value in cfg.to_dict().items()))
    launch = [sys.executable, '-m', 'torch.distributed.run', '--nproc-per-node=2', '--local-addr=127.0.0.1']
    launch += ['--rdzv-backend=c10d', '--rdzv-endpoint=127.0.0.1:0', ROOT / 'tests/train_each.py']
    launch += [f'{name}.py' for name in configs]
    result = subprocess.run(launch, capture_output=True, timeout=400, env=os.environ | on_cpu)
    assert result.returncode == 0, result.stderr.decode()[-4000:]
    for name in configs:
        one, two = (
            {
                f'{name}: {key}': value
                for key, value in read_state_dict(f'{run}/{name}/epoch_2.pth').items()
                if 'assigner' not in key
            }
            for run in ('one', 'two')
        )
        close(two, one, 1e-4)


@pytest.fixture(scope='module')
def noise_images(tmp_path_factory):
    """Random images listed in class order, so that only the file order carries class information."""
    root, rng = draw_birds(tmp_path_factory.mktemp('noise'), 6, 30, 0), np.random.default_rng(0)
    for path in sorted(root.rglob('*.jpg')):
        Image.fromarray(rng.integers(256, size=(3, 3, 3), dtype=np.uint8)).resize((36, 36)).save(path)
    return root


@pytest.mark.parametrize(
    'config',
    [
        *(f'{name}/{name}_cub.py' for name in ('kmeans', 'gcd', 'simgcd', 'sptnet', 'cms', *BASELINES)),
        *(f'part_clustering/{name}_cub.py' for name in ('frozen', 'kernel', 'self_training')),
    ],
)
def test_class_sorted_file_order_does_not_increase_accuracy(noise_images, config):
    """Compare the accuracy with that of 50 label permutations, which are equivalent to shuffling the files."""
    options = {f'{loader}_dataloader.batch_size': 45 for loader in ('train', 'val')}
    train(cfg := tiny(config, noise_images, 'work', **options))
    runner = build_runner(cfg, f'work/epoch_{cfg.train_cfg.max_epochs}.pth')
    runner.load_or_resume()
    model, infos = runner.model.eval(), runner.val_dataloader.dataset.data_list
    with torch.no_grad():
        clusterings = [[int(sample.pred_label) for batch in runner.val_dataloader for sample in model.val_step(batch)]]
    if state := model.states.find_state(PseudoLabels):
        runner.train_loop._epoch = 1
        state.before_epoch(RunnerContext(runner))
        tables = (state.get_buffer(name).cpu() for name in state.per_sample_names)
        clusterings += [column for table in tables if not table.is_floating_point() for column in table.view(180, -1).T]

    true_labels, is_unlabeled = (np.array([info[key] for info in infos]) for key in ('gt_label', 'label'))
    true_labels, is_unlabeled, rng = true_labels[is_unlabeled < 0], is_unlabeled < 0, np.random.default_rng(0)
    for clusters in (np.asarray(clusters)[is_unlabeled] for clusters in clusterings):
        shuffled = [adjusted_rand_score(clusters, rng.permutation(true_labels)) for _ in range(50)]
        assert adjusted_rand_score(clusters, true_labels) <= max(shuffled) + 0.02


@pytest.mark.parametrize('dataset', ['cars', 'cifar10'])
def test_cipr_trains_with_its_dataset_specific_views(small_birds, dataset):
    cfg = tiny(f'cipr/cipr_{dataset}.py', small_birds, 'work', **{'model.num_classes': None, 'train_cfg.max_epochs': 1})
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.update(source=dict(type='mmpartgcd.CUB'), known='cub')
    runner = build_runner(cfg)
    initial_weight = runner.model.state_dict()[TRAINED_KEY].cpu()
    first, second = runner.train_dataloader.dataset[0]['inputs']
    assert first.shape == (3, 32, 32) and not torch.equal(first, second)
    train(cfg)
    assert not torch.equal(read_state_dict('work/epoch_1.pth')[TRAINED_KEY], initial_weight)


def test_pim_loads_a_gcd_checkpoint(small_birds):
    train(tiny('gcd/gcd_cub.py', small_birds, 'gcd'))
    assert evaluate(tiny('pim/pim_cub.py', small_birds, 'test'), 'gcd/epoch_2.pth') == train(
        tiny('pim/pim_cub.py', small_birds, 'pim')
    )


def test_pim_does_not_reuse_gcd_anchors(small_birds):
    train(tiny('gcd/gcd_cub.py', small_birds, 'gcd'))
    cfg = tiny('pim/pim_cub.py', small_birds, 'test', **{'test_dataloader.dataset.held_out': dict(split='test')})
    with pytest.raises(InputError, match='not been fitted'):
        PartInferencer(cfg, 'gcd/epoch_2.pth')(next(small_birds.rglob('*.jpg')))
    (runner := build_runner(cfg, 'gcd/epoch_2.pth')).test()
    assert not torch.equal(runner.model.assigner.anchors.cpu(), read_state_dict('gcd/epoch_2.pth')['assigner.anchors'])


def test_first_stage_options_are_ignored_by_single_stage_configs():
    assert 'first_stage' not in load_config('selex/selex_cub.py', options={'first_stage.model.losses.reference': None})


def test_promptcal_teacher_is_initialized_from_the_first_stage_and_updated_by_ema(small_birds):
    train(tiny('promptcal/promptcal_cub.py', small_birds, 'work', **{'model.teacher_momentum': 1.0}))
    first, last = read_state_dict('work/first_stage/epoch_1.pth'), read_state_dict('work/epoch_2.pth')
    close(last['states.teacher.backbone/prompts'], first['backbone.prompts'], 0)
    assert not torch.equal(last['backbone.prompts'], first['backbone.prompts'])
    assert not torch.equal(
        last['states.teacher.more_heads/prompt/mlp/0/weight'], first['more_heads.prompt.mlp.0.weight']
    )


def test_promptcal_reports_a_missing_reference_dataset(small_birds):
    cfg = tiny('promptcal/promptcal_cub.py', small_birds, 'work')
    cfg.first_stage.model.states.reference.data_root = 'nowhere'
    with pytest.raises(InputError, match='reads ImageNet'):
        train(cfg)


@pytest.mark.parametrize('name', [name for name in BASELINES if name != 'cure'])  # CURE has no CPU recipe
def test_cpu_recipes_train_from_cached_views_and_predict(small_birds, name):
    train(tiny(f'cpu/{name}_cub.py', small_birds, 'work'))
    assert not torch.equal(*(read_state_dict(f'work/epoch_{epoch}.pth')[TRAINED_KEY] for epoch in (1, 2)))
    assert list(Path(os.environ['XDG_CACHE_HOME']).rglob('view3-*.f16'))
    image_paths = sorted(small_birds.rglob('0000.jpg'))
    results = PartInferencer(tiny(f'cpu/{name}_cub.py', 'nowhere', 'test'), 'work/epoch_2.pth')(
        image_paths, batch_size=4
    )
    assert [result['img_path'] for result in results] == list(map(str, image_paths))
    assert all((result['pred_class'] is None) == (result['pred_label'] >= 2) for result in results)
