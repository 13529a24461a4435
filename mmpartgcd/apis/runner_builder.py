"""Adapting a config to the data and to this machine, and building its Runner."""

import copy
import os
import uuid
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.dist import get_world_size
from mmengine.registry import DefaultScope

from .. import compat
from ..engine.runner import SafeRunner, read_checkpoint
from ..utils.errors import InputError
from ..utils.main_process import call_on_main_process
from ..utils.migrations import migrate_config_in_place, migrate_default_pooling
from .config import resolve_num_classes
from .dataloader_config import iter_dataloader_configs, resolve_dataloaders
from .shared_model import is_shared_model
from .work_directory import select_saved_config_path

#: Added to every config, including those that do not inherit ``default_runtime.py``.
_REQUIRED_HOOKS = dict(
    metrics_file='mmpartgcd.MetricsFileHook',
    setup_validation='mmpartgcd.SetupValidationHook',
    split_check='mmpartgcd.SplitCheckHook',
    autotuning='mmpartgcd.CudnnAutotuningHook',
)


def resolve_config(cfg: Config) -> Config:
    """Initialize the device and process group, and return a copy of ``cfg`` with its data-dependent values set."""
    compat.select_device()
    compat.init_distributed(cfg)
    cfg = copy.deepcopy(cfg)
    migrate_config_in_place(cfg)
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
        resolve_dataloaders(cfg)
        resolve_num_classes(cfg)
    return cfg


def has_optimizer_steps(cfg: Config) -> bool:
    """Return whether ``cfg`` trains by gradient descent, rather than only fitting its modules to frozen features."""
    return bool(cfg.get('train_cfg')) and cfg.train_cfg.get('type') != 'mmpartgcd.FitOnlyTrainLoop'


def get_global_batch_size(cfg: Config) -> int:
    """Return the number of training images per iteration of ``cfg``, summed over all processes.

    With ``split_global_batch``, a ``batch_size`` equal to the recipe's ``auto_scale_lr.base_batch_size`` is global.
    Any other ``batch_size`` is per process, as in MMEngine.
    """
    batch_size = cfg.train_dataloader.get('batch_size', 1)
    is_global = cfg.get('split_global_batch') and batch_size == (cfg.get('auto_scale_lr') or {}).get('base_batch_size')
    return batch_size if is_global or not has_optimizer_steps(cfg) else batch_size * get_world_size()


def _split_global_batch(cfg: Config) -> None:
    global_batch_size, process_count = get_global_batch_size(cfg), get_world_size()
    if global_batch_size % process_count:
        divisors = [count for count in range(1, global_batch_size + 1) if global_batch_size % count == 0]
        raise InputError(
            f'The global batch size {global_batch_size} is not divisible by {process_count} processes. Use a process '
            f'count in {divisors}, or set train_dataloader.batch_size to the size per process.'
        )
    cfg.train_dataloader.batch_size = global_batch_size // process_count


def _adjust_dataloader_config(loader: dict) -> None:
    """Limit ``loader['num_workers']`` to the CPU count, and disable inapplicable options.

    torch rejects ``persistent_workers`` without workers, and warns about ``pin_memory`` without a GPU.
    """
    worker_count = min(loader.get('num_workers', 0), os.process_cpu_count() or 1)
    loader['num_workers'] = worker_count
    loader['persistent_workers'] = worker_count > 0 and loader.get('persistent_workers', False)
    loader['pin_memory'] = torch.cuda.is_available() and loader.get('pin_memory', True)


def _adapt_to_machine(cfg: Config) -> None:
    # Runners of one config that start in the same second would otherwise share their logger and message hub.
    cfg.setdefault('experiment_name', f'{Path(cfg.filename or "run").stem}_{uuid.uuid4().hex[:6]}')
    for loader in iter_dataloader_configs(cfg):
        _adjust_dataloader_config(loader)
    if cfg.get('launcher', 'none') != 'none' and not torch.cuda.is_available():
        cfg.model_wrapper_cfg = dict(
            type='MMDistributedDataParallel',
            device_ids=None,
            broadcast_buffers=False,
            find_unused_parameters=cfg.get('find_unused_parameters', False),
        )
    if cfg.get('env_cfg') and not has_optimizer_steps(cfg):
        cfg.env_cfg.cudnn_benchmark = False  # a single pass over images of any shape cannot amortize autotuning
    if cfg.model.type == 'mmpartgcd.CategoryDiscoverer' and (cfg.get('train_cfg') or {}).get('by_epoch'):
        del cfg.train_cfg['by_epoch']  # MMEngine rejects it beside a type
        cfg.train_cfg.type = 'mmpartgcd.CachedViewTrainLoop'


def build_runner(
    cfg: Config, checkpoint: str | Path | None = None, resume: bool = False, is_training: bool = False
) -> SafeRunner:
    """Build the Runner of ``cfg``, and save the config in its work directory.

    Args:
        cfg: The config of the model, data and training. It is not modified.
        checkpoint: The checkpoint to load. If it is given, no pretrained weights are downloaded.
        resume: Whether to restore the optimizer state, epoch and iteration from ``checkpoint`` too.
        is_training: Whether to divide the global batch size among the processes.
    """
    portable_cfg = resolve_config(cfg)
    cfg = copy.deepcopy(portable_cfg)
    cfg.setdefault('default_hooks', {})
    for name, hook_type in _REQUIRED_HOOKS.items():
        cfg.default_hooks.setdefault(name, dict(type=hook_type))
    if is_training and has_optimizer_steps(cfg):
        _split_global_batch(cfg)
    _adapt_to_machine(cfg)
    if checkpoint is not None:
        cfg.load_from, cfg.resume = str(checkpoint), resume
        if 'pretrained' in cfg.model.get('backbone', {}):
            cfg.model.backbone.pretrained = False
    if cfg.get('load_from') and not is_shared_model(cfg.load_from):
        migrate_default_pooling(cfg.model, lambda: call_on_main_process(read_checkpoint, str(cfg.load_from)))
    runner = SafeRunner.from_cfg(cfg)
    runner.cfg.model = portable_cfg.model  # a method state may still need the pretrained weights
    portable_cfg.pop('launcher', None)
    if runner.rank == 0:
        portable_cfg.dump(
            select_saved_config_path(runner.work_dir, Path(cfg.filename or f'{runner.timestamp}.py').name)
        )
    return runner
