"""Reading and writing spreadsheet-compatible CSV files."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..utils.errors import InputError

#: What a spreadsheet would evaluate as a formula, or convert to a number, a date or a boolean.
_NOT_TEXT = re.compile(
    r"'*([=+@\t\r-].*|true|false|(?=.*\d)([\d\s.,/:%()$€£+-]|e|[ap]m"
    r'|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+)++)',
    re.DOTALL | re.IGNORECASE,
)
_NUMBER = re.compile(r'[+-]?[\d.,]+')
#: Spreadsheets save booleans in the language of their user interface.
_TRUE_FALSE_PAIRS = (
    'true/false yes/no y/n 1/0 x/ ✓/ wahr/falsch ja/nein vrai/faux oui/non verdadero/falso sí/no vero/falso '
    'verdadeiro/falso sim/não waar/onwaar sant/falskt sann/usann sand/falsk tosi/epätosi prawda/fałsz '
    'pravda/nepravda igaz/hamis doğru/yanliş истина/ложь істина/хибність'
)
_BOOLEANS = {
    word.casefold(): value
    for pair in _TRUE_FALSE_PAIRS.split()
    for word, value in zip(pair.split('/'), (True, False), strict=True)
}


def escape_cell(cell: Any) -> Any:
    """Prefix an apostrophe to ``cell`` if it is a string that a spreadsheet would evaluate or convert."""
    return f"'{cell}" if isinstance(cell, str) and _NOT_TEXT.fullmatch(cell) else cell


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.fullmatch(cell) else cell


def escape_formula(cell: str) -> str:
    """Escape ``cell`` only if it is a formula, so that a number or date in a user-defined column keeps its type."""
    return f"'{cell}" if cell.startswith(tuple('=+-@')) and not _NUMBER.fullmatch(cell) else cell


def parse_boolean(cell: str) -> bool | None:
    """Parse ``cell`` as a boolean. Return ``False`` if it is blank, and ``None`` if it is not recognized."""
    return _BOOLEANS.get(cell.casefold())


def encode_csv(rows: Iterable[Sequence]) -> bytes:
    """Encode escaped ``rows`` as UTF-8, with the byte-order mark that Excel needs for non-ASCII text."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    text = buffer.getvalue()
    return text.encode('ascii' if text.isascii() else 'utf-8-sig', 'backslashreplace')


def read_table(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """Read the CSV file at ``path`` from its header, the first row with ``path`` and ``label`` or ``category``.

    Returns:
        The header, and the stripped cells of each non-empty row by line number, padded to the header's length.
    """
    try:
        lines = list(io.StringIO(path.read_text(encoding='utf-8-sig').replace('\0', '')))
        for index, line in enumerate(lines):
            for delimiter in ',;\t':
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                names = {cell.strip().lower() for cell in cells}
                if 'path' in names and names & {'label', 'category'}:
                    return _read_rows(path, lines, index, delimiter)
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f'Cannot read {path}: {error}. Save it as "CSV UTF-8".') from error
    raise InputError(
        f'{path} has no header row with a "path" and a "label" (or "category") column. Add a header row such as '
        '"path,label".'
    )


def _read_rows(
    path: Path, lines: list[str], header_index: int, delimiter: str
) -> tuple[list[str], dict[int, list[str]]]:
    stripped_lines = (line.rstrip(' \n') + '\n' for line in lines[header_index:])
    reader = csv.reader(stripped_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line_number = {}, header_index + 1
    try:
        for cells in reader:
            if ''.join(cells).strip():
                rows[line_number] = [cell.strip() for cell in cells]
            line_number = header_index + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{path}, line {line_number}: unbalanced quotes ({error}). Close or remove the quotes.'
        ) from error
    header = rows.pop(header_index + 1)
    for line_number, cells in rows.items():
        if any(cells[len(header) :]):
            raise InputError(
                f'{path}, line {line_number}: {len(cells)} cells, expected {len(header)}. '
                f'Quote values that contain {delimiter!r}.'
            )
    return header, {number: (cells + [''] * len(header))[: len(header)] for number, cells in rows.items()}
