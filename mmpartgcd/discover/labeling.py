"""Recording the labels of input rows as decisions."""

import json
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ..utils.errors import InputError
from .checksum import DIGEST_LENGTH
from .database import ID_LIST, Database
from .editor import ProjectEditor
from .label_sources import InputRow
from .names import GENERATED_NAME, NameIndex


def restore_changed_paths(database: Database, rows: Iterable[InputRow]) -> None:
    """Restore, by image digest, the paths of ``rows`` that Replace All or a project move has invalidated."""
    files = database.execute('SELECT path, thumbnail FROM files JOIN images ON image_id = id ORDER BY path')
    known_paths = {os.fsdecode(path) for path, _ in files}
    paths_by_digest = defaultdict(list)
    for path, thumbnail in files:
        paths_by_digest[thumbnail[:DIGEST_LENGTH]].append(Path(os.fsdecode(path)))
    # Formats 1 and 2 have no digests, and escape a name that is not Unicode with backslashes.
    escaped_paths = {path.encode(errors='backslashreplace').decode().replace('\\', '/'): path for path in known_paths}
    for row in rows:
        if str(row.path) in known_paths:
            continue
        if str(row.path) in escaped_paths:
            row.path = Path(escaped_paths[str(row.path)])
        elif row.image_digest in paths_by_digest and not os.path.exists(row.path):
            # Identical files have one digest, so prefer the path whose last components match.
            row.path = max(paths_by_digest[row.image_digest], key=partial(_compare_components, row.path))


def _compare_components(first: Path, second: Path) -> list[bool]:
    return list(map(operator.eq, reversed(first.parts), reversed(second.parts), strict=False))


def select_row_per_image[Key](keyed_rows: Iterable[tuple[Key, InputRow]]) -> dict[Key, InputRow]:
    """Select one of ``keyed_rows`` per image key, by precedence: edited, then labelled, then unlabelled."""

    def get_precedence(row: InputRow) -> tuple[bool, bool]:
        return row.is_edited, bool(row.label or row.is_discarded)

    selected: dict[Key, InputRow] = {}
    for key, row in keyed_rows:
        other = selected.setdefault(key, row)
        if get_precedence(row) > get_precedence(other):
            selected[key] = row
        elif get_precedence(row) == get_precedence(other) and _casefold_label(row) != _casefold_label(other):
            raise InputError(
                f'{other.path} and {row.path} are the same image with different labels, {other.label!r} and '
                f'{row.label!r}. Expected one label per image; remove one of the two files or rows.'
            )
    return selected


def _casefold_label(row: InputRow) -> str:
    return (row.label or '').casefold()


def store_user_columns(database: Database, rows: list[InputRow]) -> None:
    """Store the ``user_columns`` of ``rows`` in ``database``, so that they are written to ``assignments.csv``.

    The rows of an ``assignments.csv`` replace the stored columns. Those of any other table are merged with them.
    """
    used_names = {name for row in rows for name, cell in row.user_columns.items() if cell}
    updates = []
    for row in rows:
        cells = {name: cell for name, cell in row.user_columns.items() if name in used_names}
        updates.append((row.is_assignment, json.dumps(cells), os.fsencode(row.path)))
    database.execute_many(
        "UPDATE files SET user_columns = json_patch(iif(?, '{}', ifnull(user_columns, '{}')), ?) WHERE path = ?",
        updates,
    )


def apply_table_edits(project: ProjectEditor, rows: dict[int, InputRow]) -> None:
    """Record the edited ``rows``, by image id, of the project's ``assignments.csv`` as one undo step.

    The user may save the table several times before it is rewritten. The previous import is then replaced if it is
    the last undo step. Otherwise only the rows changed since that import are recorded, preserving later decisions.
    """
    database, last_step_statement = project.database, 'SELECT max(id) FROM history'
    edits = {image_id: [row.label, row.is_discarded] for image_id, row in rows.items() if row.is_edited}
    last_step, imported_items = database.get_setting('last_import') or (None, [])
    imported = dict(imported_items)
    if last_step and last_step == database.query_value(last_step_statement) and imported.keys() <= rows.keys():
        project.undo_last_edit()
        imported = {}
    applied = {image_id: row for image_id, row in rows.items() if edits.get(image_id) != imported.get(image_id)}
    if applied:
        with project.record_edit(f'Import {len(applied)} edited rows'):
            _record_rows(project, rows, applied, 'user')
    step = database.query_value(last_step_statement) if applied and not imported else None
    database.set_settings(last_import=(step, list(edits.items())))


def apply_input_labels(project: ProjectEditor, rows: dict[int, InputRow]) -> None:
    """Replace the labels of an earlier run by those of ``rows``, by image id, and clear the undo history.

    A label that the user changed or removed in ``project`` is not restored, unless the input label has since changed.
    """
    database = project.database
    previous_labels = dict(database.execute('SELECT id, input_label FROM images'))
    statement = "SELECT image_id, category_id FROM decisions WHERE source = 'input' AND group_id IS NULL"
    input_decisions = dict(database.execute(statement))
    overridden_ids = {image_id for image_id, label in previous_labels.items() if label} - input_decisions.keys()
    overridden_ids.update(
        database.query_column("SELECT image_id FROM decisions WHERE source = 'user' AND group_id IS NULL")
    )
    applied = {}
    for image_id, row in rows.items():
        is_overridden = image_id in overridden_ids and row.label == previous_labels[image_id]
        if row.is_edited or ((row.label or row.is_discarded) and not is_overridden):
            applied[image_id] = row
    # After a rename, another category may have the name of a class directory.
    class_ids = {previous_labels[image_id]: category_id for image_id, category_id in input_decisions.items()}
    with project.record_edit('Read the input labels'):
        database.execute(f"DELETE FROM decisions WHERE source = 'input' AND image_id NOT IN {ID_LIST}", list(applied))
        _record_rows(project, rows, applied, 'input', class_ids)
    input_labels = dict.fromkeys(input_decisions)
    for image_id, row in rows.items():
        # An assignments.csv has the user's corrections, so it does not replace the label of a class directory.
        input_labels[image_id] = (row.is_assignment and previous_labels[image_id]) or row.label
    database.execute_many('UPDATE images SET input_label = ?2 WHERE id = ?1', input_labels.items())
    database.execute('DELETE FROM history')


def _record_rows(
    project: ProjectEditor,
    rows: dict[int, InputRow],
    applied: dict[int, InputRow],
    source: str,
    class_ids: dict[str, int] | None = None,
) -> None:
    """Record ``applied``, a subset of ``rows``, as decisions. ``class_ids`` maps earlier input labels to ids."""
    database = project.database
    project.remove_aliases(row.label for row in applied.values() if row.label and row.has_new_name)
    former_ids = dict(database.execute('SELECT image_id, category_id FROM members'))
    category_edits = {
        image_id: row.label
        for image_id, row in applied.items()
        if row.is_category_edit and row.label and former_ids.get(image_id)
    }
    _rename_edited_categories(project, rows, Counter((former_ids[key], label) for key, label in category_edits.items()))
    names = NameIndex(database)
    labels = _resolve_labels(names, applied, class_ids or {})
    _group_predicted_rows(project, names, rows, applied)
    project.write_rows('decisions', [image_id for image_id in applied if image_id not in labels], [])
    unchanged = set(database.execute('SELECT image_id, category_id FROM decisions WHERE group_id IS NULL'))
    changed = dict(item for item in labels.items() if item not in unchanged)
    # A correction in an assignments.csv is the user's decision, and outlasts the table. Without the column
    # "checksum", every labelled row counts as edited.
    corrected_ids = {
        key for key in changed if applied[key].is_edited and (applied[key].image_digest or key in former_ids)
    }
    project.set_labels({key: changed[key] for key in changed.keys() - corrected_ids}, source)
    project.set_labels({key: changed[key] for key in corrected_ids})
    for former_id, category_id in {(former_ids[key], labels[key]) for key in category_edits}:
        if category_id and not database.query_value('SELECT 1 FROM members WHERE category_id = ? LIMIT 1', former_id):
            project.redirect_category(former_id, category_id)


def _resolve_labels(names: NameIndex, rows: dict[int, InputRow], class_ids: dict[str, int]) -> dict[int, int | None]:
    """Return the category id of each labelled row of ``rows``, or ``None`` if discarded. Create missing categories."""
    labels: dict[int, int | None] = {}
    for image_id, row in rows.items():
        if row.is_discarded:
            labels[image_id] = None
        elif row.label and row.label in class_ids and not row.is_assignment:
            labels[image_id] = class_ids[row.label]
    keys = {key: (row.is_typed, row.label) for key, row in rows.items() if row.label and key not in labels}
    # Directory names come first, and then the more frequent spellings, so that a variant in case finds them.
    counts = Counter(keys.values())
    totals = Counter(label.casefold() for _, label in counts.elements())
    spellings = sorted(counts, key=lambda key: (key[0], totals[key[1].casefold()] - counts[key], key[1]))
    category_ids = {key: names.find_or_create_category(key[1], ignore_case=key[0]) for key in spellings}
    return labels | {image_id: category_ids[key] for image_id, key in keys.items()}


def _group_predicted_rows(
    project: ProjectEditor, names: NameIndex, rows: dict[int, InputRow], applied: dict[int, InputRow]
) -> None:
    """Record the predicted ``rows`` of selected categories as group decisions, which remain unconfirmed.

    The selected categories have a generated name that ``applied`` uses, or a user-defined name absent from ``names``.
    """
    used_names = {row.label.casefold() for row in applied.values() if row.label and GENERATED_NAME.fullmatch(row.label)}
    decided_ids = set(project.database.query_column('SELECT image_id FROM decisions'))
    groups = defaultdict(list)
    for image_id, row in rows.items():
        if not row.prediction or image_id in decided_ids or image_id in applied:
            continue
        if row.prediction in used_names or (row.is_in_named_group and not names.find_category(row.prediction)):
            groups[row.prediction].append(image_id)
    for name, image_ids in groups.items():
        project.set_group(image_ids, names.find_or_create_category(name))


def _rename_edited_categories(project: ProjectEditor, rows: dict[int, InputRow], row_counts: Counter) -> None:
    """Rename each category whose ``rows`` all have one new name. ``row_counts`` is keyed by (category id, name)."""
    used_names = {row.label or row.prediction for row in rows.values()}
    for (category_id, label), _ in row_counts.most_common():
        name = project.get_category(category_id).name
        if name not in used_names and NameIndex(project.database).find_category(label) in (None, category_id):
            project.rename_category(category_id, label)
