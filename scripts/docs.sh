#!/usr/bin/env bash
# Build the manual into build/site. Any warning, such as a broken link, is an error.
set -euo pipefail
cd "$(dirname "$0")/.."
exec .venv/bin/python -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site "$@"
