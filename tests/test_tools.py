"""End-to-end tests of the scripts in tools/, run as subprocesses."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

from mmpartgcd.cli import main
from tests.faults.jobs import read_output, requires_fork, run_command
from tests.support import ROOT, build_tiny_arguments, close, read_state_dict


def run_process(*command, **environment):
    environment = os.environ | {'PYTHON': sys.executable} | environment
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, timeout=300)


def check_output(*command, **environment):
    result = run_process(*command, **environment)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result.stdout


def train_with_script(config, *arguments):
    check_output(
        'bash', ROOT / 'tools/dist_train.sh', ROOT / 'configs' / config, 2, *arguments, CUDA_VISIBLE_DEVICES=''
    )


def train_on_forked_ranks(config, *arguments):
    """Train like :func:`train_with_script`, without three processes that each import torch."""
    assert run_command(['train', config, *arguments], ranks=2) == [0, 0], read_output()


def read_metrics(directory):
    return json.loads(Path(directory, 'metrics.json').read_text())


def read_logged_losses(directory):
    (log,) = Path(directory).glob('*/vis_data/scalars.json')
    return [row['loss'] for row in map(json.loads, log.read_text().splitlines()) if 'loss' in row]


def load_momentum_buffers(path):
    """Return the SGD momentum buffers, which accumulate the gradients of every step."""
    state = torch.load(path)['optimizer']
    optimizers = [state] if 'state' in state else state.values()
    return [entry['momentum_buffer'] for optimizer in optimizers for entry in optimizer['state'].values()]


@pytest.mark.parametrize(
    ('config', 'options', 'train_on_two_ranks'),
    [
        pytest.param('apl/simgcd_cub.py', {}, train_on_forked_ranks, marks=requires_fork),
        ('apl/cms_cub.py', {'default_hooks.view_bank.train_views': 3}, train_with_script),
        pytest.param(
            'apl/sptnet_cub.py', {'optim_wrapper.prompt.optimizer.lr': 1.0}, train_on_forked_ranks, marks=requires_fork
        ),
    ],
)
def test_two_process_training_matches_single_process_training(birds, on_cpu, config, options, train_on_two_ranks):
    options = options | {
        'default_hooks.logger.interval': 1,
        'log_processor.window_size': 1,
        'optim_wrapper.optimizer.lr': 0.001,  # a large learning rate would amplify rounding
        'val_dataloader.dataset.indices': 41,  # the ranks get different image counts
        'test_dataloader.dataset.indices': 41,
    }
    common = ['--data-root', str(birds), *build_tiny_arguments(config, **options)]
    halved = [*common, 'train_dataloader.batch_size=4']
    train_on_two_ranks(config, '--work-dir', 'two', *halved)
    main(['train', config, '--work-dir', 'one', *common])

    assert len(read_logged_losses('one')) == 10
    close(read_logged_losses('two'), read_logged_losses('one'), 1e-4)
    close(load_momentum_buffers('two/epoch_2.pth'), load_momentum_buffers('one/epoch_2.pth'), 1e-3)
    close(read_state_dict('two/epoch_2.pth'), read_state_dict('one/epoch_2.pth'), 1e-4)
    assert read_metrics('two') == read_metrics('one')
    if 'cms' in config:
        arguments = [config, 'one/epoch_2.pth', 2, '--work-dir', 'test', *common]
        check_output('bash', ROOT / 'tools/dist_test.sh', *arguments, **on_cpu)
        assert read_metrics('test') == read_metrics('one')


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
def test_one_nccl_rank_matches_a_non_distributed_run(birds):
    config = 'apl/cms_cub.py'
    common = ['--data-root', str(birds), *build_tiny_arguments(config)]
    check_output('bash', ROOT / 'tools/dist_train.sh', config, 1, '--work-dir', 'nccl', *common)
    main(['train', config, '--work-dir', 'plain', *common])
    close(read_state_dict('nccl/epoch_2.pth'), read_state_dict('plain/epoch_2.pth'), 1e-4)


def test_more_processes_than_gpus_are_rejected(monkeypatch):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 1)
    monkeypatch.setenv('RANK', '1')
    monkeypatch.setenv('LOCAL_WORLD_SIZE', '2')
    with pytest.raises(SystemExit, match='2 processes require one GPU each, but this machine has 1'):
        main(['train', 'apl/simgcd_cub.py', '--launcher', 'pytorch'])


def test_train_and_test_scripts_write_overlays(birds):
    config = 'apl/simgcd_cub.py'
    common = ['--data-root', str(birds), *build_tiny_arguments(config)]
    main(['train', config, '--no-validate', '--seed', '3', '--bank-views', '2', '--bank-dir', 'banks', *common])
    work = Path('work_dirs/apl/simgcd_cub')
    assert torch.load(work / 'epoch_2.pth')['meta']['seed'] == 3
    assert not (work / 'metrics.json').exists()
    assert len(list(Path('banks').rglob('*.f16'))) == 2

    check_output(sys.executable, ROOT / 'tools/test.py', config, work / 'epoch_2.pth', '--show-dir', 'shown', *common)
    assert 'gcd/all' in read_metrics(work / 'test')
    assert len(list(Path('shown').glob('*.jpg'))) == 42


def test_corrupt_image_in_a_worker_prints_no_traceback(birds, tmp_path):
    copy, config = shutil.copytree(birds, tmp_path / 'birds'), 'simgcd/simgcd_cub.py'
    for path in copy.rglob('0003.jpg'):
        path.write_text('not an image')
    options = build_tiny_arguments(config, **{'train_dataloader.num_workers': 1})
    result = run_process(sys.executable, ROOT / 'tools/train.py', config, '--data-root', copy, *options)
    assert result.returncode == 1
    assert 'Traceback' not in result.stderr
    assert 'mmcv' not in result.stderr
    assert re.match(r'error: Cannot decode the image \S+0003\.jpg', result.stderr.splitlines()[-1])


def test_help_does_not_import_torch():
    result = run_process(sys.executable, '-X', 'importtime', '-m', 'mmpartgcd', '--help')
    assert result.returncode == 0
    assert result.stdout.startswith('usage: mmpartgcd')
    assert 'torch' not in result.stderr


def test_components_resolve_in_a_new_process_under_the_mmpretrain_scope():
    script = f"""
from mmpretrain import get_model
backbone = dict(model_name='vit_tiny_patch16_224', pretrained=False)
model = get_model('{ROOT}/configs/apl/simgcd_cub.py', backbone=backbone)
import sys, mmpartgcd.apis
assert set(sys.modules).isdisjoint(['sklearn', 'scipy.stats']), 'slow modules must be imported where they are used'
print(type(model.neck).__name__)
"""
    assert check_output(sys.executable, '-c', script).split()[-1] == 'PartQueryNeck'


def test_large_hub_timeout_does_not_overflow_a_selector():
    script = """
import selectors, socket, huggingface_hub, mmpartgcd.compat
selector, pair = selectors.DefaultSelector(), socket.socketpair()
selector.register(pair[0], selectors.EVENT_WRITE)
print(len(selector.select(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)))
"""
    assert check_output(sys.executable, '-c', script, HF_HUB_ETAG_TIMEOUT='1000000000').split()[-1] == '1'


def test_wheel_contains_splits_and_configs(tmp_path):
    ignored = shutil.ignore_patterns('.*', 'work_dirs', 'data', 'build', '*.egg-info', '__pycache__')
    source = shutil.copytree(ROOT, tmp_path / 'source', ignore=ignored)
    check_output(sys.executable, '-m', 'build', '--wheel', '--no-isolation', '--outdir', 'dist', source)
    zipfile.ZipFile(next(Path('dist').glob('*.whl'))).extractall('site')
    for asset in (ROOT / 'mmpartgcd/discover/report.html', *(ROOT / 'mmpartgcd/discover/review/static').iterdir()):
        assert Path('site', asset.relative_to(ROOT)).is_file()
    Path('mine.py').write_text("_base_ = ['mmpartgcd::apl/simgcd_cub.py']")
    script = """
from mmpartgcd.apis import load_config
from mmpartgcd.datasets.split import read_benchmark_split
print(load_config('apl/cms_cars.py').filename, load_config('mine.py').model.neck.type)
print(len(read_benchmark_split('cub')['known']))
"""
    python_path = os.pathsep.join([str(tmp_path / 'site'), *sys.path])
    path, neck, known = check_output(sys.executable, '-c', script, PYTHONPATH=python_path).split()
    assert (Path(path).is_relative_to(tmp_path / 'site'), neck, known) == (True, 'mmpartgcd.PartQueryNeck', '100')


def test_both_necks_train_on_five_stock_backbones(birds):
    script = shutil.copy(ROOT / 'tests/stock_models.py', '.')
    results = json.loads(check_output(sys.executable, script, birds / 'images').splitlines()[-1])
    queries = ['all_min', 'classification', 'cohesion', 'diversity']
    prototypes = ['classification', 'concentration', 'equivariance', 'orthogonality', 'presence']
    assert results == [[dict(moved=True, finite=True, losses=names)] * 5 for names in ([], queries, [], prototypes)]


@requires_fork
def test_two_process_part_classifier_matches_single_process_training(birds):
    config, options = 'pdiscoformer/pdiscoformer_cub.py', {'optim_wrapper.optimizer.eps': 1e-3}
    common = ['--data-root', str(birds), *build_tiny_arguments(config, **options)]
    halved = [*common, 'train_dataloader.batch_size=4']
    train_on_forked_ranks(config, '--work-dir', 'two', *halved)
    main(['train', config, '--work-dir', 'one', *common])
    close(read_state_dict('two/epoch_2.pth'), read_state_dict('one/epoch_2.pth'), 1e-4)
    assert read_metrics('two') == pytest.approx(read_metrics('one'), abs=0.01)
