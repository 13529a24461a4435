"""The ``cache`` command, which lists and deletes feature caches."""

import argparse
import time

from ..utils.errors import InputError
from .arguments import Subparsers, add_command


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, 'cache', _run_cache, 'List or delete feature caches.')
    parser.add_argument(
        'action',
        nargs='?',
        choices=['list', 'prune', 'clear'],
        default='list',
        help='list the caches (default), delete the least recently used down to the size limit, or delete all; '
        'caches in use are never deleted',
    )
    parser.add_argument(
        '--cache-dir', metavar='DIR', help='directory of the caches (default: ~/.cache/mmpartgcd/banks)'
    )
    parser.add_argument(
        '--max-gb', type=float, metavar='GB', help='size limit for prune (default: $MMPARTGCD_CACHE_MAX_GB, or 30)'
    )


def _run_cache(args: argparse.Namespace) -> None:
    from ..utils.cache_store import CacheStore

    store = CacheStore(args.cache_dir, args.max_gb)
    if args.action != 'list':
        try:
            evicted = store.evict_to_size(store.max_bytes if args.action == 'prune' else 0)
        except OSError as error:
            raise InputError(f'Cannot delete the caches in {store.root}: {error}') from error
        print(f'Deleted {len(evicted)} cache(s), {sum(entry.size_bytes for entry in evicted) / 1e9:.2f} GB.')

    entries = store.list_entries()
    for entry in reversed(entries):
        last_used = time.strftime('%Y-%m-%d %H:%M', time.localtime(entry.last_used))
        status = 'in use' if entry.is_in_use else f'last used {last_used}'
        print(f'{entry.directory.name}  {entry.size_bytes / 1e9:7.2f} GB  {status}')
    total_gb = sum(entry.size_bytes for entry in entries) / 1e9
    print(f'{store.root}: {len(entries)} cache(s), {total_gb:.2f} GB of a limit of {store.max_bytes / 1e9:g} GB.')
