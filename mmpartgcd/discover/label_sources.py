"""Reading image paths and labels from class directories and from CSV files."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..utils.errors import InputError
from ..utils.image_scanning import scan_images
from .checksum import RowChecksum, hash_category_name, parse_checksum
from .names import GENERATED_NAME, normalize_name
from .records import Assignment
from .spreadsheet import parse_boolean, read_table, unescape_cell

ASSIGNMENT_COLUMNS = (*Assignment._fields, 'suggested', 'checksum')


@dataclass
class InputRow:
    """The path, label and metadata of one input file."""

    path: Path
    #: The user's category name, or ``None`` for an unlabelled or discarded image.
    label: str | None = None
    #: A typed name is matched ignoring case, and a directory name exactly.
    is_typed: bool = False
    #: The remaining fields come from an ``assignments.csv``, except ``user_columns``.
    is_assignment: bool = False
    is_edited: bool = False
    #: Whether ``label`` is a name that no row had when the table was written.
    has_new_name: bool = False
    is_discarded: bool = False
    #: Whether every row of this row's former category now has ``label``.
    is_category_edit: bool = False
    #: The model's category, in a row that is neither edited nor labelled.
    prediction: str | None = None
    #: Whether the user named the category ``prediction`` without labelling any of its rows.
    is_in_named_group: bool = False
    image_digest: str = ''
    user_columns: dict[str, str] = field(default_factory=dict)


class StoredLabels(NamedTuple):
    """The category ``names`` and ``labelled_paths`` of a project, to detect edits in rows without a checksum."""

    names: set[str]
    labelled_paths: set[Path]


def scan_directories(
    labelled: Path | None, unlabelled: list[Path], output_directory: Path
) -> tuple[list[InputRow], dict[Path, str]]:
    """List the images under ``labelled`` and ``unlabelled``. Top-level directories of ``labelled`` name the classes.

    Returns:
        One row for each image file, and the reason for each ignored file.
    """
    rows: dict[Path, InputRow] = {}
    ignored: dict[Path, str] = {}

    def scan_roots(*roots: Path) -> list[Path]:
        for root in roots:
            if root.is_relative_to(output_directory):
                raise InputError(
                    f'{root} is inside the output directory {output_directory}. Move the images out of it.'
                )
        result = scan_images(*roots)
        ignored.update(result.ignored)
        return result.images

    if labelled in unlabelled:
        raise InputError(
            f'labelled and unlabelled are both {labelled}. Put the unlabelled images in a directory of their own, '
            'which may be inside the labelled one.'
        )
    if unlabelled:
        rows |= {path: InputRow(path) for path in scan_roots(*unlabelled)}
    if labelled:
        nested_roots = [root for root in unlabelled if root.is_relative_to(labelled)]
        for path in scan_roots(labelled):
            if any(path.is_relative_to(root) for root in nested_roots):
                continue
            if labelled in (path, path.parent):
                raise InputError(
                    f'{path} has no class directory under labelled={labelled}. Move each labelled image into a '
                    'subdirectory named after its class.'
                )
            rows[path] = InputRow(path, normalize_name(path.relative_to(labelled).parts[0]))
    return list(rows.values()), ignored


def read_label_table(table_path: Path, stored: StoredLabels | None = None) -> list[InputRow]:
    """Read ``table_path``: a CSV file of ``path`` and ``label``, or an edited ``assignments.csv``.

    Relative paths are resolved against the directory of ``table_path``.
    """
    header, cell_rows = read_table(table_path)
    columns = _index_columns(table_path, header)
    if not cell_rows:
        raise InputError(f'{table_path} lists no images: it has 0 data rows. Add one row per image.')
    user_columns = _index_user_columns(header, set(columns.values()))
    rows, records = [], []
    for line_number, cells in cell_rows.items():
        record = {name: unescape_cell(cells[index]) for name, index in columns.items()}
        location = f'{table_path}, line {line_number}'
        if '\n' in record['category'] or ('\n' in record['path'] and not os.path.exists(record['path'])):
            raise InputError(
                f'{location}: path={record["path"]!r:.80} or category={record["category"]!r:.80} spans several lines. '
                'Close or remove the quotes of the cell.'
            )
        if not record['path']:
            raise InputError(
                f'{location}: the row has no path (path={record["path"]!r}). Set the "path" cell, or remove the row.'
            )
        if parse_boolean(record.get('labelled', '')) is None:
            raise InputError(f'{location}: labelled={record["labelled"]!r} is not a boolean. Use 1 or 0.')
        path = _resolve_cell_path(record['path'], table_path.parent)
        user_cells = {name: cells[index] for name, index in user_columns.items()}
        rows.append(InputRow(path, normalize_name(record['category']) or None, is_typed=True, user_columns=user_cells))
        records.append(record)
    if 'suggested' in columns or 'checksum' in columns:
        _detect_edits(rows, records, stored)
    return rows


def _index_columns(table_path: Path, header: list[str]) -> dict[str, int]:
    """Return the index of each recognized column of ``header``. ``label`` is returned as ``category``."""
    names = [name.lower() for name in header]
    has_originals = 'suggested' in names or 'checksum' in names
    if not has_originals and {'runner_up', 'confidence'} & set(names) and 'category' in names:
        raise InputError(
            f'{table_path} is missing the column "suggested", which distinguishes edits from predictions. Restore it.'
        )
    if not (has_originals and 'category' in names):
        names = ['category' if name == 'label' else name for name in names]
    expected = ASSIGNMENT_COLUMNS if has_originals else ('path', 'category')
    if repeated := [name for name in expected if names.count(name) > 1]:
        raise InputError(
            f'{table_path} has more than one {repeated[0]} column: got {names.count(repeated[0])}, expected 1. Rename '
            'the duplicate columns.'
        )
    return {name: names.index(name) for name in expected if name in names}


def _index_user_columns(header: list[str], excluded_indices: set[int]) -> dict[str, int]:
    """Return the indices not in ``excluded_indices`` by ``header`` name.

    A blank, duplicate or reserved name is suffixed with the column number.
    """
    columns: dict[str, int] = {}
    for index, name in enumerate(header):
        if index not in excluded_indices:
            is_usable = name and name not in columns and name.lower() not in ASSIGNMENT_COLUMNS
            columns[name if is_usable else f'{name or "column"} {index + 1}'] = index
    return columns


def _resolve_cell_path(cell: str, base_directory: Path) -> Path:
    """Resolve ``cell`` against ``base_directory``. Backslashes are separators unless the literal path exists."""
    if not os.path.exists(base_directory / cell):
        cell = cell.replace('\\', '/')
    return Path(os.path.abspath(base_directory / os.path.expanduser(cell)))


def _detect_edits(rows: list[InputRow], records: list[dict[str, str]], stored: StoredLabels | None) -> None:
    """Set the edit flags of ``rows`` from the checksums in ``records``, and keep only the user's labels."""
    suggested_counts = Counter(record.get('suggested') for record in records)
    originals = [
        parse_checksum(record.get('checksum', '')) or _infer_checksum(row.path, record, suggested_counts, stored)
        for row, record in zip(rows, records, strict=True)
    ]
    original_digests = {original.category_digest for original in originals}
    labelled_digests = {original.category_digest for original in originals if original.is_labelled}
    rows_by_former_category = defaultdict(list)
    for row, original in zip(rows, originals, strict=True):
        if row.label and hash_category_name(row.label) != original.category_digest:
            rows_by_former_category[original.category_digest, original.category_row_count, row.label].append(row)
    merge_targets = set()
    for (_, row_count, label), changed_rows in rows_by_former_category.items():
        if len(changed_rows) == row_count > 1:
            merge_targets.add(label)
            for row in changed_rows:
                row.is_category_edit = True

    for row, record, original in zip(rows, records, originals, strict=True):
        is_changed = hash_category_name(row.label or '') != original.category_digest
        is_confirmed = bool(parse_boolean(record['labelled'])) if 'labelled' in record else original.is_labelled
        is_merge_target = row.label in merge_targets and bool(GENERATED_NAME.fullmatch(row.label))
        row.is_assignment, row.image_digest = True, original.image_digest
        row.has_new_name = row.label is not None and hash_category_name(row.label) not in original_digests
        row.is_edited = is_changed or is_merge_target or is_confirmed != original.is_labelled
        row.is_discarded = row.label is None and is_confirmed and not is_changed
        if not (is_changed or is_merge_target or is_confirmed):
            row.label, row.prediction = None, row.label
            # The rows that `predict` prints have no image digest, and their names are only predictions.
            if row.prediction and row.image_digest and original.category_digest not in labelled_digests:
                row.is_in_named_group = not GENERATED_NAME.fullmatch(row.prediction)


def _infer_checksum(
    path: Path, record: dict[str, str], suggested_counts: Counter, stored: StoredLabels | None
) -> RowChecksum:
    """Derive the missing checksum of ``record``, as in formats 1 and 2, from its other cells and ``stored``."""
    suggested = normalize_name(record.get('suggested', ''))
    # Only generated names are written with known=False, so any other name is the result of Replace All.
    is_replaced = record.get('known') and parse_boolean(record['known']) is False
    if stored:
        is_replaced = suggested not in stored.names or is_replaced
    if is_replaced and suggested and not GENERATED_NAME.fullmatch(suggested):
        suggested += '\n'
    is_labelled = stored is not None and path in stored.labelled_paths
    return RowChecksum('', hash_category_name(suggested), suggested_counts[record.get('suggested')], is_labelled)
