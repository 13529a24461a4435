"""Patches to MMEngine's device selection and process group initialization."""

import atexit
import gc
import os

import mmengine.device.utils
import mmengine.dist.utils
import torch
from mmengine.config import Config
from mmengine.dist import init_dist

from ..utils.errors import InputError

#: For each launcher: the environment variable that it sets, its program, and the prefix of its scripts in tools/.
_LAUNCHERS = {'pytorch': ('RANK', 'torchrun', 'dist'), 'slurm': ('SLURM_PROCID', 'srun', 'slurm')}


def select_device() -> str:
    """Return the device type, replacing Apple's MPS by the CPU: MPS lacks the float64 that clustering requires."""
    if mmengine.device.utils.DEVICE == 'mps':
        mmengine.device.utils.DEVICE = 'cpu'
    return mmengine.device.get_device()


def init_distributed(cfg: Config) -> None:
    """Initialize the process group of ``cfg.launcher``, if it is not initialized yet.

    MMEngine selects the GPU of the local rank even where there is none, so it cannot start a job on CPUs.
    """
    launcher = cfg.get('launcher', 'none')
    if launcher == 'none' or torch.distributed.is_initialized():
        return
    if launcher in _LAUNCHERS and _LAUNCHERS[launcher][0] not in os.environ:
        _, program, prefix = _LAUNCHERS[launcher]
        raise InputError(
            f'launcher={launcher} requires {program}. Use tools/{prefix}_train.sh or tools/{prefix}_test.sh.'
        )
    if launcher in _LAUNCHERS and not torch.cuda.is_available():
        _init_gloo(launcher)
        return
    process_count = int(os.environ.get('LOCAL_WORLD_SIZE', 0))
    if process_count > torch.cuda.device_count():
        raise InputError(
            f'{process_count} processes require one GPU each, but this machine has {torch.cuda.device_count()}. '
            f'Expected LOCAL_WORLD_SIZE <= {torch.cuda.device_count()}. Start fewer processes, or set '
            'CUDA_VISIBLE_DEVICES= to run on the CPU.'
        )
    init_dist(launcher, **cfg.get('env_cfg', {}).get('dist_cfg', {}))


def _init_gloo(launcher: str) -> None:
    original_set_device = torch.cuda.set_device
    torch.cuda.set_device = lambda device: None
    try:
        getattr(mmengine.dist.utils, f'_init_dist_{launcher}')('gloo')
    finally:
        torch.cuda.set_device = original_set_device
    atexit.register(_destroy_process_group)


def _destroy_process_group() -> None:
    """Destroy the process group at exit: a gloo thread that frees a tensor during shutdown aborts the process.

    The threads end only with the last reference to their group, and a finished Runner holds one in a reference cycle.
    """
    gc.collect()
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
