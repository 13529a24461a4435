"""Compare the CPU seconds of ``discover``, ``recut`` and ``predict`` with those of another checkout.

OMP_NUM_THREADS=1 python -m benchmarks.releases CHECKOUT --labelled DIR --unlabelled DIR --photo FILE --num-classes K
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from .job import measure_command_cpu_seconds

_REPEAT_COUNT = 3


def compare_command(checkouts: dict[Path, Path], repeat_count: int, command: str, *arguments: Any) -> None:
    """Print the median times of ``mmpartgcd COMMAND PROJECT ARGUMENTS`` for two ``checkouts``, keyed by project."""
    rows: list[list[float]] = []
    for _ in range(repeat_count):
        rows.append([])
        for project, checkout in checkouts.items():
            if command == 'discover':
                cache_option = ['--bank-dir', project.with_suffix('.cache')] if project.name == 'theirs' else []
                location = ['--out', project, *cache_option]
            else:
                location = [project]
            rows[-1].append(measure_command_cpu_seconds(command, *location, *arguments, checkout=checkout))
    theirs, ours = map(statistics.median, zip(*rows, strict=True))
    print(f'{command}: the checkout {theirs:.1f} s, ours {ours:.1f} s, {theirs / ours:.2f}x', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('checkout', type=Path, help='the source tree of the other version')
    parser.add_argument('--labelled', type=Path, required=True, help='as for discover')
    parser.add_argument('--unlabelled', type=Path, required=True, help='as for discover')
    parser.add_argument('--photo', type=Path, required=True, help='the input of predict, not in either directory')
    parser.add_argument('--num-classes', type=int, required=True, help='the argument of recut')
    args = parser.parse_args()
    if not (args.checkout / 'mmpartgcd/__main__.py').is_file():
        parser.error(f'checkout={args.checkout} must contain mmpartgcd/__main__.py')
    with tempfile.TemporaryDirectory() as directory:
        checkouts = {Path(directory, 'theirs'): args.checkout, Path(directory, 'ours'): Path(__file__).parents[1]}
        sources = ('--labelled', args.labelled.resolve(), '--unlabelled', args.unlabelled.resolve())
        compare_command(checkouts, 1, 'discover', *sources)
        compare_command(checkouts, _REPEAT_COUNT, 'predict', args.photo.resolve())
        compare_command(checkouts, 1, 'recut', '--num-classes', args.num_classes)


if __name__ == '__main__':
    main()
