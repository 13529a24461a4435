"""Patches to dependencies, each with its cause. Most are to mmengine 0.10, mmcv-lite 2.2 and mmpretrain 1.2.

Importing this package installs the global patches, so every layer that uses MMEngine imports it first.
"""

from . import checkpoints, config, imports
from .checkpoints import ATOMIC_BACKEND
from .devices import init_distributed, select_device

__all__ = ['ATOMIC_BACKEND', 'checkpoints', 'config', 'imports', 'init_distributed', 'select_device']
