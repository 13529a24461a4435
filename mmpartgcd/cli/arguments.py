"""Arguments that several commands share, and their conversion to config overrides."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..utils.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config

Subparsers = argparse._SubParsersAction
CONFIG_HELP = 'config file, or the name of a shipped config such as apl/simgcd_cub.py'


def add_command(
    subparsers: Subparsers, name: str, handler: Callable[[argparse.Namespace], None], summary: str
) -> argparse.ArgumentParser:
    """Add the command ``name``, which calls ``handler`` with the parsed arguments, and return its parser."""
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    return parser


def parse_positive_int(text: str) -> int:
    """Parse the command-line argument ``text`` as an integer of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'must be an integer of at least 1, got {text!r}')
    return int(text)


def add_override_arguments(parser: argparse.ArgumentParser, uses_cache: bool = True) -> None:
    """Add ``--cfg-options`` to ``parser``, and also ``--cache-dir`` if ``uses_cache`` is true."""
    parser.set_defaults(cache_dir=None)
    if uses_cache:
        parser.add_argument(
            '--cache-dir',
            '--bank-dir',
            metavar='DIR',
            help='directory of the feature cache (default: ~/.cache/mmpartgcd/banks)',
        )
    parser.add_argument(
        '--cfg-options', nargs='+', action='extend', default=[], metavar='KEY=VALUE', help='config overrides'
    )


def add_runner_arguments(parser: argparse.ArgumentParser) -> None:
    """Add to ``parser`` the options shared by commands that build a Runner, such as ``--work-dir`` and ``--seed``."""
    parser.add_argument('--data-root', metavar='DIR', help='root directory of the dataset')
    parser.add_argument('--work-dir', metavar='DIR', help='directory for logs, checkpoints and results')
    add_override_arguments(parser)
    parser.add_argument('--seed', type=int, help="random seed (default: the config's, or else the checkpoint's)")
    parser.add_argument('--amp', action='store_true', help='use bf16 even on hardware without native support')
    parser.add_argument('--no-pin-memory', action='store_true', help='disable pin_memory in the dataloaders')
    parser.add_argument(
        '--launcher',
        choices=['none', 'pytorch', 'slurm', 'mpi'],
        default='none',
        help='launcher of a distributed job (default: %(default)s)',
    )
    parser.add_argument('--local_rank', '--local-rank', type=int, help=argparse.SUPPRESS)


def parse_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Convert ``args.cfg_options`` and ``args.cache_dir`` to config overrides by dotted key."""
    from mmengine.config import DictAction

    if malformed := [option for option in args.cfg_options if '=' not in option]:
        raise InputError(f'--cfg-options takes KEY=VALUE, got {malformed[0]!r}.')
    parsed = argparse.Namespace()
    DictAction([], 'overrides')(argparse.ArgumentParser(), parsed, args.cfg_options)
    cache_override = {'default_hooks.view_bank.root': args.cache_dir} if args.cache_dir else {}
    return cache_override | parsed.overrides


def load_config_from_arguments(args: argparse.Namespace) -> Config:
    """Load ``args.config`` and apply the arguments of :func:`add_runner_arguments`."""
    from ..apis.config import iter_dataloader_configs, load_config

    overrides = {'launcher': args.launcher} | parse_overrides(args)
    cfg = load_config(args.config, args.data_root, args.work_dir, args.seed, overrides)
    if args.amp and cfg.model.type.startswith('mmpartgcd.'):
        cfg.model.precision = 'bf16'
    elif args.amp:
        cfg.merge_from_dict({'optim_wrapper.type': 'AmpOptimWrapper'})
    if args.no_pin_memory:
        for loader in iter_dataloader_configs(cfg):
            loader['pin_memory'] = False
    return cfg
