#!/usr/bin/env bash
[[ $# -ge 2 ]] || { echo "usage: $0 CONFIG PROCESSES [options of train.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/torchrun.sh" train "$2" "$1" "${@:3}"
