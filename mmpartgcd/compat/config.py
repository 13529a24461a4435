"""Patches to MMEngine's config loader."""

import functools
import importlib.util
from pathlib import Path

import mmengine.config.config
from mmengine.config import Config

from ..utils.errors import InputError
from ..utils.files import PACKAGE_DATA_DIRECTORY

_original_get_cfg_path = Config._get_cfg_path
_original_format_code = mmengine.config.config.FormatCode


def _get_installed_path(package: str) -> str:
    spec = importlib.util.find_spec(package)
    return str(Path(spec.origin).parent) if spec and spec.origin else ''


def _resolve_base_config(base: str, filename: str) -> tuple[str, str | None]:
    """Return the path and scope of the ``_base_`` entry ``base`` of the config file ``filename``."""
    if not base.startswith('mmpartgcd::'):
        return _original_get_cfg_path(base, filename)
    config_directory = PACKAGE_DATA_DIRECTORY / 'configs'
    path = config_directory / base.removeprefix('mmpartgcd::')
    if not path.is_file():
        raise InputError(f'{filename} inherits {base}, which does not exist in {config_directory}.')
    return str(path), None


@functools.lru_cache(maxsize=8)
def _format_code_cached(text: str, style: tuple) -> tuple[str, bool]:
    return _original_format_code(text, style_config=dict(style))


# `_base_ = 'package::...'` imports pkg_resources, which setuptools 82 removed.
mmengine.config.config.get_installed_path = _get_installed_path
mmengine.config.config.is_installed = lambda package: bool(_get_installed_path(package))

# MMEngine finds only a wheel's configs, and would force the package's scope on mmpretrain's types in them.
Config._get_cfg_path = staticmethod(_resolve_base_config)  # type: ignore[method-assign]

# The Runner formats the same config with yapf four times at startup, and again for every checkpoint.
mmengine.config.config.FormatCode = lambda text, style_config: _format_code_cached(text, tuple(style_config.items()))
