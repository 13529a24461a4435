"""The Slurm scripts, with mocks of ``srun`` and ``scontrol``."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from mmpartgcd.cli import main
from tests.faults.jobs import read_output, requires_fork, start_command, wait_for_exit
from tests.support import ROOT, build_tiny_arguments

CONFIG = 'simgcd/simgcd_cub.py'


@pytest.fixture(autouse=True)
def _mock_slurm_commands(tmp_path, monkeypatch):
    for name, body in {'srun': 'printf "%s\\n" "$@"', 'scontrol': 'echo 127.0.0.1'}.items():
        (tmp_path / name).write_text(f'#!/bin/sh\n{body}\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv('PATH', str(tmp_path), prepend=os.pathsep)


def submit_job(tool, *arguments):
    """Run the command that the script passes to ``srun`` as two tasks, and return the options of ``srun``."""
    script = ['bash', ROOT / f'tools/slurm_{tool}.sh', 'long', 'my job', *arguments]
    environment = os.environ | dict(GPUS='2', SRUN_ARGS='--time=5 --qos=low', PYTHON='python')
    srun_arguments = subprocess.check_output(script, env=environment, text=True).splitlines()
    python_index = srun_arguments.index('python')
    assert srun_arguments[python_index + 1 : python_index + 3] == ['-u', str(ROOT / f'tools/{tool}.py')]
    with socket.create_server(('127.0.0.1', 0)) as server:
        job = dict(SLURM_NTASKS=2, SLURM_NODELIST='node1', MASTER_PORT=server.getsockname()[1])
    tasks = [
        start_command([tool, *srun_arguments[python_index + 3 :]], SLURM_PROCID=n, SLURM_LOCALID=n, **job)
        for n in range(2)
    ]
    assert wait_for_exit(*tasks) == [0, 0], read_output()
    return set(srun_arguments[:python_index])


@requires_fork
def test_slurm_scripts_train_and_test_with_two_tasks(birds):
    common = ['--data-root', birds, *build_tiny_arguments(CONFIG, **{'train_cfg.max_epochs': 1})]
    options = submit_job('train', CONFIG, 'my work', *common)
    assert {'--partition=long', '--job-name=my job', '--ntasks=2', '--gres=gpu:2', '--qos=low'} <= options
    assert submit_job('test', CONFIG, 'my work/epoch_1.pth', '--work-dir', 'test', *common) == options
    trained, tested = (json.loads(Path(directory, 'metrics.json').read_text()) for directory in ('my work', 'test'))
    assert trained == tested


def test_slurm_launcher_outside_slurm_is_rejected(monkeypatch):
    monkeypatch.delenv('SLURM_PROCID', raising=False)
    with pytest.raises(SystemExit, match=r'requires srun\. Use tools/slurm_train\.sh'):
        main(['train', CONFIG, '--launcher', 'slurm'])
