"""Commands for tables and plots: ``reproduce``, ``reproduce-remaining``, ``collect-results`` and ``figure``."""

import argparse

from ..utils.files import PACKAGE_DATA_DIRECTORY
from .arguments import (
    CONFIG_HELP,
    Subparsers,
    add_command,
    add_override_arguments,
    add_runner_arguments,
    load_config_from_arguments,
    parse_overrides,
    parse_positive_int,
)


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers, 'reproduce', _run_reproduce, 'Train tables or configs over several seeds, and print the results.'
    )
    parser.add_argument(
        'targets', nargs='+', metavar='TABLE_OR_CONFIG', help='table names such as apl-table1, or config files'
    )
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2], help='random seeds (default: 0 1 2)')
    _add_multi_run_arguments(parser)

    parser = add_command(
        subparsers,
        'reproduce-remaining',
        _run_reproduce_remaining,
        'Train or resume the runs of configs/full_size.yml that results/ lacks, and store their results.',
    )
    parser.add_argument('--list', action='store_true', help='print the remaining runs in order, and exit')
    parser.add_argument(
        '--num-cached-views',
        type=parse_positive_int,
        default=4,
        metavar='V',
        help='cached views per image in category discovery (default: %(default)s)',
    )
    _add_multi_run_arguments(parser)
    _add_root_argument(parser)

    parser = add_command(
        subparsers,
        'collect-results',
        _run_collect_results,
        'Copy full-size results into results/, and regenerate the result tables in the documentation.',
    )
    parser.add_argument('paths', nargs='*', metavar='PATH', help='result files, or directories to search for them')
    parser.add_argument('--overwrite', action='store_true', help='replace a stored result of the same config and seed')
    _add_root_argument(parser)

    parser = add_command(subparsers, 'figure', _run_figure, "Plot one of the papers' figures for a checkpoint.")
    parser.add_argument(
        'kind',
        choices=['overlays', 'part-tsne', 'image-tsne', 'part-similarity', 'part-presence'],
        help='type of the figure',
    )
    parser.add_argument('config', help=CONFIG_HELP)
    parser.add_argument('checkpoint', help='checkpoint file to visualize')
    parser.add_argument('out', help='output image file, such as parts.png')
    add_runner_arguments(parser)


def _add_multi_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data-root',
        action='append',
        default=[],
        metavar='[NAME=]DIR',
        help='root directory of the dataset NAME (such as cub=DIR), or of all datasets',
    )
    parser.add_argument(
        '--work-dir', metavar='DIR', default='work_dirs', help='parent directory of the runs (default: %(default)s)'
    )
    add_override_arguments(parser)


def _add_root_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--root',
        metavar='DIR',
        default=PACKAGE_DATA_DIRECTORY,
        help="directory that contains results/ (default: the package's checkout)",
    )


def _run_reproduce_remaining(args: argparse.Namespace) -> None:
    from ..apis.results import iter_remaining_runs, reproduce_remaining

    if args.list:
        for run in iter_remaining_runs(args.num_cached_views, args.root):
            print(f'{run.config} seed {run.seed}{" live" if run.is_live else ""}')
        return
    reproduce_remaining(args.data_root, args.work_dir, args.num_cached_views, parse_overrides(args), args.root)
    print('No run remains. `mmpartgcd collect-results` regenerates the tables.')


def _run_collect_results(args: argparse.Namespace) -> None:
    from ..apis.results import collect_results

    print('\n'.join(collect_results(args.paths, args.root, args.overwrite)) or 'The tables are up to date.')


def _run_reproduce(args: argparse.Namespace) -> None:
    from ..apis.reproduce import reproduce

    print(reproduce(args.targets, args.seeds, args.data_root, args.work_dir, parse_overrides(args)))


def _run_figure(args: argparse.Namespace) -> None:
    from ..apis.figures import draw_figure

    cfg = load_config_from_arguments(args)
    if not args.work_dir:
        cfg.work_dir += '/figures'
    draw_figure(args.kind, cfg, args.checkpoint, args.out)
    print(f'Saved {args.out}')
