"""``python -m benchmarks --data-root CUB [NAME ...]``"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mmengine import DictAction

from .job import Job, run_in_subprocess

_OURS = 'benchmarks.ours'
_EPOCH_COUNT = 200


def _call_timer(module: str, function: str, *args: Any) -> Any:
    return run_in_subprocess(module, f'measure_{function}', *args)[0]


def _format_ratio(workload: str, baseline_seconds: float, our_seconds: float) -> str:
    ratio = baseline_seconds / our_seconds
    return f'{workload}: baseline {baseline_seconds:.3g} s, ours {our_seconds:.3g} s, {ratio:.1f}x'


def _compare_precisions(job: Job, baseline: str, function: str) -> Iterator[str]:
    """Compare the package's defaults with the baseline in fp32 and, on a GPU, in fp16."""
    our_seconds = _call_timer(_OURS, function, job)
    for precision in ('fp32', 'fp16') if job.device.type == 'cuda' else ('fp32',):
        if baseline_seconds := _call_timer(baseline, function, job._replace(precision=precision)):
            yield _format_ratio(f'{function}, baseline in {precision}', baseline_seconds, our_seconds)


def compare_epochs(job: Job, baseline: str) -> Iterator[str]:
    for function in ('simgcd_epoch', 'cms_epoch'):
        yield from _compare_precisions(job, baseline, function)


def compare_steps(job: Job, baseline: str) -> Iterator[str]:
    return _compare_precisions(job, baseline, 'simgcd_step')


def compare_cached_runs(job: Job, baseline: str) -> Iterator[str]:
    baseline_seconds = _EPOCH_COUNT * _call_timer(baseline, 'simgcd_epoch', job._replace(precision='fp32'))
    view_count = 16 if job.device.type == 'cuda' else 4
    for config in ('simgcd/simgcd_cub.py', 'apl/simgcd_cub.py'):
        our_seconds = _call_timer(_OURS, 'cached_command', job, config, view_count)
        workload = f"{config} from {view_count} cached views, against {_EPOCH_COUNT} times SimGCD's fp32 epoch"
        yield _format_ratio(workload, baseline_seconds, our_seconds)


def report_trunk_throughput(job: Job, baseline: str) -> Iterator[str]:
    throughput = _call_timer(_OURS, 'trunk_throughput', job)
    yield 'TFLOP/s: ' + '; '.join(f'{name} {teraflops:.3g}' for name, teraflops in throughput.items())


def report_cached_steps(job: Job, baseline: str) -> Iterator[str]:
    for config in ('simgcd/simgcd_cub.py', 'apl/simgcd_cub.py', 'gcd/gcd_cub.py'):
        yield f'A cached step of {config}: {_call_timer(_OURS, "step", job, config, True):.3g} s'


def compare_pdisconet(job: Job, baseline: str) -> Iterator[str]:
    image_counts = {
        'pdisconet_step': min(job.image_count // 16, 15),
        'pdisconet_evaluation': min(job.image_count // 4, 200),
    }
    for function, image_count in image_counts.items():
        resized = job._replace(image_count=image_count)
        yield _format_ratio(function, _call_timer(baseline, function, resized), _call_timer(_OURS, function, resized))


def compare_kmeans(job: Job, baseline: str) -> Iterator[str]:
    baseline_seconds, our_seconds = (_call_timer(module, 'kmeans', job, 1) for module in (baseline, _OURS))
    yield _format_ratio('Semi-supervised k-means, 1 restart', baseline_seconds, our_seconds)


def compare_loaders(job: Job, baseline: str) -> Iterator[str]:
    job = job._replace(image_count=1280)
    theirs, ours = _call_timer(baseline, 'loader', job), _call_timer(_OURS, 'loader', job, True)
    if len(theirs) != len(ours):
        raise ValueError(f'{baseline}.measure_loader must time {len(ours)} epochs, got {len(theirs)}.')
    yield _format_ratio(f'Loading {job.image_count} images {len(ours)} times', sum(theirs), sum(ours))
    yield _format_ratio('The first of those epochs', theirs[0], ours[0])
    yield _format_ratio(
        'All epochs without the pixel cache', sum(theirs), sum(_call_timer(_OURS, 'loader', job, False))
    )


def _report_sizes(job: Job, module: str, function: str, image_counts: tuple[int, int]) -> Iterator[str]:
    for image_count in image_counts:
        seconds, peak_gigabytes = run_in_subprocess(f'benchmarks.{module}', function, job, image_count)
        timings = '; '.join(f'{name} {value:.3g}' for name, value in seconds.items())
        yield f'{image_count} images, {peak_gigabytes:.1f} GB: {timings}'


_BENCHMARKS: dict[str, Callable[[Job, str], Iterator[str]]] = {
    'epochs': compare_epochs,
    'step': compare_steps,
    'bank': compare_cached_runs,
    'trunk': report_trunk_throughput,
    'apl': report_cached_steps,
    'pdisconet': compare_pdisconet,
    'kmeans': compare_kmeans,
    'loader': compare_loaders,
    'scale': lambda job, _: _report_sizes(job, 'scale', 'measure_clustering', (12_700, 127_000)),
    'interfaces': lambda job, _: _report_sizes(job, 'interfaces', 'measure_interfaces', (1, 1000)),
}


def main() -> None:
    parser = argparse.ArgumentParser('python -m benchmarks', description='Time mmpartgcd beside a baseline.')
    parser.add_argument('names', nargs='*', metavar='NAME', help=f'any of {", ".join(_BENCHMARKS)} (default: all)')
    parser.add_argument('--data-root', type=Path, required=True, help='CUB-200-2011, or some of its classes')
    parser.add_argument('--images', type=int, default=64, help='images in an epoch (default: %(default)s)')
    parser.add_argument(
        '--baseline', default='benchmarks.plain', help='a module with the measure_* functions of benchmarks.plain'
    )
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        default={},
        metavar='KEY=VALUE',
        help="overrides of the package's configs",
    )
    args = parser.parse_args()
    if unknown_names := set(args.names) - set(_BENCHMARKS):
        parser.error(f'NAME must be one of {list(_BENCHMARKS)}, got {min(unknown_names)!r}')
    if args.images < 32 or not any(args.data_root.rglob('images.txt')):
        parser.error(
            f"--images={args.images} must be at least 32, and --data-root={args.data_root} must contain CUB's "
            'images.txt'
        )
    with tempfile.TemporaryDirectory() as scratch_directory:
        job = Job(args.data_root, Path(scratch_directory), args.images, options=args.cfg_options)
        for name in args.names or _BENCHMARKS:
            for line in _BENCHMARKS[name](job, args.baseline):
                print(line, flush=True)


if __name__ == '__main__':
    main()
