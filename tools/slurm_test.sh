#!/usr/bin/env bash
[[ $# -ge 4 ]] || { echo "usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [options of test.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/srun.sh" test "$@"
