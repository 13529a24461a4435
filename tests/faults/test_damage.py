"""I/O errors cause recovery or one error message, never a deadlock, incorrect metrics or checkpoint loss."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.faults.jobs import (
    KILLED,
    assert_same_result,
    build_train_command,
    call_once_on_event,
    kill_on_event,
    limit_file_size,
    read_error_message,
    read_output,
    requires_fork,
    run_command,
    start_command,
    wait_for_exit,
)

pytestmark = requires_fork


def build_command(birds, **options):
    defaults = {'default_hooks.view_bank.train_views': 2, 'train_cfg.max_epochs': 3, 'train_dataloader.batch_size': 12}
    return build_train_command('simgcd/simgcd_cub.py', birds, **defaults | options)


def assert_recovers(birds, directory):
    assert run_command(build_command(birds), directory) == run_command(build_command(birds), 'uninterrupted') == [0], (
        read_output(directory)
    )
    assert_same_result(directory, 'uninterrupted')


def test_run_recovers_from_full_disk_during_cache_and_checkpoint_writes(birds):
    assert run_command(build_command(birds), 'full', limit_file_size(30_000)) == [1]
    assert '.f16: [Errno 27] File too large. Free disk space' in read_error_message('full')
    assert run_command(
        build_command(birds), 'full', call_once_on_event('hook after_train_epoch work 9', limit_file_size(30_000))
    ) == [1]
    assert 'epoch_3.pth: [Errno 27] File too large. Free disk space' in read_error_message('full')
    assert [path.name for path in Path('full/work').glob('*.pth*')] == ['epoch_2.pth']
    assert_recovers(birds, 'full')


@pytest.mark.skipif(not os.path.exists('/dev/full'), reason='needs /dev/full')
@pytest.mark.parametrize('name', ['simgcd_cub.py', 'last_checkpoint'])
def test_run_recovers_from_full_disk_during_mmengine_writes(birds, name):
    Path('full/work').mkdir(parents=True)
    Path('full/work', name).symlink_to('/dev/full')
    assert run_command(build_command(birds), 'full') == [1]
    assert 'No space left on device. Free disk space' in read_error_message('full')
    Path('full/work', name).unlink()
    assert_recovers(birds, 'full')


def test_truncated_checkpoint_is_reported_and_the_previous_one_resumes(birds):
    assert run_command(build_command(birds), 'truncated', kill_on_event('before_train_epoch work 6')) == [KILLED]
    os.truncate('truncated/work/epoch_2.pth', 50_000)
    assert run_command(build_command(birds), 'truncated') == [1]
    assert 'epoch_2.pth is damaged' in read_error_message('truncated')
    Path('truncated/work/epoch_2.pth').unlink()
    assert_recovers(birds, 'truncated')


def test_cache_truncated_during_a_run_is_reported_and_rebuilt(birds):
    def truncate_cache_file():
        os.truncate(next(Path('banks').rglob('view1-00000.f16')), 100)

    assert run_command(
        build_command(birds), 'truncated', call_once_on_event('hook before_train_epoch', truncate_cache_file)
    ) == [1]
    assert 'truncated during the run. Use --resume' in read_error_message('truncated')
    assert_recovers(birds, 'truncated')


def test_image_modified_between_runs_invalidates_the_cache(birds, tmp_path):
    data_copy = shutil.copytree(birds, tmp_path / 'birds')
    assert run_command(build_command(data_copy), 'changed', kill_on_event('before_train_epoch')) == [KILLED]
    Image.new('RGB', (36, 36)).save(max(data_copy.rglob('0003.jpg')))
    assert_recovers(data_copy, 'changed')


def test_image_modified_during_cache_filling_is_not_cached(birds, tmp_path):
    data_copy = shutil.copytree(birds, tmp_path / 'birds')
    modify_image = call_once_on_event(
        'write.f16', lambda: Image.new('RGB', (36, 36)).save(max(data_copy.rglob('0003.jpg')))
    )
    assert run_command(build_command(data_copy), 'changed', modify_image) == [1]
    assert '0003.jpg changed while' in read_error_message('changed')
    assert_recovers(birds, 'changed')


def test_concurrent_runs_complete_the_cache_of_a_killed_run(birds, tmp_path):
    command = build_command(birds, **{'default_hooks.view_bank.root': tmp_path / 'banks'})
    assert run_command(command, 'dead', kill_on_event('write.f16')) == [KILLED]
    assert wait_for_exit(start_command(command, 'first'), start_command(command, 'second')) == [0, 0]
    assert_recovers(birds, 'first')
    assert_same_result('second', 'uninterrupted')
    assert not list(Path('banks').rglob('*.partial'))


@pytest.mark.parametrize(
    ('killed_rank', 'event'), [(0, 'write.pth'), (1, 'after_train_iter work 1'), (1, 'before_val ')]
)
def test_killing_one_rank_stops_the_other(birds, killed_rank, event):
    def prepare_rank():
        if os.environ['RANK'] == str(killed_rank):
            kill_on_event(event)()

    codes = run_command(build_command(birds), 'ranks', prepare_rank, ranks=2)
    assert (codes[killed_rank], codes[1 - killed_rank]) == (KILLED, 1)
    assert not Path('ranks/work/metrics.json').exists()
