"""Timings of the public commands and API calls, with pretrained weights."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from mmpartgcd.apis import PartInferencer
from mmpartgcd.utils.allocator import configure_allocator

from .job import Job, measure_command_cpu_seconds, measure_cpu_seconds
from .plain import read_part_samples

_CONFIG = 'cpu/apl_simgcd_cub.py'


def measure_interfaces(job: Job, image_count: int) -> dict[str, float]:
    """Return the CPU seconds of each interface on ``image_count`` images, or at least 16 for ``discover``."""
    configure_allocator()
    data_root = job.create_subset(max(image_count, 16), class_count=50 if image_count > 100 else 2)
    directory = job.scratch_directory / f'interfaces{image_count}'
    paths = [sample['img_path'] for sample in read_part_samples(data_root, 'train')]
    return {
        '`--help`': measure_command_cpu_seconds('--help'),
        **dict(_iter_model_timings(data_root, directory / 'run', paths[:image_count])),
        **dict(_iter_discover_timings(directory, paths, image_count)),
    }


def _iter_model_timings(data_root: Path, work_directory: Path, paths: list[str]) -> Iterator[tuple[str, float]]:
    options = ['--data-root', data_root, '--cache-dir', work_directory.with_name('cache'), '--work-dir', work_directory]
    options += ['--cfg-options', 'train_cfg.max_epochs=1']
    options += ['train_dataloader.batch_size=2', 'train_dataloader.sampler.num_draws=2']
    options += ['default_hooks.warm_start.prototypes=False', 'default_hooks.warm_start.neck=False']
    checkpoint = work_directory / 'epoch_1.pth'
    yield (
        '`train`, one step',
        measure_command_cpu_seconds('train', _CONFIG, '--num-cached-views', 0, '--no-validate', *options),
    )
    for name in ('`test`', '`test` again'):
        yield name, measure_command_cpu_seconds('test', _CONFIG, checkpoint, *options)
    inferencer = PartInferencer(_CONFIG, checkpoint)
    yield 'The inferencer, once built', measure_cpu_seconds(lambda: inferencer(paths, batch_size=16))


def _iter_discover_timings(directory: Path, paths: list[str], image_count: int) -> Iterator[tuple[str, float]]:
    images, project = directory / 'images', directory / 'project'
    images.mkdir()
    for index, path in enumerate(paths[1:]):
        shutil.copy(path, images / f'{index}.jpg')
    options = ['--effort', 'quick', '--unlabelled', images, '--out', project]
    yield '`discover --effort quick`', measure_command_cpu_seconds('discover', *options)
    yield '`recut`', measure_command_cpu_seconds('recut', project, '--num-classes', 4)
    yield '`predict`', measure_command_cpu_seconds('predict', project, *paths[:image_count])
    yield '`add`, one image', measure_command_cpu_seconds('add', project, paths[0])
    for format in ('csv', 'tree', 'fiftyone'):
        arguments = ('export', project, directory / format, '--format', format)
        yield f'`export --format {format}`', measure_command_cpu_seconds(*arguments)
