"""Overwrite protection, locking and resume validation of work directories."""

import errno
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from filelock import FileLock, Timeout
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import Config
from PIL import Image

from mmpartgcd.apis import evaluate, load_config, train
from mmpartgcd.apis.result_file import read_result
from mmpartgcd.apis.run_identity import UNSET, iter_differences
from mmpartgcd.apis.work_directory import contains_run, lock_work_directory, replace_runs, select_saved_config_path
from mmpartgcd.utils.errors import InputError
from tests.support import close, read_state_dict, tiny

CONFIG = 'simgcd/simgcd_cub.py'


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


def test_finished_run_is_replaced_only_with_overwrite(birds):
    metrics = train(tiny(CONFIG, birds, 'work'))
    files = read_files('work')
    shorter = tiny(CONFIG, birds, 'work', **{'train_cfg.max_epochs': 1})
    with pytest.raises(InputError, match='already contains a run'):
        train(shorter)
    with pytest.raises(InputError, match='already contains a run'):
        train(shorter, resume=shutil.copy('work/epoch_1.pth', 'other.pth'))
    with pytest.raises(InputError, match='load_from is in the work directory'):
        train(tiny(CONFIG, birds, 'work', load_from='work/epoch_2.pth'), overwrite=True)
    for options, resume, message in [
        ({'model.backbone.tail_block': 2}, False, 'tail_block'),
        ({'model.backbone.pretrained': 'missing.pth'}, False, 'missing.pth'),
        ({'load_from': 'missing.pth'}, False, 'no checkpoint at'),
        ({'default_hooks.view_bank.train_views': 1}, False, 'views'),
        ({'load_from': 'other.pth', 'train_dataloader.dataset.labelled_fraction': 0.25}, False, 'another split'),
        ({}, 'missing.pth', 'no checkpoint at'),
        ({'randomness.seed': 1}, 'other.pth', 'the seed was 0'),
    ]:
        with pytest.raises(InputError, match=message):
            train(tiny(CONFIG, birds, 'work', **options), resume, overwrite=True)
    evaluate(shorter, 'work/epoch_1.pth')
    assert train(tiny(CONFIG, birds, 'work'), resume=True) == metrics
    assert read_files('work') == files

    train(shorter, overwrite=True)
    assert [path.name for path in Path('work').rglob('*.pth')] == ['epoch_1.pth']
    Path('work/epoch_1.pth').unlink()
    with pytest.raises(InputError, match='a finished run but no checkpoint'):
        train(shorter, resume=True)


def test_resume_reports_differing_settings_and_modifies_no_file(birds):
    metrics = train(tiny(CONFIG, birds, 'work'))
    files, data_copy = read_files('work'), shutil.copytree(birds, 'copy')
    for options, message in [
        ({'randomness.seed': 1}, 'the seed was 0, is 1'),
        ({'optim_wrapper.optimizer.lr': 0.5}, r'optim_wrapper\.optimizer\.lr was 0\.1, is 0\.5'),
        ({'model.losses.distill': None}, r'model\.losses\.distill was .*, is None'),
        ({'default_hooks.view_bank.train_views': 2}, 'train_views was 0, is 2'),
    ]:
        with pytest.raises(InputError, match=message):
            train(tiny(CONFIG, birds, 'work', **options), resume=True)
    assert read_files('work') == files

    harmless = {'train_dataloader.pin_memory': False, 'default_hooks.logger.interval': 3, 'train_cfg.val_interval': 2}
    assert train(load_config('work/simgcd_cub.py', data_copy, options=harmless), resume=True) == metrics
    Image.new('RGB', (36, 36)).save(max(Path(data_copy).rglob('0003.jpg')))
    with pytest.raises(InputError, match='the data digest was'):
        train(tiny(CONFIG, data_copy, 'work'), resume=True)


def test_resume_with_other_workers_cache_and_paths_equals_the_uninterrupted_run(birds):
    config, random_seed = 'cpu/simgcd_cub.py', {'randomness.seed': None, 'default_hooks.view_bank.train_views': 2}
    metrics = train(tiny(config, birds, 'uninterrupted', **random_seed))
    Path('moved').mkdir()
    shutil.copy('uninterrupted/epoch_1.pth', 'moved')
    changes = {
        'val_dataloader.num_workers': 1,
        'val_dataloader.batch_size': 16,
        'default_hooks.logger.interval': 3,
        'default_hooks.view_bank.root': 'other_cache',
        'train_cfg.cuda_graph': False,
    }
    cfg = tiny(config, shutil.copytree(birds, 'copy'), 'moved', **random_seed, **changes)
    assert train(cfg, resume=True) == metrics
    close(read_state_dict('moved/epoch_2.pth'), read_state_dict('uninterrupted/epoch_2.pth'), 0)


def test_explicit_sampler_seed_changes_the_batches(birds):
    for seed in (0, 1):
        train(tiny(CONFIG, birds, str(seed), **{'train_dataloader.sampler.seed': seed, 'train_cfg.max_epochs': 1}))
    assert not torch.equal(*(read_state_dict(f'{seed}/epoch_1.pth')['head.prototypes.weight'] for seed in (0, 1)))


def test_result_never_reports_the_metrics_of_an_earlier_epoch(birds):
    options = {'train_cfg.max_epochs': 3, 'train_cfg.val_interval': 1}
    metrics = train(tiny(CONFIG, birds, 'work', **options))
    unvalidated = tiny(CONFIG, birds, 'resumed', **options, **{'train_cfg.val_begin': 10**9})
    assert train(unvalidated, resume='work/epoch_2.pth') == {}
    assert train(tiny(CONFIG, birds, 'resumed', **options), resume=True) == metrics


def test_concurrent_run_in_the_same_directory_is_rejected(birds, monkeypatch):
    monkeypatch.setattr('mmpartgcd.apis.work_directory._LOCK_TIMEOUT_SECONDS', 0)
    with FileLock('work/.lock'), pytest.raises(InputError, match='Another run is training in work'):
        train(tiny(CONFIG, birds, 'work'))


@pytest.mark.filterwarnings('ignore:flock not supported')
def test_stale_lock_from_another_node_does_not_block_the_work_directory(monkeypatch):
    monkeypatch.setattr('mmpartgcd.apis.work_directory._LOCK_TIMEOUT_SECONDS', 0)
    monkeypatch.setattr('fcntl.flock', Mock(side_effect=OSError(errno.ENOSYS, 'no locks')))
    Path('work').mkdir()
    Path('work/.lock').write_text('4242\nanother-node\n')
    with pytest.raises(Timeout), FileLock('work/.lock', timeout=0):
        pass
    with lock_work_directory('work'):
        pass


def test_resume_finds_checkpoints_in_the_hooks_output_directory(birds):
    cfg = tiny(CONFIG, birds, 'work', **{'default_hooks.checkpoint.out_dir': 'storage', 'train_cfg.max_epochs': 1})
    train(cfg)
    files = read_files('storage/work')
    train(cfg, resume=True)
    assert read_files('storage/work') == files


@pytest.mark.parametrize('option', ['save_optimizer', 'save_param_scheduler'])
def test_checkpoint_without_optimizer_state_is_not_resumed(birds, option):
    options = {f'default_hooks.checkpoint.{option}': False, 'train_cfg.val_begin': 3}
    train(tiny(CONFIG, birds, 'work', **options))
    with pytest.raises(InputError, match='state, so it cannot be resumed'):
        train(tiny(CONFIG, birds, 'resumed', **options), resume='work/epoch_1.pth')


def test_first_stage_that_would_not_be_saved_is_rejected_before_it_trains(birds):
    with pytest.raises(InputError, match='save_last=False'):
        train(tiny('sptnet/sptnet_cub.py', birds, 'work', **{'default_hooks.checkpoint.save_last': False}))
    assert not Path('work/first_stage').exists()


def test_overwrite_replaces_both_stages(birds):
    config = 'sptnet/sptnet_cub.py'
    train(tiny(config, birds, 'work'))
    files = read_files('work/first_stage')
    with pytest.raises(InputError, match='tail_block'):
        train(tiny(config, birds, 'work', **{'first_stage.model.backbone.tail_block': 2}), overwrite=True)
    assert read_files('work/first_stage') == files

    train(tiny(config, birds, 'work', **{'randomness.seed': 1}), overwrite=True)
    for path in ('work/first_stage/epoch_1.pth', 'work/epoch_2.pth'):
        assert torch.load(path)['meta']['seed'] == 1
    train(load_config('work/first_stage/sptnet_cub.py'), resume=True)
    assert read_result('work/first_stage/result.json')['config'] is None


def test_run_is_restored_after_its_replacement_was_killed(birds):
    metrics = train(tiny(CONFIG, birds, 'work'))
    files = read_files('work')
    with replace_runs(tiny(CONFIG, birds, 'work'), ['']):
        shutil.copytree('work', 'killed')
    assert not contains_run('killed')
    assert train(tiny(CONFIG, birds, 'killed'), resume=True) == metrics
    assert {path.name: path.read_bytes() for path in Path('killed').rglob('*.pth')} == {
        name: data for name, data in files.items() if name.endswith('.pth')
    }


def write_run(directory, text):
    Path(directory).mkdir(parents=True, exist_ok=True)
    for name in ('epoch_1.pth', 'result.json'):
        Path(directory, name).write_text(text)


def test_interrupted_backup_is_restored(monkeypatch):
    write_run('work', 'old')
    files, replace = read_files('work'), Path.replace

    def replace_unless_result(path, destination):
        if path == Path('work/result.json'):
            raise KeyboardInterrupt
        return replace(path, destination)

    monkeypatch.setattr(Path, 'replace', replace_unless_result)
    with pytest.raises(KeyboardInterrupt), replace_runs(Config(dict(work_dir='work')), ['']):
        pass
    assert read_files('work') == files


def test_new_first_stage_replaces_a_run_of_one_stage():
    write_run('work', 'old')
    with replace_runs(Config(dict(work_dir='work')), ['']):
        write_run('work/first_stage', 'new')
    assert {path.read_text() for path in Path('work').rglob('*.*')} == {'new'}


def test_refused_run_keeps_the_backup_of_a_killed_run(birds):
    write_run('work', 'new')
    write_run('work/overwritten_run', 'old')
    with pytest.raises(InputError, match='already contains a run'):
        train(tiny(CONFIG, birds, 'work'))
    with pytest.raises(InputError, match='is in overwritten_run'):
        train(tiny(CONFIG, birds, 'work'), 'work/overwritten_run/epoch_1.pth', overwrite=True)
    assert Path('work/overwritten_run/epoch_1.pth').read_text() == 'old'


def test_overwrite_loads_initial_weights_with_an_ema_hook(birds):
    options = {'custom_hooks': [dict(type='EMAHook')], 'train_cfg.max_epochs': 1}
    train(tiny(CONFIG, birds, 'work', **options))
    cfg = tiny(CONFIG, birds, 'work', load_from=shutil.copy('work/epoch_1.pth', 'initial.pth'), **options)
    assert 'gcd/all' in train(cfg, overwrite=True)


def test_resume_restores_accumulated_gradients(birds):
    options = {'optim_wrapper.accumulative_counts': 3}  # an epoch has 5 iterations
    train(tiny(CONFIG, birds, 'uninterrupted', **options))
    train(tiny(CONFIG, birds, 'resumed', **options), resume='uninterrupted/epoch_1.pth')
    close(read_state_dict('resumed/epoch_2.pth'), read_state_dict('uninterrupted/epoch_2.pth'), 0)


def test_default_checkpoint_interval_is_at_least_60_seconds(birds, monkeypatch):
    monkeypatch.setattr('mmpartgcd.engine.hooks.checkpoint._DEFAULT_INTERVAL_EPOCHS', 1)
    train(tiny(CONFIG, birds, 'work', **{'default_hooks.checkpoint.interval': None}))
    (path,) = Path('work').glob('*.pth')
    assert torch.load(path)['meta']['epoch'] == 2


SETTINGS = st.recursive(
    st.integers(0, 2), lambda values: st.dictionaries(st.sampled_from('ab'), values, min_size=1), max_leaves=6
)


@given(SETTINGS, SETTINGS)
def test_differences_are_empty_only_for_equal_settings(old, new):
    differences = list(iter_differences(dict(root=old), dict(root=new)))
    assert (not differences) == (old == new)
    for key, _, value in differences:
        section = Config(dict(root=new))
        for name in key.split('.'):
            section = section.get(name, UNSET)
        assert section == value


@pytest.mark.parametrize(
    ('suffix', 'expected_name'),
    [
        ('', 'run.py'),
        ('# a longer schedule\n', 'run_saved.py'),
        ('zoom = 2  # as in the paper\n', 'run_saved.py'),
        ('load_from = None\n', 'run_saved.py'),
    ],
)
def test_saved_config_is_replaced_only_without_manual_additions(suffix, expected_name):
    Config(dict(work_dir='run #1', Z=1, _helper=2, model=dict(type='Model'))).dump('run.py')
    Path('run.py').write_text(Path('run.py').read_text() + '\n' + suffix)
    assert select_saved_config_path('.', 'run.py') == Path(expected_name)
