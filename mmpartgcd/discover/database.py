"""The SQLite database of a project: its schema, transactions and settings."""

import io
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..utils.errors import InputError
from .records import FORMAT_VERSION

#: The SQL list of the ids in one parameter, a JSON array. It has no limit on the number of ids.
ID_LIST = '(SELECT value FROM json_each(?))'
#: The ``decisions.group_id`` of images that do not anchor their category.
NO_ANCHOR_GROUP = 0
_BUSY_TIMEOUT_SECONDS = 120

_SCHEMA = f"""
PRAGMA page_size = 16384;
BEGIN;
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE arrays (key TEXT PRIMARY KEY, value BLOB NOT NULL);

-- Inputs. Paths are bytes, because a file name need not be valid Unicode.
CREATE TABLE images (id INTEGER PRIMARY KEY, thumbnail TEXT UNIQUE NOT NULL, input_label TEXT);
CREATE TABLE files (path BLOB PRIMARY KEY, image_id INTEGER NOT NULL, user_columns TEXT);
CREATE INDEX files_by_image ON files (image_id);
CREATE TABLE skipped (path BLOB PRIMARY KEY, reason TEXT NOT NULL);

-- The encoder's output, as float16 arrays. `encoder` is the digest of its config.
CREATE TABLE features (encoder TEXT, image_id INTEGER, vector BLOB NOT NULL, PRIMARY KEY (encoder, image_id));
CREATE TABLE parts (encoder TEXT, image_id INTEGER, vectors BLOB, maps BLOB, PRIMARY KEY (encoder, image_id));

-- The user's decisions. A NULL category_id discards the image. A NULL group_id confirms it; otherwise the image was
-- part of a group that the user named, merged or split, and the next clustering may move it. Each group but
-- group {NO_ANCHOR_GROUP} holds its most typical images in the category.
CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT NOT NULL, is_named INTEGER NOT NULL);
CREATE TABLE aliases (name TEXT PRIMARY KEY, category_id INTEGER NOT NULL);
CREATE TABLE decisions (
    image_id INTEGER PRIMARY KEY, category_id INTEGER, group_id INTEGER, run INTEGER NOT NULL, source TEXT NOT NULL
);
CREATE TABLE answers (key TEXT PRIMARY KEY);
CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, previous_rows TEXT NOT NULL);

-- The model's predictions. `prototype` is the index of the image's cluster, of which a category has one or more.
CREATE TABLE predictions (
    image_id INTEGER PRIMARY KEY, category_id INTEGER, runner_up_id INTEGER, confidence REAL NOT NULL,
    typicality REAL NOT NULL, stability REAL NOT NULL, prototype INTEGER NOT NULL, neighbor_ids TEXT NOT NULL,
    run INTEGER NOT NULL
);
CREATE TABLE nearest_categories (category_id INTEGER PRIMARY KEY, nearest_id INTEGER NOT NULL);
CREATE TABLE questions (id INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL);

-- Derived from decisions and predictions, and indexed for paging.
CREATE TABLE members (
    image_id INTEGER PRIMARY KEY, category_id INTEGER, is_confirmed INTEGER NOT NULL, confidence REAL NOT NULL,
    runner_up_id INTEGER, typicality REAL NOT NULL
);
CREATE INDEX members_by_category ON members (category_id, typicality, is_confirmed, confidence);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_DERIVE_MEMBERS = """
INSERT INTO members
SELECT image_id, category, is_confirmed, iif(is_confirmed, 1.0, confidence),
    iif(category IS predicted, runner_up_id, predicted), iif(category IS predicted, typicality, typicality - 1)
FROM (
    SELECT p.image_id, p.category_id AS predicted, p.runner_up_id, p.confidence, p.typicality,
        d.image_id IS NOT NULL AND d.group_id IS NULL AS is_confirmed,
        iif(d.image_id IS NOT NULL AND (d.group_id IS NULL OR d.run >= p.run), d.category_id, p.category_id) AS category
    FROM predictions p LEFT JOIN decisions d USING (image_id)
    WHERE EXISTS (SELECT 1 FROM files WHERE files.image_id = p.image_id)
)
"""


class Database:
    """A thread-safe SQLite connection. The journal keeps the file consistent after SIGKILL or a full disk.

    Args:
        path: The database file, which is created if it is missing. ``None`` opens a temporary database.
        read_only: Reject every write, and never create the file.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self.path = path
        self._mutex = threading.RLock()
        uri = f'{path.as_uri()}?mode={"rw" if read_only else "rwc"}' if path else ''
        with self._lock_connection():
            self._connection = sqlite3.connect(
                uri, uri=True, autocommit=True, check_same_thread=False, timeout=_BUSY_TIMEOUT_SECONDS
            )
            # Unlike mode=ro, this lets a reader roll back the journal of a killed writer.
            self.execute(f'PRAGMA query_only = {read_only}')
            version = self.query_value('PRAGMA user_version')
            if version == 0 and not read_only:
                self._connection.executescript(_SCHEMA)
            elif version not in (0, FORMAT_VERSION):  # 0: a writer was killed before it committed the schema
                raise InputError(f'{path} has format {version}, expected {FORMAT_VERSION}. Upgrade mmpartgcd.')

    @property
    def has_predictions(self) -> bool:
        has_schema = self.query_value('PRAGMA user_version') != 0
        return has_schema and self.query_value('SELECT 1 FROM predictions LIMIT 1') is not None

    @contextmanager
    def _lock_connection(self) -> Iterator[None]:
        try:
            with self._mutex:
                yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise
            raise InputError(
                f'Cannot access {self.path}: {error}. Free disk space, check its permissions, or restore a backup.'
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all writes of the block, or none. Nested contexts share the outermost transaction."""
        with self._lock_connection():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute('BEGIN')
            try:
                yield
                self._connection.execute('COMMIT')
            finally:
                if self._connection.in_transaction:
                    self._connection.execute('ROLLBACK')

    def execute(self, statement: str, *parameters: Any) -> list[tuple]:
        """Run ``statement`` and return its rows. A list parameter is passed as JSON, for :data:`ID_LIST`."""
        encoded = [json.dumps(value) if isinstance(value, list) else value for value in parameters]
        with self._lock_connection():
            return self._connection.execute(statement, encoded).fetchall()

    def query_column(self, statement: str, *parameters: Any) -> list:
        return [row[0] for row in self.execute(statement, *parameters)]

    def query_value(self, statement: str, *parameters: Any) -> Any:
        """Run ``statement`` and return the first column of its first row, or ``None`` if it returns no row."""
        return next(iter(self.query_column(statement, *parameters)), None)

    def execute_many(self, statement: str, rows: Iterable[Sequence]) -> None:
        with self.transaction():
            self._connection.executemany(statement, rows)

    def upsert_rows(self, table: str, rows: Sequence[Sequence]) -> None:
        """Insert whole ``rows`` into ``table``, replacing those with the same primary key."""
        if rows:
            self.execute_many(f'REPLACE INTO {table} VALUES ({", ".join("?" * len(rows[0]))})', rows)

    def get_setting(self, key: str, default: Any = None) -> Any:
        value = self.query_value('SELECT value FROM settings WHERE key = ?', key)
        return default if value is None else json.loads(value)

    def set_settings(self, **values: Any) -> None:
        self.upsert_rows('settings', [(key, json.dumps(value)) for key, value in values.items()])

    def get_array(self, key: str) -> np.ndarray:
        return np.load(io.BytesIO(self.query_value('SELECT value FROM arrays WHERE key = ?', key)))

    def set_arrays(self, **arrays: np.ndarray) -> None:
        for key, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, array)
            self.upsert_rows('arrays', [(key, buffer.getvalue())])

    def update_members(self, image_ids: list[int] | None = None) -> None:
        """Derive the ``members`` rows of ``image_ids`` (default: all images) from decisions and predictions."""
        condition, parameters = ('', []) if image_ids is None else (f'WHERE image_id IN {ID_LIST}', [image_ids])
        with self.transaction():
            self.execute(f'DELETE FROM members {condition}', *parameters)
            self.execute(f'{_DERIVE_MEMBERS} {condition}', *parameters)

    def copy_to(self, destination: Database) -> None:
        with self._lock_connection(), destination._lock_connection():
            self._connection.backup(destination._connection)

    def close(self) -> None:
        with self._mutex:
            self._connection.close()
