"""Metadata is in pyproject.toml; this only puts the configs into the wheel, where OpenMMLab expects them."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithConfigs(build_py):
    def run(self) -> None:
        super().run()
        target = Path(self.build_lib, 'mmpartgcd', '.mim')
        shutil.rmtree(target, ignore_errors=True)
        for directory in ('configs', 'tools'):
            shutil.copytree(directory, target / directory, ignore=shutil.ignore_patterns('__pycache__'))
        shutil.copy('model-index.yml', target)


setup(cmdclass={'build_py': BuildWithConfigs})
