#!/usr/bin/env bash
# Install the checkout into .venv, unless that is up to date. Needs Python 3.14 or newer.
# INSTALLER=uv is faster than pip, but ignores pip's configuration, such as a package mirror.
set -euo pipefail
cd "$(dirname "$0")/.."
cmp -s pyproject.toml .venv/installed.toml && exit

# Infomap has no wheel for a later Python than .python-version names, and would be compiled there.
python=${PYTHON:-$(command -v "python$(<.python-version)" || echo python3)}
version_check='import sys; sys.exit(sys.version_info < (3, 14) and "Set PYTHON to Python 3.14 or newer.")'
"$python" -c "$version_check"
.venv/bin/python -c "$version_check" 2>/dev/null || "$python" -m venv --clear .venv
.venv/bin/python -m ensurepip >/dev/null
pip=(.venv/bin/python -m pip)
if [[ ${INSTALLER:-pip} == uv ]]; then
    "${pip[@]}" install --quiet uv
    pip=(.venv/bin/python -m uv --system-certs pip)
fi
echo 'Installing into .venv. torch is a large download.'
"${pip[@]}" install --quiet --editable '.[dev]'

# mmengine requires the desktop build of OpenCV, which does not import without libGL. Both builds own cv2/.
if ! .venv/bin/python -c 'import cv2' 2>/dev/null; then
    "${pip[@]}" uninstall --quiet --yes opencv-python
    "${pip[@]}" install --quiet --force-reinstall --no-deps opencv-python-headless
fi
cp pyproject.toml .venv/installed.toml
