"""Identifying a project's images after their files were retagged, moved, rotated or replaced."""

import filecmp
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from .database import Database
from .history import EditHistory
from .reader import ProjectReader
from .records import THUMBNAIL_DIRECTORY
from .thumbnails import compute_thumbnail_name, make_thumbnails

_COMPARISON_SIZE = (16, 16)
#: The mean absolute difference in 8-bit levels. JPEG and resampling errors are mostly below 1.
_MAX_ROTATION_ERROR = 3


def match_retagged_files(project: ProjectReader, thumbnails: dict[Path, str], directory: Path) -> dict[Path, str]:
    """Return ``thumbnails``, with the stored name for each file that differs from a stored image only in metadata.

    Args:
        thumbnails: The name of each file's thumbnail in ``directory``.
    """
    stored_directory = project.directory / THUMBNAIL_DIRECTORY
    files = project.database.execute('SELECT path, thumbnail FROM files JOIN images ON image_id = id ORDER BY id')
    names_by_path, stored_names = dict(files), set(project.database.query_column('SELECT thumbnail FROM images'))
    new_thumbnails = {path: name for path, name in thumbnails.items() if name not in stored_names}
    names_by_size = defaultdict(list)
    for _, name in files if new_thumbnails else ():
        with suppress(FileNotFoundError):  # a project that starts from another's table has none of its thumbnails
            names_by_size[(stored_directory / name).stat().st_size].append(name)
    matches = {}
    for path, name in new_thumbnails.items():
        candidates = names_by_size[(directory / name).stat().st_size]
        if equal := [other for other in candidates if filecmp.cmp(stored_directory / other, directory / name, False)]:
            previous_name = names_by_path.get(os.fsencode(path), '')
            matches[path] = previous_name if previous_name in equal else equal[0]
    return thumbnails | matches


def find_replaced_files(project: ProjectReader, thumbnails: dict[Path, str]) -> list[Path]:
    """Return the files that differ from their stored image by more than metadata or a rotation.

    Args:
        thumbnails: The name of each file's thumbnail in ``project``.
    """
    with ThreadPoolExecutor() as pool:
        current_names = dict(zip(thumbnails, pool.map(compute_thumbnail_name, thumbnails), strict=True))
    changed_paths = [path for path, name in thumbnails.items() if current_names[path] != name]
    with tempfile.TemporaryDirectory() as directory:
        names, unreadable = make_thumbnails(changed_paths, Path(directory))
        replaced_paths = list(unreadable)
        for path, name in names.items():
            stored_path = project.directory / THUMBNAIL_DIRECTORY / thumbnails[path]
            new_path = Path(directory, name)
            if not (filecmp.cmp(stored_path, new_path, False) or _is_rotation(stored_path, new_path)):
                replaced_paths.append(path)
    return replaced_paths


@contextmanager
def preserve_user_columns(database: Database) -> Iterator[None]:
    """Keep the user columns of each image that loses them with its file, and restore them once it has a file again."""
    statement = 'SELECT CAST(image_id AS TEXT), user_columns FROM files WHERE user_columns IS NOT NULL'
    columns_by_id = database.get_setting('detached_user_columns', {}) | dict(database.execute(statement))
    yield
    attached_ids = set(database.query_column(statement))
    updates = [(columns, image_id) for image_id, columns in columns_by_id.items() if image_id not in attached_ids]
    database.execute_many('UPDATE files SET user_columns = ? WHERE image_id = ?', updates)
    attached_ids = set(database.query_column(statement))
    database.set_settings(detached_user_columns={key: columns for columns, key in updates if key not in attached_ids})


def update_changed_files(project: EditHistory, image_ids: dict[Path, int]) -> None:
    """Within a transaction, update the stored files that were moved to, or replaced at, the paths of ``image_ids``.

    A moved or rotated image keeps its decision, undo steps and user columns. A replacement at its path has none.
    """
    database, current_ids = project.database, {os.fsencode(path): image_id for path, image_id in image_ids.items()}
    rows = database.execute('SELECT rowid, path, image_id, user_columns FROM files')
    stored_ids, new_paths = {path: image_id for _, path, image_id, _ in rows}, defaultdict(list)
    for path, image_id in current_ids.items():
        if stored_ids.get(path) != image_id:
            new_paths[image_id].append(path)
    moved_rows, rotated_ids = [], {}
    for row_id, path, image_id, user_columns in rows:
        is_replaced = current_ids.get(path, image_id) != image_id
        if is_replaced and _transfer_rotated_decision(project, image_id, current_ids[path]):
            rotated_ids[image_id] = current_ids[path]
        elif new_paths[image_id] and (is_replaced or not os.path.exists(path)):
            moved_rows.append((row_id, new_paths[image_id].pop(0), image_id, user_columns))
        elif is_replaced:
            database.execute('UPDATE files SET user_columns = NULL WHERE path = ?', path)
            print(f'{os.fsdecode(path)} has changed, and is treated as a new image.', file=sys.stderr)
    database.execute_many('REPLACE INTO files (rowid, path, image_id, user_columns) VALUES (?, ?, ?, ?)', moved_rows)
    project.copy_image_history(rotated_ids)


def _transfer_rotated_decision(project: ProjectReader, old_id: int, new_id: int) -> bool:
    """Return whether the image ``new_id`` is a rotation of ``old_id``, and if so, give it that image's decision."""
    database, statement = project.database, 'SELECT thumbnail, input_label FROM images WHERE id = ?'
    (old_name, input_label), (new_name, _) = (database.execute(statement, each)[0] for each in (old_id, new_id))
    directory = project.directory / THUMBNAIL_DIRECTORY
    if not ((directory / old_name).is_file() and _is_rotation(directory / old_name, directory / new_name)):
        return False
    database.execute('DELETE FROM decisions WHERE image_id = ?', new_id)
    statement = 'INSERT INTO decisions SELECT ?, category_id, group_id, run, source FROM decisions WHERE image_id = ?'
    database.execute(statement, new_id, old_id)
    database.execute('UPDATE images SET input_label = ? WHERE id = ?', input_label, new_id)
    return True


def _is_rotation(first: Path, second: Path) -> bool:
    """Return whether the image ``second`` is the image ``first``, rotated by 90, 180 or 270 degrees."""
    first_pixels, second_pixels = (
        np.asarray(Image.open(path).resize(_COMPARISON_SIZE, Image.Resampling.BOX), int) for path in (first, second)
    )
    errors = [np.abs(np.rot90(first_pixels, turn_count) - second_pixels).mean() for turn_count in range(4)]
    return min(errors[1:]) < min(_MAX_ROTATION_ERROR, errors[0] / 2)
