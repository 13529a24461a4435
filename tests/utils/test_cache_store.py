"""Eviction of feature caches, and the ``cache`` command."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.cli import main
from mmpartgcd.utils.cache_store import CacheStore
from mmpartgcd.utils.errors import InputError


def create_cache(root, number, size_bytes=100):
    """Create a cache as an earlier release did, last used at time ``number``."""
    path = Path(root, f'{number:024x}', 'view0-00000.f16')
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(size_bytes))
    os.utime(path, (number, number))
    return path.parent


def list_cache_indices(store):
    return [int(entry.directory.name, 16) for entry in store.list_entries()]


def test_new_cache_evicts_the_least_recently_used_that_is_not_in_use():
    store = CacheStore('banks', max_gb=450e-9)
    directories = [create_cache('banks', number) for number in range(4)]
    lease = store.acquire_lease(directories[0], 100, 0, required=False)
    os.utime(directories[0] / 'last_used', (0, 0))
    store.acquire_lease(directories[1], 100, 0, required=False).release()
    store.acquire_lease(store.root / f'{9:024x}', 100, 100, required=False)
    assert sorted(list_cache_indices(store)) == [0, 1, 3, 9]
    lease.release()
    assert len(store.evict_to_size(0)) == 4


def test_only_a_required_cache_exceeds_the_limit():
    store = CacheStore('banks', max_gb=150e-9)
    create_cache('banks', 0)
    with pytest.raises(InputError, match='exceed the limit'):
        store.acquire_lease(store.root / f'{9:024x}', 200, 200, required=False)
    assert list_cache_indices(store) == [0]
    with store.acquire_lease(store.root / f'{9:024x}', 200, 200, required=True):
        assert [(entry.size_bytes, entry.is_in_use) for entry in store.list_entries()] == [(200, True)]


@given(st.lists(st.integers(1, 50), max_size=5), st.integers(0, 150))
def test_eviction_keeps_the_longest_recent_suffix_that_fits(sizes, max_bytes):
    with tempfile.TemporaryDirectory() as root:
        for number, size_bytes in enumerate(sizes):
            create_cache(root, number, size_bytes)
        store = CacheStore(root)
        store.evict_to_size(max_bytes)
        assert list_cache_indices(store) == [number for number in range(len(sizes)) if sum(sizes[number:]) <= max_bytes]


def test_command_lists_prunes_and_clears_only_cache_files(capsys):
    root = Path(os.environ['XDG_CACHE_HOME'], 'mmpartgcd/banks')
    directories = [create_cache(root, number) for number in range(3)]
    user_files = [root / 'notes.txt', directories[1] / 'notes.txt', root / 'mine' / 'view0-00000.f16']
    for path in user_files:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    for arguments, expected_count in [([], 3), (['prune', '--max-gb', '2.5e-7'], 2), (['clear'], 0)]:
        main(['cache', *arguments])
        assert f'{root}: {expected_count} cache(s)' in capsys.readouterr().out
    assert all(path.exists() for path in user_files)
    assert not directories[0].exists()


@pytest.mark.parametrize('limit', ['ten', '-1', 'nan'])
def test_invalid_limit_is_rejected(monkeypatch, limit):
    monkeypatch.setenv('MMPARTGCD_CACHE_MAX_GB', limit)
    with pytest.raises(InputError, match='MMPARTGCD_CACHE_MAX_GB'):
        CacheStore()


def test_optional_cache_coexists_with_a_cache_above_the_limit():
    store = CacheStore('banks', max_gb=150e-9)
    create_cache('banks', 0, 200)
    create_cache('banks', 1)
    with store.acquire_lease(store.root / f'{9:024x}', 100, 100, required=False):
        assert list_cache_indices(store) == [0, 9]
