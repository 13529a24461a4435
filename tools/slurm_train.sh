#!/usr/bin/env bash
[[ $# -ge 4 ]] || { echo "usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [options of train.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/srun.sh" train "$1" "$2" "$3" --work-dir "$4" "${@:5}"
