"""Undoable writes to a project."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .database import ID_LIST
from .reader import ProjectReader

#: The tables that an undo restores, each with its primary key.
_PRIMARY_KEYS = {
    'decisions': 'image_id',
    'predictions': 'image_id',
    'categories': 'id',
    'aliases': 'name',
    'answers': 'key',
}
_MAX_UNDO_STEPS = 1000


class EditHistory(ProjectReader):
    """The undo methods of :class:`~mmpartgcd.discover.project.Project`."""

    #: ``(table, keys, rows)`` from before each change of the edit in progress.
    _previous_rows: list[tuple[str, list, list]] | None = None

    @contextmanager
    def record_edit(self, description: str) -> Iterator[None]:
        """Record the edits in this context as one undo step named ``description``. Nested contexts share that step."""
        with self.database.transaction():
            if self._previous_rows is not None:
                yield
                return
            self._previous_rows = []
            try:
                yield
                step = self.database.query_value(
                    'INSERT INTO history VALUES (NULL, ?, ?) RETURNING id', description, self._previous_rows
                )
                self.database.execute('DELETE FROM history WHERE id <= ?', step - _MAX_UNDO_STEPS)
                self._increment_edit_count()
            finally:
                self._previous_rows = None

    def _increment_edit_count(self) -> int:
        edit_count = self.database.get_setting('edit_count', 0) + 1
        self.database.set_settings(edit_count=edit_count)
        return edit_count

    def _save_rows(self, table: str, keys: list) -> None:
        assert self._previous_rows is not None
        rows = self.database.execute(f'SELECT * FROM {table} WHERE {_PRIMARY_KEYS[table]} IN {ID_LIST}', keys)
        self._previous_rows.append((table, keys, rows))

    def _replace_rows(self, table: str, keys: list, rows: Sequence[Sequence]) -> None:
        self.database.execute(f'DELETE FROM {table} WHERE {_PRIMARY_KEYS[table]} IN {ID_LIST}', keys)
        self.database.upsert_rows(table, rows)

    def write_rows(self, table: str, keys: list, rows: Sequence[Sequence]) -> None:
        """Within :meth:`record_edit`, replace the rows of ``table`` that have ``keys`` by ``rows``."""
        self._save_rows(table, keys)
        self._replace_rows(table, keys, rows)
        if table == 'decisions':
            # Reclustering adapts the predictions to this edit, so undoing it must restore them too.
            self._save_rows('predictions', keys)
            self.database.update_members(keys)

    def copy_image_history(self, new_ids: dict[int, int]) -> None:
        """Make each undo step restore the image ``new_ids[old_id]`` to the rows that it saved for ``old_id``."""
        replaced_ids = set(new_ids.values())
        for step, text in self.database.execute('SELECT id, previous_rows FROM history') if new_ids else ():
            changes = json.loads(text)
            for table, keys, rows in changes:
                if _PRIMARY_KEYS[table] == 'image_id':
                    copied_rows = [[new_ids[key], *values] for key, *values in rows if key in new_ids]
                    copied_keys = [new_ids[key] for key in keys if key in new_ids]
                    rows[:] = [row for row in rows if row[0] not in replaced_ids] + copied_rows
                    keys[:] = [key for key in keys if key not in replaced_ids] + copied_keys
            self.database.execute('UPDATE history SET previous_rows = ? WHERE id = ?', changes, step)

    def undo_last_edit(self) -> str | None:
        """Revert the last edit and return its description, or ``None`` if there is none."""
        with self.database.transaction():
            steps = self.database.execute(
                'DELETE FROM history WHERE id = (SELECT max(id) FROM history) RETURNING description, previous_rows'
            )
            for description, previous_rows in steps:
                for table, keys, rows in reversed(json.loads(previous_rows)):
                    self._replace_rows(table, keys, rows)
                    if _PRIMARY_KEYS[table] == 'image_id':
                        self.database.update_members(keys)
                self._increment_edit_count()
                return description
            return None
