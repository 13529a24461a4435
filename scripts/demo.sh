#!/usr/bin/env bash
set -euo pipefail
root=$(dirname "$0")/..
bash "$root/scripts/setup.sh"
exec "$root/.venv/bin/mmpartgcd" demo "$@"
