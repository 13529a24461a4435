"""Sphinx configuration. The source directory is the repository root, so relative links work in both places."""

import sys
from pathlib import Path

import mmpartgcd

sys.path.insert(0, str(Path(__file__).parent / '_extensions'))

project = 'mmpartgcd'
release = mmpartgcd.__version__
extensions = ['myst_parser', 'sphinx.ext.autodoc', 'sphinx.ext.napoleon', 'sphinxarg.ext', 'generate_reference']

root_doc = 'index'
include_patterns = ['index.rst', '*.md', 'docs/**', 'configs/*/README.md', 'mmpartgcd/datasets/splits/README.md']
exclude_patterns = ['.*', 'build', 'data', 'dist', 'work_dirs']

myst_heading_anchors = 4
myst_fence_as_directive = ['math']
smartquotes = False  # it would turn the -- of an option into a dash
autodoc_typehints = 'none'
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
autoclass_content = 'class'
add_module_names = False

html_theme = 'furo'
html_title = f'{project} {release}'
html_show_copyright = False
html_copy_source = False
