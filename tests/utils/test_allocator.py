"""The allocator settings of the command line."""

import platform
import subprocess
import sys

import pytest

from mmpartgcd import cli
from tests.support import ROOT

RETAINED_MEGABYTES_SCRIPT = """
import resource, sys
from mmpartgcd.utils.allocator import configure_allocator
def get_resident_megabytes():
    return int(open('/proc/self/statm').read().split()[1]) * resource.getpagesize() // 2**20
configure_allocator(retains_large_blocks=sys.argv[1] == 'True')
before = get_resident_megabytes()
block = b'x' * (int(sys.argv[2]) * 2**20)
del block
print(get_resident_megabytes() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != 'glibc', reason='the settings apply to glibc only')
@pytest.mark.parametrize(
    ('retains_large_blocks', 'size', 'expected'), [(True, 64, 64), (False, 64, 0), (False, 20, 20)]
)
def test_freed_block_is_retained_or_unmapped(retains_large_blocks, size, expected):
    command = [sys.executable, '-c', RETAINED_MEGABYTES_SCRIPT, str(retains_large_blocks), str(size)]
    assert int(subprocess.check_output(command, cwd=ROOT)) == pytest.approx(expected, abs=4)


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [(['recut', 'absent', '--num-classes', '2'], False), (['review', 'absent'], False), (['train', 'absent.py'], True)],
)
def test_project_commands_do_not_retain_large_blocks(monkeypatch, arguments, expected):
    settings = []
    monkeypatch.setattr(cli, 'configure_allocator', lambda retains_large_blocks: settings.append(retains_large_blocks))
    with pytest.raises(SystemExit):
        cli.main(arguments)
    assert settings == [expected]
