"""Timings of the shipped configs on the Runner, with random weights. Each function returns seconds."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmpartgcd import clustering
from mmpartgcd.apis import load_config
from mmpartgcd.apis.dataloader_config import iter_dataloader_configs
from mmpartgcd.apis.runner_builder import build_runner
from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.precision import resolve_precision
from mmpartgcd.utils.allocator import configure_allocator

from .job import (
    Job,
    average_after_warmup,
    measure_command,
    measure_last_epoch,
    measure_seconds,
    read_synchronized_clock,
)

configure_allocator()


class TimestampHook(Hook):
    """Record the time at the start, and at the end of each step or of each evaluation.

    The evaluation images are cached before the start, as they are for every evaluation but a run's first.
    """

    priority = 'LOWEST'

    def __init__(self, by_step: bool) -> None:
        self.by_step = by_step
        self.timestamps: list[float] = []

    def before_train(self, runner: Runner) -> None:
        if not self.by_step:
            runner.call_hook('before_extract_features', loader=runner.val_dataloader)
        self.timestamps.append(read_synchronized_clock())

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if self.by_step:
            self.timestamps.append(read_synchronized_clock())

    def after_val(self, runner: Runner) -> None:
        self.timestamps.append(read_synchronized_clock())


def _build_runner(job: Job, config: str, data_root: Path, batch_size: int, **overrides: Any) -> Runner:
    options = {
        'model.backbone.pretrained': False,
        'model.precision': job.precision,
        'train_cfg.max_epochs': 1,
        'train_cfg.val_interval': 1,
        'train_dataloader.batch_size': batch_size,
        'default_hooks.view_bank.root': str(job.scratch_directory / 'cache'),
        'default_hooks.checkpoint': None,
        'default_hooks.warm_start.neck': False,
        'optim_wrapper.optimizer.lr': 1e-5,
        'log_level': 'ERROR',
    }
    cfg = load_config(
        config, data_root, job.scratch_directory / 'work', options={**options, **overrides, **job.options}
    )
    for loader in iter_dataloader_configs(cfg) if job.device.type == 'cpu' else ():
        loader['num_workers'] = 0
    return build_runner(cfg)


def _measure_training(runner: Runner, by_step: bool = False) -> list[float]:
    """Return the seconds of each epoch with its evaluation, or of each step with its data loading."""
    runner.register_hook(hook := TimestampHook(by_step))
    runner.train_loop.val_begin = runner.max_epochs + 1 if by_step else 1
    runner.train()
    return [end - start for start, end in itertools.pairwise(hook.timestamps)]


def _measure_epoch(job: Job, config: str) -> float:
    data_root, overrides = job.create_subset(job.image_count), {'train_cfg.max_epochs': job.epoch_count}
    return _measure_training(_build_runner(job, config, data_root, job.batch_size, **overrides))[-1]


def measure_simgcd_epoch(job: Job) -> float:
    return _measure_epoch(job, 'simgcd/simgcd_cub.py')


def measure_cms_epoch(job: Job) -> float:
    return _measure_epoch(job, 'cms/cms_cub.py')


def measure_step(job: Job, config: str, is_cached: bool) -> float:
    overrides = {
        'default_hooks.view_bank.train_views': 2 * is_cached,
        'train_dataloader.sampler.num_draws': job.batch_size * max(job.step_count, 21 * is_cached),
    }
    runner = _build_runner(job, config, job.create_subset(job.batch_size), job.batch_size, **overrides)
    return average_after_warmup(_measure_training(runner, by_step=True))


def measure_simgcd_step(job: Job) -> float:
    return measure_step(job, 'simgcd/simgcd_cub.py', is_cached=False)


def measure_cached_command(job: Job, config: str, view_count: int) -> float:
    """Time ``mmpartgcd train`` with pretrained weights and an empty cache, on the shipped 200-epoch schedule."""
    directory = job.scratch_directory / config.replace('/', '_')
    options = ['--work-dir', directory, '--cache-dir', directory / 'cache', '--num-cached-views', view_count]
    options += ['--cfg-options', f'train_dataloader.batch_size={job.batch_size}']
    options += [f'{key}={value}' for key, value in job.options.items()]
    return measure_command('train', config, '--data-root', job.create_subset(job.image_count), *options)


@torch.no_grad()
def measure_trunk_throughput(job: Job) -> dict[str, float]:
    """Return the TFLOP/s of one large matrix product and of ViT-B's trunk, in the device's default precision."""

    def measure_teraflops(operation_count: int, function: Callable[[], Any]) -> float:
        return operation_count / average_after_warmup([measure_seconds(function) for _ in range(job.step_count)]) / 1e12

    backbone = SplitViT('vit_base_patch16_224', pretrained=False).to(job.device)
    images = torch.randn(2 * job.batch_size, 3, 224, 224, device=job.device)
    matrix = torch.randn(8192, 8192, device=job.device, dtype=resolve_precision('auto', job.device))
    tokens, width = backbone.num_tokens, backbone.out_channels
    trunk_operations = len(images) * backbone.trunk_depth * tokens * width * (24 * width + 4 * tokens)
    throughput = {'a matrix product': measure_teraflops(2 * len(matrix) ** 3, lambda: matrix @ matrix)}
    for is_compiled in (False, True) if job.device.type == 'cuda' else (False,):
        backbone.compile_trunk = is_compiled
        name = 'the compiled trunk' if is_compiled else 'the eager trunk'
        throughput[name] = measure_teraflops(trunk_operations, lambda: backbone.run_trunk(images))
    return throughput


def measure_pdisconet_step(job: Job) -> float:
    data_root = job.create_subset(job.step_count * job.image_count, 1)
    runner = _build_runner(job, 'pdisconet/pdisconet_cub.py', data_root, job.image_count)
    return average_after_warmup(_measure_training(runner, by_step=True))


def measure_pdisconet_evaluation(job: Job) -> float:
    runner = _build_runner(job, 'pdisconet/pdisconet_cub.py', job.create_subset(job.image_count, job.image_count), 1)
    return measure_last_epoch(job, runner.val_loop.run)


def measure_kmeans(job: Job, restart_count: int) -> float:
    points, labels, _ = job.sample_features(6000, 200)
    return measure_last_epoch(job, lambda: clustering.run_kmeans(points, 200, labels, restart_count))


def measure_loader(job: Job, use_pixel_cache: bool) -> list[float]:
    """Return the seconds of each of ten passes over the images, in this process."""
    overrides = {'train_dataloader.num_workers': 0, 'train_dataloader.sampler.type': 'mmpartgcd.ShuffleSampler'}
    if not use_pixel_cache:
        overrides['train_dataloader.dataset.cache_gb'] = 0
    runner = _build_runner(job, 'simgcd/simgcd_cub.py', job.create_subset(job.image_count), 128, **overrides)
    return [measure_seconds(lambda: sum(1 for _ in runner.train_dataloader)) for _ in range(10)]
