"""Digests, versions and names of the code, libraries and hardware that produce a result."""

import functools
import hashlib
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import torch
from mmengine.device import get_device

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
#: Subpackages that cannot affect the metrics of a training run.
_EXCLUDED_SUBPACKAGES = ('.mim', 'cli', 'discover', 'visualization')
_LIBRARIES = ('mmpartgcd', 'torch', 'torchvision', 'timm', 'mmengine', 'mmpretrain', 'numpy', 'scipy', 'sklearn', 'PIL')
DIGEST_LENGTH = 16


def compute_file_digest(path: str | Path) -> str:
    """Return the SHA-256 of the contents of ``path``."""
    with open(path, 'rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


def combine_digests(digests: Iterable[str]) -> str:
    """Return the SHA-256 of the ordered strings ``digests``, truncated to ``DIGEST_LENGTH`` characters."""
    return hashlib.sha256('\n'.join(digests).encode(errors='surrogateescape')).hexdigest()[:DIGEST_LENGTH]


@functools.cache
def compute_package_digest() -> str:
    """Return a digest of the package's source and split files. It is cached, as the imported code cannot change."""
    paths = [*_PACKAGE_DIRECTORY.rglob('*.py'), *_PACKAGE_DIRECTORY.glob('datasets/splits/*')]
    relative_paths = sorted(path.relative_to(_PACKAGE_DIRECTORY) for path in paths if path.is_file())
    return combine_digests(
        f'{path.as_posix()} {compute_file_digest(_PACKAGE_DIRECTORY / path)}'
        for path in relative_paths
        if path.parts[0] not in _EXCLUDED_SUBPACKAGES
    )


def compute_code_digest(custom_modules: Iterable[str] = ()) -> str:
    """Return a digest of this package and of the imported top-level packages that contain ``custom_modules``."""
    custom_paths: list[Path] = []
    for name in sorted({name.partition('.')[0] for name in custom_modules}):
        module = sys.modules.get(name)
        for directory in getattr(module, '__path__', ()):
            custom_paths += sorted(Path(directory).rglob('*.py'))
        if filename := getattr(module, '__file__', None):
            custom_paths.append(Path(filename))
    return combine_digests([compute_package_digest(), *map(compute_file_digest, custom_paths)])


@functools.cache
def get_git_commit() -> str | None:
    """Return the checkout's commit, with the suffix ``-dirty`` if it is modified, or None without git or a checkout."""
    checkout_directory = _PACKAGE_DIRECTORY.parent
    if not (checkout_directory / '.git').exists() or shutil.which('git') is None:
        return None
    command = ['git', 'describe', '--always', '--dirty', '--abbrev=40', '--exclude=*']
    process = subprocess.run(command, cwd=checkout_directory, capture_output=True, text=True)
    return process.stdout.strip() or None


def get_library_versions() -> dict[str, str | None]:
    """Return the versions of Python, CUDA and the imported libraries that affect the numerics."""
    versions = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    return {'python': platform.python_version(), 'cuda': torch.version.cuda, **versions}


def get_hardware_names() -> dict[str, str | None]:
    """Return the model names of the CPU and of the GPU in use, if any."""
    cpu_info = Path('/proc/cpuinfo')
    cpu_model = re.search(r'model name\s*: (.+)', cpu_info.read_text()) if cpu_info.is_file() else None
    return {
        'cpu': cpu_model[1] if cpu_model else platform.machine(),
        'gpu': torch.cuda.get_device_name() if get_device() == 'cuda' else None,
    }
