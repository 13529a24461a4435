"""``assignments.csv``: writing it from a project, and importing the user's edits to it."""

import hashlib
import itertools
import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..utils.errors import InputError
from ..utils.files import write_atomically
from .checksum import DIGEST_LENGTH, RowChecksum, hash_category_name
from .editor import ProjectEditor
from .label_sources import ASSIGNMENT_COLUMNS, InputRow, StoredLabels, read_label_table
from .labeling import apply_table_edits, restore_changed_paths, select_row_per_image, store_user_columns
from .reader import ProjectReader, relocate_path
from .records import ASSIGNMENTS_FILE, Assignment
from .spreadsheet import encode_csv, escape_cell, escape_formula
from .thumbnails import compute_thumbnail_name


class FileRecord(NamedTuple):
    """The ``assignment`` of one file, with its ``image_id``, ``category_id``, ``thumbnail`` and ``user_columns``."""

    assignment: Assignment
    image_id: int = 0
    category_id: int | None = None
    thumbnail: str = ''
    user_columns: dict[str, str] = {}


def list_file_records(project: ProjectReader) -> list[FileRecord]:
    """Return one record for each file of ``project``, in input order."""
    with project.database.transaction():
        categories = project.list_categories()
        stored_directory = Path(project.database.get_setting('directory'))
        rows = project.database.execute(
            'SELECT path, image_id, category_id, confidence, runner_up_id, is_confirmed, thumbnail, user_columns '
            'FROM files JOIN members USING (image_id) JOIN images ON image_id = id ORDER BY files.rowid'
        )
    names = {category.id: category.name for category in categories}
    known_ids = {category.id for category in categories if category.is_known}
    records = []
    for path, image_id, category_id, confidence, runner_up_id, is_confirmed, thumbnail, user_columns in rows:
        assignment = Assignment(
            str(relocate_path(Path(os.fsdecode(path)), stored_directory, project.directory)),
            names.get(category_id, ''),
            category_id in known_ids,
            round(confidence, 3),
            names.get(runner_up_id, ''),
            bool(is_confirmed),
        )
        records.append(FileRecord(assignment, image_id, category_id, thumbnail, json.loads(user_columns or '{}')))
    return records


def encode_assignments(records: Sequence[FileRecord]) -> bytes:
    """Encode ``records`` as CSV. User-defined columns follow the standard ones."""
    user_names = list(dict.fromkeys(name for record in records for name in record.user_columns))
    row_counts = Counter(record.assignment.category for record in records)
    rows = [[*ASSIGNMENT_COLUMNS, *map(escape_formula, user_names)]]
    for assignment, _, _, thumbnail, user_columns in records:
        category = assignment.category
        checksum = RowChecksum(
            thumbnail[:DIGEST_LENGTH], hash_category_name(category), row_counts[category], assignment.labelled
        )
        user_cells = [escape_formula(user_columns.get(name, '')) for name in user_names]
        rows.append([*map(escape_cell, (*assignment, category)), str(checksum), *user_cells])
    return encode_csv(rows)


def write_assignments(project: ProjectEditor, records: Sequence[FileRecord], keep_previous: bool) -> None:
    """Write ``records`` to ``assignments.csv`` atomically, after a backup if it was edited or ``keep_previous``."""
    path, data = project.directory / ASSIGNMENTS_FILE, encode_assignments(records)
    previous = path.read_bytes() if path.exists() else data
    if previous != data and (keep_previous or hash_table(previous) != project.database.get_setting('written_table')):
        with write_atomically(find_backup_path(path)) as file:
            file.write(previous)
    project.database.set_settings(last_import=None)  # first, so that a kill cannot make the new table revert it
    with write_atomically(path) as file:
        file.write(data)
    project.database.set_settings(written_table=hash_table(data), imported_table=hash_table(data))


def find_backup_path(path: Path) -> Path:
    """For the ``path`` ``name.suffix``, return the first nonexistent of ``name.1.suffix``, ``name.2.suffix``, ..."""
    candidates = (path.with_stem(f'{path.stem}.{number}') for number in itertools.count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def has_pending_edits(project: ProjectReader) -> bool:
    """Return whether ``assignments.csv`` differs from the version that was last written or imported."""
    path = project.directory / ASSIGNMENTS_FILE
    return path.exists() and hash_table(path.read_bytes()) != project.database.get_setting('imported_table')


def import_edited_assignments(project: ProjectEditor) -> None:
    """Record the edits in ``assignments.csv`` as decisions of ``project``. Deleted rows have no effect."""
    if not has_pending_edits(project):
        return
    path, database = project.directory / ASSIGNMENTS_FILE, project.database
    digest = hash_table(path.read_bytes())
    try:
        with database.transaction():
            _import_rows(project, path)
            database.set_settings(imported_table=digest)
    except InputError as error:
        if database.get_setting('imported_table') is not None:
            raise
        # Formats 1 and 2 never read their table, so it must not prevent their migration.
        print(f'The edits in {ASSIGNMENTS_FILE} are not applied: {error}', file=sys.stderr)
        database.set_settings(imported_table=digest)


def _import_rows(project: ProjectEditor, path: Path) -> None:
    database, rows = project.database, read_label_table(path, _load_stored_labels(project))
    restore_changed_paths(database, rows)
    if not rows[0].is_assignment:
        raise InputError(
            f'{path} is missing the columns "suggested" and "checksum". Restore both columns, or delete the file.'
        )
    _follow_corrected_paths(project, rows)
    image_ids = _get_image_ids(project)
    if unknown := [row.path for row in rows if row.is_edited and row.path not in image_ids]:
        raise InputError(
            f'{path} has an edited row for {unknown[0]}, which is not in the project. '
            'Remove the row, and add the image with `mmpartgcd add`.'
        )
    keyed_rows = [(image_ids[row.path], row) for row in rows if row.path in image_ids]
    apply_table_edits(project, select_row_per_image(keyed_rows))
    store_user_columns(database, rows)


def _get_image_ids(project: ProjectReader) -> dict[Path, int]:
    rows = project.database.execute('SELECT path, image_id FROM files')
    return {Path(os.fsdecode(path)): image_id for path, image_id in rows}


def _follow_corrected_paths(project: ProjectEditor, rows: list[InputRow]) -> None:
    """Move each stored file that ``rows`` lack to the path of a new row with the same contents."""
    statement = 'SELECT path, thumbnail FROM files JOIN images ON image_id = id ORDER BY files.rowid'
    stored_names = {Path(os.fsdecode(path)): name for path, name in project.database.execute(statement)}
    row_paths, unlisted_paths = dict.fromkeys(row.path for row in rows), defaultdict(list)
    for path, name in stored_names.items():
        if path not in row_paths:
            unlisted_paths[name].append(path)
    for path in row_paths:
        is_new_file = path not in stored_names and os.path.isfile(path)
        if is_new_file and (old_paths := unlisted_paths[compute_thumbnail_name(path)]):
            statement = 'UPDATE files SET path = ? WHERE path = ?'
            project.database.execute(statement, os.fsencode(path), os.fsencode(old_paths.pop(0)))


def _load_stored_labels(project: ProjectReader) -> StoredLabels:
    names = project.database.query_column('SELECT name FROM categories UNION SELECT name FROM aliases')
    statement = 'SELECT path FROM files JOIN images ON image_id = id WHERE input_label IS NOT NULL'
    return StoredLabels(set(names), {Path(os.fsdecode(path)) for path in project.database.query_column(statement)})


def hash_table(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
