"""The input of every timed function, and the timing helpers."""

import importlib
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_CUB_TABLES = ('image_class_labels.txt', 'images.txt', 'bounding_boxes.txt', 'parts/part_locs.txt')


class Job(NamedTuple):
    #: A copy of CUB, or of some of its classes.
    data_root: Path
    scratch_directory: Path
    #: Images in an epoch.
    image_count: int
    precision: str = 'auto'
    #: Overrides of the package's configs, by dotted keys.
    options: Mapping[str, Any] = {}

    @property
    def device(self) -> torch.device:
        return torch.device('cuda' if torch.cuda.is_available() else 'cpu')

    @property
    def batch_size(self) -> int:
        return min(self.image_count, 128)

    @property
    def class_count(self) -> int:
        """The class count, scaled with the image count so that every batch contains labelled images."""
        return 200 if self.image_count >= 1000 else 8

    @property
    def epoch_count(self) -> int:
        """The epoch count. Only the last is timed, because the first selects and loads the GPU kernels."""
        return 1 if self.device.type == 'cpu' else 2

    @property
    def step_count(self) -> int:
        """The iteration count of the per-step benchmarks."""
        return 3 if self.device.type == 'cpu' else 40

    def create_subset(self, train_count: int, test_count: int = 0, class_count: int | None = None) -> Path:
        """Return a dataset in CUB's layout of links to the source images, repeated up to the requested count."""
        class_count = class_count or self.class_count
        source = next(self.data_root.rglob('images.txt')).parent
        root = self.scratch_directory / f'{train_count}-{test_count}-{class_count}' / 'CUB_200_2011'
        if root.exists():
            return root
        (root / 'parts').mkdir(parents=True)
        for name in ('images', 'classes.txt'):
            (root / name).symlink_to((source / name).resolve())

        tables: dict[str, dict[str, list[str]]] = {name: {} for name in (*_CUB_TABLES, 'train_test_split.txt')}
        for name, table in tables.items():
            for line in (source / name).read_text().splitlines():
                image_id, fields = line.split(maxsplit=1)
                table.setdefault(image_id, []).append(fields)
        splits = tables.pop('train_test_split.txt')
        candidates = [
            image_id
            for image_id, (label,) in tables['image_class_labels.txt'].items()
            if int(label) <= class_count and splits[image_id] == ['1']
        ]
        source_ids = np.resize(np.random.default_rng(0).permutation(candidates), train_count + test_count)
        id_pairs = list(enumerate(source_ids, 1))
        for name, table in tables.items():
            (root / name).write_text(''.join(f'{new} {fields}\n' for new, old in id_pairs for fields in table[old]))
        (root / 'train_test_split.txt').write_text(''.join(f'{new} {int(new <= train_count)}\n' for new, _ in id_pairs))
        return root

    def sample_features(self, count: int, class_count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return synthetic unit features (count, 768) of overlapping classes, their visible labels and true labels."""
        generator = torch.Generator().manual_seed(0)
        truth = torch.randint(class_count, (count,), generator=generator)
        # Like a ViT's features, they vary mostly along a few dozen directions.
        spectrum = torch.arange(1, 769) ** -0.5
        points = torch.randn(count, 768, generator=generator).mul_(1.2)
        points += torch.randn(class_count, 768, generator=generator)[truth]
        labels = truth.where((truth < class_count // 2) & (torch.rand(count, generator=generator) < 0.5), -1)
        return F.normalize(points.mul_(spectrum)).to(self.device), labels.to(self.device), truth.to(self.device)


def read_synchronized_clock() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def measure_seconds(function: Callable[[], Any]) -> float:
    start = read_synchronized_clock()
    function()
    return read_synchronized_clock() - start


def measure_last_epoch(job: Job, run_epoch: Callable[[], Any]) -> float:
    return [measure_seconds(run_epoch) for _ in range(job.epoch_count)][-1]


def measure_cpu_seconds(function: Callable[[], Any]) -> float:
    """Return the user and system time of ``function`` and its subprocesses, which excludes waiting for a core."""
    start = sum(os.times()[:4])
    function()
    return sum(os.times()[:4]) - start


def _run_command(arguments: tuple, checkout: Path | None = None) -> None:
    command = [sys.executable, '-m', 'mmpartgcd', *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=checkout)


def measure_command(*arguments: Any) -> float:
    """Return the seconds that ``mmpartgcd ARGUMENTS`` takes, imports included."""
    return measure_seconds(lambda: _run_command(arguments))


def measure_command_cpu_seconds(*arguments: Any, checkout: Path | None = None) -> float:
    """Return the CPU seconds of ``mmpartgcd ARGUMENTS``, run from the source tree ``checkout`` if it is given."""
    return measure_cpu_seconds(lambda: _run_command(arguments, checkout))


def average_after_warmup(seconds: list[float]) -> float:
    """Return the mean of the last two thirds of the timings, which excludes kernel loading and prefetching."""
    return statistics.mean(seconds[len(seconds) // 3 :])


def _call_function(module: str, function: str, *args: Any) -> tuple[Any, float]:
    multiprocessing.set_start_method('fork', force=True)  # or a baseline's loaders would inherit the slower 'spawn'
    result = getattr(importlib.import_module(module), function)(*args)
    peak_kilobytes = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result, peak_kilobytes / 1e6


def run_in_subprocess(module: str, function: str, *args: Any) -> tuple[Any, float]:
    """Return the function's result and the peak memory in GB. A subprocess isolates caches and allocator state."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(_call_function, module, function, *args).result()
