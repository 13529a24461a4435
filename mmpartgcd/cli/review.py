"""The ``review`` command."""

import argparse

from .arguments import Subparsers, add_command


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, 'review', _run_review, 'Inspect and correct a discovery in the browser.')
    parser.add_argument('out', metavar='OUT_DIR', help='output directory of discover')
    parser.add_argument('--port', type=int, default=0, help='TCP port on 127.0.0.1 (default: any free port)')
    parser.add_argument('--no-browser', action='store_true', help='print the URL without opening a browser')


def _run_review(args: argparse.Namespace) -> None:
    from ..discover.review import serve_project

    serve_project(args.out, args.port, open_browser=not args.no_browser)
