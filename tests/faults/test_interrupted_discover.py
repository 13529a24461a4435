"""The same command continues an interrupted ``discover``, and a project is never left without its table."""

from pathlib import Path

import pytest

from tests.discover.projects import DEFAULT_OPTIONS
from tests.faults.jobs import (
    KILLED,
    kill_on_event,
    kill_when,
    limit_file_size,
    read_error_message,
    read_output,
    requires_fork,
    run_command,
)

pytestmark = requires_fork


@pytest.fixture
def command(birds):
    options = [f'{key}={value}' for key, value in DEFAULT_OPTIONS.items()]
    return ['discover', '--unlabelled', birds / 'images', '--out', 'out', '--num-classes', 4, '--cfg-options', *options]


def test_discover_resumes_after_sigkill(command):
    for event in ('write.jpg', 'write.pth', 'pass', 'out/model.pth', 'report.html', 'assignments.csv'):
        assert run_command(command, 'killed', kill_on_event(event)) == [KILLED], read_output('killed')
    Path('killed/events.txt').unlink()
    assert run_command(command, 'killed', kill_when(lambda event: False)) == run_command(command, 'whole') == [0], (
        read_output('killed')
    )

    assert not {'write.jpg', 'pass'} & set(Path('killed/events.txt').read_text().split())
    for name in ('assignments.csv', 'embeddings.npy'):
        assert Path('killed/out', name).read_bytes() == Path('whole/out', name).read_bytes()
    assert not list(Path('killed').rglob('*.partial'))


def test_table_is_preserved_after_full_disk_and_sigkill(command):
    assert run_command(command, 'full', limit_file_size(30_000)) == [1]
    assert 'Free disk space' in read_error_message('full')
    assert run_command(command, 'full') == [0]
    table, recut = Path('full/out/assignments.csv').read_bytes(), ['recut', 'out', '--num-classes', 3]
    assert run_command(recut, 'full', limit_file_size(30_000)) == [1]
    assert 'Free disk space' in read_error_message('full')
    assert run_command(recut, 'full', kill_on_event('assignments.csv')) == [KILLED]
    assert Path('full/out/assignments.csv').read_bytes() == table
    assert run_command(recut, 'full') == [0]
    assert Path('full/out/assignments.1.csv').read_bytes() == table
