"""The ``mmpartgcd`` command: argument parsing only.

Each module registers one group of commands. Handlers import torch after parsing, so ``--help`` returns at once.
"""

import argparse
import inspect
from collections.abc import Sequence

from .. import __version__
from ..utils.allocator import configure_allocator, configure_garbage_collector
from ..utils.errors import exit_on_input_error
from . import cache, data, discover, models, results, review, training


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of all commands. The parsed ``handler`` runs the selected command."""
    parser = argparse.ArgumentParser('mmpartgcd', description='Fine-grained category discovery with parts.')
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar='COMMAND')
    for group in (discover, review, training, results, data, models, cache):
        group.register_commands(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command in ``argv`` (default: ``sys.argv[1:]``)."""
    args = build_parser().parse_args(argv)
    configure_allocator(retains_large_blocks=inspect.getmodule(args.handler) not in (discover, review))
    configure_garbage_collector()
    with exit_on_input_error():
        args.handler(args)
