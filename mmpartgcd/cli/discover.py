"""Commands for custom image collections: ``discover``, ``add``, ``recut``, ``predict`` and ``export``."""

import argparse
import sys
from pathlib import Path

from .arguments import Subparsers, add_command, add_override_arguments, parse_overrides, parse_positive_int


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, 'discover', _run_discover, 'Cluster images into known and novel categories.')
    parser.add_argument('--labelled', metavar='DIR', help='labelled images, in one subdirectory per known class')
    parser.add_argument('--unlabelled', metavar='DIR', help='images to cluster')
    parser.add_argument('--csv', metavar='FILE', help='CSV with path and label columns, or an edited assignments.csv')
    parser.add_argument('--out', metavar='DIR', required=True, help='output directory')
    parser.add_argument(
        '--effort',
        choices=['quick', 'default', 'thorough'],
        default='default',
        help='preset that trades run time for accuracy (default: %(default)s)',
    )
    parser.add_argument('--overwrite', action='store_true', help='run again in --out, keeping its decisions')
    add_override_arguments(parser, uses_cache=False)
    _add_clustering_arguments(parser, requires_class_count=False)

    parser = add_command(subparsers, 'add', _run_add, 'Add images to a discovery, in current or novel categories.')
    parser.add_argument('out', metavar='OUT_DIR', help='output directory of discover')
    parser.add_argument('images', nargs='+', metavar='IMAGE_OR_DIR', help='image files, or directories to search')
    _add_clustering_arguments(parser, requires_class_count=False)

    parser = add_command(subparsers, 'recut', _run_recut, 'Recluster a discovery into another number of categories.')
    parser.add_argument('out', metavar='OUT_DIR', help='output directory of discover')
    _add_clustering_arguments(parser, requires_class_count=True)

    parser = add_command(subparsers, 'predict', _run_predict, "Assign images to a discovery's categories; print CSV.")
    parser.add_argument('out', metavar='OUT_DIR', help='output directory of discover')
    parser.add_argument('images', nargs='+', metavar='IMAGE_OR_DIR', help='image files, or directories to search')

    parser = add_command(subparsers, 'export', _run_export, "Export a discovery's images and categories.")
    parser.add_argument('out', metavar='OUT_DIR', help='output directory of discover')
    parser.add_argument('destination', metavar='DESTINATION', help='directory or CSV file to create')
    parser.add_argument(
        '--format',
        choices=['tree', 'csv', 'fiftyone'],
        help='default: csv if DESTINATION ends in .csv, otherwise tree, with one directory per category',
    )


def _add_clustering_arguments(parser: argparse.ArgumentParser, requires_class_count: bool) -> None:
    parser.add_argument(
        '--num-classes',
        type=parse_positive_int,
        metavar='K',
        required=requires_class_count,
        help='total number of known and novel categories',
    )
    parser.add_argument('--tree', action='store_true', help='also copy the images into one directory per category')


def _run_discover(args: argparse.Namespace) -> None:
    from ..discover.commands import discover

    sources = (args.labelled, args.unlabelled, args.csv)
    overrides = parse_overrides(args)
    assignments = discover(args.out, *sources, args.num_classes, args.effort, args.tree, args.overwrite, overrides)
    _print_summary(assignments, args.out)


def _run_add(args: argparse.Namespace) -> None:
    from ..discover.commands import add

    _print_summary(add(args.out, args.images, args.num_classes, args.tree), args.out)


def _run_recut(args: argparse.Namespace) -> None:
    from ..discover.commands import recut

    _print_summary(recut(args.out, args.num_classes, args.tree), args.out)


def _run_predict(args: argparse.Namespace) -> None:
    from ..discover.assignments_csv import FileRecord, encode_assignments
    from ..discover.commands import predict

    sys.stdout.buffer.write(encode_assignments([FileRecord(row) for row in predict(args.out, args.images)]))


def _run_export(args: argparse.Namespace) -> None:
    from ..discover.commands import export

    print(f'Exported {len(export(args.out, args.destination, args.format))} images to {args.destination}')


def _print_summary(assignments: list, output_directory: str) -> None:
    is_known = list({row.category: row.known for row in assignments if row.category}.values())
    print(f'Sorted {len(assignments)} images into {sum(is_known)} known and {is_known.count(False)} new categories.')
    print(f'Open {Path(output_directory, "report.html")}, or correct them with: mmpartgcd review {output_directory}')
