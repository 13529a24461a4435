#!/usr/bin/env bash
[[ $# -ge 3 ]] || { echo "usage: $0 CONFIG CHECKPOINT PROCESSES [options of test.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/torchrun.sh" test "$3" "$1" "$2" "${@:4}"
