"""Ranks that share no file system."""

import os
from pathlib import Path

import pytest

from tests.faults.jobs import KILLED, build_train_command, kill_on_event, read_output, requires_fork, run_command
from tests.support import close, read_state_dict

pytestmark = requires_fork


@pytest.mark.parametrize(
    ('config', 'options'),
    [('sptnet/sptnet_cub.py', {}), ('simgcd/simgcd_cub.py', {'optim_wrapper.accumulative_counts': 3})],
)
def test_resumed_ranks_with_a_split_batch_equal_one_process(birds, config, options):
    options = options | {'split_global_batch': True, 'auto_scale_lr.base_batch_size': 8}
    command = build_train_command(config, birds, **options, **{'optim_wrapper.optimizer.lr': 0.001})

    def enter_node_directory():
        directory = Path(f'node{os.environ["RANK"]}')
        directory.mkdir(exist_ok=True)
        os.chdir(directory)

    def enter_and_kill_in_second_epoch():
        enter_node_directory()
        kill_on_event('after_train_iter work 6')()

    assert KILLED in run_command(command, 'nodes', enter_and_kill_in_second_epoch, ranks=2), read_output('nodes')
    assert run_command(command, 'nodes', enter_node_directory, ranks=2) == [0, 0], read_output('nodes')
    assert not list(Path('nodes/node1').rglob('*.pth'))
    assert run_command(command, 'single') == [0], read_output('single')
    close(read_state_dict('nodes/node0/work/epoch_2.pth'), read_state_dict('single/work/epoch_2.pth'), 1e-5)
