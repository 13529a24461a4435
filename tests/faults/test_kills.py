"""``kill -9`` at any event, followed by ``--resume``."""

import itertools
import random
from pathlib import Path

import pytest

from tests.faults.jobs import (
    KILLED,
    assert_same_result,
    build_train_command,
    kill_when,
    read_output,
    requires_fork,
    run_command,
)

pytestmark = requires_fork

#: Together, these cover every kind of method state.
CONFIGS = ['apl/cms_cub.py', 'apl/sptnet_cub.py', 'cpu/promptcal_cub.py']
OPTIONS = {'train_cfg.max_epochs': 3, 'default_hooks.view_bank.train_views': 2, 'val_dataloader.batch_size': 32}


def read_lines(path):
    return Path(path).read_text().splitlines()


def sample_event_indices(events, count, seed):
    """Sample round-robin over the kinds of event, since saves are far rarer than steps."""
    kinds = {}
    for event in random.Random(seed).sample(events, len(events)):
        kinds.setdefault(event.split()[0], []).append(events.index(event))
    round_robin = itertools.chain.from_iterable(itertools.zip_longest(*kinds.values()))
    return sorted([index for index in round_robin if index is not None][:count])


@pytest.mark.parametrize('config', CONFIGS)
@pytest.mark.parametrize(('ranks', 'kill_count'), [(1, 20), (2, 10)])
def test_repeatedly_killed_run_equals_an_uninterrupted_one(birds, config, ranks, kill_count):
    single_command, command = (
        build_train_command(config, birds, **OPTIONS, **{'train_dataloader.batch_size': 12 // n}) for n in (1, ranks)
    )
    assert run_command(single_command, 'single', kill_when(lambda event: False)) == [0], read_output('single')
    reference_directory = 'single' if ranks == 1 else 'distributed'
    assert ranks == 1 or run_command(command, reference_directory, ranks=ranks) == [0] * ranks, read_output(
        reference_directory
    )
    events = list(dict.fromkeys(read_lines('single/events.txt')))

    for index in sample_event_indices(events, kill_count, seed=f'{config} {ranks}'):
        # A resumed run may skip the sampled event, and is then killed at the next one.
        assert KILLED in run_command(command, 'interrupted', kill_when(events[index:].__contains__), ranks), (
            read_output('interrupted')
        )
    assert run_command(command, 'interrupted', ranks=ranks) == [0] * ranks, read_output('interrupted')

    observed_kinds, killed_kinds = (
        {event.split()[0] for event in log} for log in (events, read_lines('interrupted/kills.txt'))
    )
    assert {'hook', 'pass', 'write.pth'} | (observed_kinds & {'write.f16'}) <= killed_kinds
    assert_same_result('interrupted', reference_directory)
    assert not list(Path('interrupted').rglob('*.partial'))
