"""Commands in forked processes, which can be killed at a chosen event. Forking avoids importing torch again."""

import functools
import gc
import multiprocessing
import os
import re
import resource
import signal
import sys
import threading
import uuid
from pathlib import Path

import matplotlib.backends.backend_agg
import matplotlib.figure  # noqa: F401  (every Runner imports these two)
import pytest
import torch
from mmengine.runner import Runner
from tqdm import tqdm

from mmpartgcd.cli import main
from mmpartgcd.models.backbones import SplitViT
from tests.support import build_tiny_arguments, close, read_state_dict

requires_fork = pytest.mark.skipif(torch.cuda.is_available(), reason='CUDA does not survive a fork')
KILLED = -signal.SIGKILL
_TIMEOUT_SECONDS = 120


def install_event_listener(on_event):
    """Call ``on_event(event, file)`` at every hook call, backbone pass and file change; ``file`` is being written."""
    call_hook, forward, stage = Runner.call_hook, SplitViT.forward, 'start'

    def call_hook_with_event(runner, name, **kwargs):
        nonlocal stage
        stage = f'{name} {os.path.relpath(runner.work_dir)} {runner.iter}'
        on_event(f'hook {stage}', None)
        call_hook(runner, name, **kwargs)

    def forward_with_event(backbone, inputs):
        on_event(f'pass {stage}', None)
        return forward(backbone, inputs)

    def audit_file_operation(event, args):
        if event == 'os.rename':
            on_event(f'write{Path(args[1]).suffix} {os.path.relpath(args[1])}', args[0])
        elif event == 'os.remove' and str(args[0]).endswith('.pth'):
            on_event(f'remove {os.path.relpath(args[0])}', None)
        elif event == 'open' and str(args[0]).endswith('last_checkpoint') and args[1] == 'w':
            on_event(f'saved {stage}', None)
            on_event(f'point {stage}', args[0])

    Runner.call_hook, SplitViT.forward = call_hook_with_event, forward_with_event
    sys.addaudithook(audit_file_operation)


def kill_when(should_kill):
    """Log events to ``events.txt``. At the first that ``should_kill``, truncate its file and send SIGKILL."""

    def on_event(event, file):
        with open('events.txt', 'a') as log:
            print(event, file=log)
        if should_kill(event):
            if file:
                os.close(os.open(file, os.O_CREAT | os.O_TRUNC))
            with open('kills.txt', 'a') as log:
                print(event, file=log)
            os.kill(os.getpid(), signal.SIGKILL)

    return functools.partial(install_event_listener, on_event)


def kill_on_event(pattern):
    return kill_when(re.compile(pattern).search)


def call_once_on_event(prefix, callback):
    pending = [callback]
    return lambda: install_event_listener(lambda event, _: event.startswith(prefix) and pending and pending.pop()())


def limit_file_size(size):
    """Return a callback that limits the size of written files to ``size`` bytes."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def _run_child(arguments, directory, prepare, environment):
    gc.freeze()
    os.chdir(directory)
    os.environ.update(environment)
    sys.stdout = sys.stderr = open('output.txt', 'a', buffering=1)  # noqa: SIM115
    tqdm.set_lock(threading.RLock())  # the inherited one is shared, and a kill could leave it locked
    if prepare:
        prepare()
    main(arguments)


def start_command(arguments, directory='.', prepare=None, **environment):
    Path(directory).mkdir(exist_ok=True)
    job = (list(map(str, arguments)), directory, prepare, {name: str(value) for name, value in environment.items()})
    process = multiprocessing.get_context('fork').Process(target=_run_child, args=job)
    process.start()
    return process


def wait_for_exit(*processes):
    """Return the exit codes, or fail if a process hangs."""
    try:
        for process in processes:
            process.join(_TIMEOUT_SECONDS)
            assert process.exitcode is not None, 'the process timed out'
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def run_command(arguments, directory='.', prepare=None, ranks=1):
    """Run a command in forked processes. Unlike torchrun, do not terminate the other ranks when one exits."""
    if ranks == 1:
        return wait_for_exit(start_command(arguments, directory, prepare))
    init_method = Path(uuid.uuid4().hex).absolute().as_uri()

    def init_process_group():
        torch.distributed.init_process_group('gloo', init_method, rank=int(os.environ['RANK']), world_size=ranks)
        if prepare:
            prepare()

    arguments = [*arguments, '--launcher', 'pytorch']
    return wait_for_exit(
        *(start_command(arguments, directory, init_process_group, RANK=rank, LOCAL_RANK=rank) for rank in range(ranks))
    )


def read_output(directory='.'):
    return Path(directory, 'output.txt').read_text()


def read_error_message(directory):
    assert 'Traceback' not in read_output(directory), read_output(directory)
    return read_output(directory).splitlines()[-1]


def build_train_command(config, data_root, **options):
    directories = ['--data-root', data_root, '--work-dir', 'work', '--cache-dir', 'banks']
    return ['train', config, '--resume', *directories, *build_tiny_arguments(config, **options)]


def assert_same_result(directory, other):
    first, second = (Path(parent, 'work') for parent in (directory, other))
    (name,) = {Path((work / 'last_checkpoint').read_text()).name for work in (first, second)}
    close(read_state_dict(first / name), read_state_dict(second / name), 0)
    assert (first / 'metrics.json').read_text() == (second / 'metrics.json').read_text()
