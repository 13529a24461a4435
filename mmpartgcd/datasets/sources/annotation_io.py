"""Locating a dataset's files and parsing its annotation tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...utils.errors import InputError


def find_existing_path(dataset_name: str, data_root: str | Path, *candidates: str) -> Path:
    """Return the first of the relative paths ``candidates`` that exists under ``data_root``."""
    root = Path(data_root).expanduser()
    for candidate in candidates:
        if (root / candidate).exists():
            return root / candidate
    reason = f'it contains no {" or ".join(candidates)}' if root.is_dir() else 'the directory does not exist'
    raise InputError(f'{dataset_name} is not in {root}: {reason}. Set --data-root to the unpacked dataset.')


def read_text(path: str | Path) -> str:
    """Read the UTF-8 annotation file at ``path``, with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding='utf-8-sig')
    except (OSError, UnicodeError) as error:
        raise InputError(
            f'Cannot read the annotation file {path}: {error}. Restore it from the dataset archive.'
        ) from error


def read_table(path: str | Path, columns: Sequence[Callable[[str], Any]], containing: str = '') -> list[tuple]:
    """Parse each non-blank line of ``path`` into whitespace-separated fields. The last extends to the end of the line.

    Args:
        columns: The parser of each field.
        containing: Lines without this substring are skipped as headers.
    """
    rows = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if containing not in line or not (fields := line.split(maxsplit=len(columns) - 1)):
            continue
        try:
            rows.append(tuple(parse(field.strip()) for parse, field in zip(columns, fields, strict=True)))
        except ValueError as error:
            raise InputError(
                f'Line {line_number} of {path} is malformed: {line!r}. Restore the file from the dataset archive.'
            ) from error
    return rows
