"""Queries on a project."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..utils.bisection import bisect_points, normalize_vectors
from ..utils.errors import InputError
from .database import ID_LIST, Database
from .geometry import select_separating_part
from .records import MIN_IMAGE_COUNT, THUMBNAIL_DIRECTORY, Category, Image, Summary

_MAX_LAYOUT_POINTS = 2000
#: The layout is recomputed once the number of images has changed by this fraction.
_LAYOUT_TOLERANCE = 0.1
_MAX_COMPARED_IMAGES = 100
_CHUNK_SIZE = 8192
_ORDERINGS = {'typical': 'typicality DESC', 'doubtful': 'confidence, typicality'}

_SELECT_IMAGES = """
SELECT image_id, category_id, is_confirmed, confidence,
    (SELECT other.category_id FROM members other WHERE other.category_id = members.runner_up_id),
    (SELECT path FROM files WHERE files.image_id = members.image_id)
FROM members
"""
# With max(), SQLite takes the bare column image_id from the row that has the maximum.
_SELECT_CATEGORIES = """
SELECT id, name, is_named OR confirmed_count > 0, image_count, confirmed_count, mean_confidence,
    (SELECT members.category_id FROM members WHERE members.category_id = nearest_id), image_id
FROM (
    SELECT category_id AS id, count(*) AS image_count, sum(is_confirmed) AS confirmed_count,
        avg(confidence) AS mean_confidence, max(typicality), image_id
    FROM members WHERE {condition} GROUP BY category_id
) JOIN categories USING (id) LEFT JOIN nearest_categories ON nearest_categories.category_id = id ORDER BY id
"""


class ProjectReader:
    """The read-only methods of :class:`~mmpartgcd.discover.project.Project`.

    An image's category is the user's decision if there is one, and otherwise the model's prediction.
    """

    def __init__(self, directory: Path, database: Database) -> None:
        self.directory = directory
        self.database = database

    def get_summary(self) -> Summary:
        with self.database.transaction():
            ((image_count, confirmed_count, categorized_count, category_count),) = self.database.execute(
                'SELECT count(*), count(category_id) FILTER (WHERE is_confirmed), count(category_id), '
                'count(DISTINCT category_id) FROM members'
            )
            return Summary(
                image_count,
                confirmed_count,
                image_count - categorized_count,
                self.database.query_value('SELECT count(*) FROM skipped'),
                category_count,
                self.database.get_setting('edit_count', 0) - self.database.get_setting('clustered_edit_count', 0),
                self.database.query_value('SELECT description FROM history ORDER BY id DESC LIMIT 1'),
            )

    def list_categories(self) -> list[Category]:
        """Return the non-empty categories, by id."""
        return self._select_categories('category_id IS NOT NULL')

    def get_category(self, category_id: int) -> Category:
        for category in self._select_categories('category_id = ?', category_id):
            return category
        raise _create_missing_category_error(category_id)

    def _select_categories(self, condition: str, *parameters: int) -> list[Category]:
        rows = self.database.execute(_SELECT_CATEGORIES.format(condition=condition), *parameters)
        return [Category(category_id, name, bool(is_known), *rest) for category_id, name, is_known, *rest in rows]

    def list_images(
        self, category_id: int | None, offset: int = 0, limit: int | None = None, order: str = 'typical'
    ) -> list[Image]:
        """Return up to ``limit`` images of ``category_id`` (``None``: discarded), from ``offset`` in ``order``."""
        if order not in _ORDERINGS:
            raise InputError(f'order={order!r} must be one of {", ".join(_ORDERINGS)}.')
        clauses = f'WHERE category_id IS ? ORDER BY {_ORDERINGS[order]} LIMIT ? OFFSET ?'
        return self._select_images(clauses, category_id, -1 if limit is None else limit, offset)

    def list_low_confidence_images(self, below: float = 0.5, limit: int | None = None) -> list[Image]:
        """Return the images whose confidence is under ``below``, the least confident first."""
        clauses = 'WHERE confidence < ? ORDER BY confidence LIMIT ?'
        return self._select_images(clauses, below, -1 if limit is None else limit)

    def get_images(self, image_ids: Sequence[int]) -> list[Image]:
        images = {image.id: image for image in self._select_images(f'WHERE image_id IN {ID_LIST}', list(image_ids))}
        if missing := [image_id for image_id in image_ids if image_id not in images]:
            raise InputError(f'image_ids is invalid: the project has no image with id {missing[0]}.')
        return [images[image_id] for image_id in image_ids]

    def _select_images(self, clauses: str, *parameters: object) -> list[Image]:
        rows = self.database.execute(f'{_SELECT_IMAGES} {clauses}', *parameters)
        return [
            Image(image_id, category_id, bool(is_confirmed), confidence, runner_up_id, _get_file_name(path))
            for image_id, category_id, is_confirmed, confidence, runner_up_id, path in rows
        ]

    def list_member_ids(self, category_id: int) -> list[int]:
        """Return the image ids of ``category_id``, by descending typicality."""
        statement = 'SELECT image_id FROM members WHERE category_id = ? ORDER BY typicality DESC'
        if not (image_ids := self.database.query_column(statement, category_id)):
            raise _create_missing_category_error(category_id)
        return image_ids

    def list_neighbors(self, image_id: int) -> list[Image]:
        """Return the nearest neighbors of ``image_id`` at the last clustering, nearest first."""
        neighbor_ids = self._query_image('SELECT neighbor_ids FROM predictions WHERE image_id = ?', image_id)
        statement = 'SELECT value FROM json_each(?) JOIN members ON image_id = value ORDER BY key'
        return self.get_images(self.database.query_column(statement, neighbor_ids))  # undo may restore stale ids

    def list_skipped(self) -> list[tuple[str, str]]:
        """Return the path of each skipped file, with the reason."""
        rows = self.database.execute('SELECT path, reason FROM skipped ORDER BY path')
        return [(os.fsdecode(path), reason) for path, reason in rows]

    def get_thumbnail_path(self, image_id: int) -> Path:
        name = self._query_image('SELECT thumbnail FROM images WHERE id = ?', image_id)
        return self.directory / THUMBNAIL_DIRECTORY / Path(name).name

    def get_original_path(self, image_id: int) -> Path:
        """Return the path of the first file of ``image_id``, which may no longer exist."""
        path = Path(os.fsdecode(self._query_image('SELECT path FROM files WHERE image_id = ?', image_id)))
        return relocate_path(path, Path(self.database.get_setting('directory')), self.directory)

    def _query_image(self, statement: str, image_id: int) -> str:
        if (value := self.database.query_value(statement, image_id)) is None:
            raise InputError(f'image_id is invalid: the project has no image with id {image_id}.')
        return value

    def get_part_maps(self, image_id: int) -> np.ndarray:
        """Return the part maps (T, h, w) in [0, 1] of ``image_id``, over the whole image resized to a square."""
        self.get_images([image_id])
        return self._load_arrays('parts', 'maps', [image_id])[0]

    def load_features(self, image_ids: Sequence[int]) -> np.ndarray:
        """Return the encoder's unit features (N, D) of ``image_ids``."""
        return self._load_arrays('features', 'vector', image_ids)

    def load_embeddings(self, image_ids: Sequence[int]) -> np.ndarray:
        """Return the unit features (N, D) of ``image_ids`` under the whitening of the last clustering."""
        mean, projection = self.database.get_array('mean'), self.database.get_array('projection')
        features = self.load_features(image_ids)
        for start in range(0, len(features), _CHUNK_SIZE):
            chunk = features[start : start + _CHUNK_SIZE]
            chunk[:] = normalize_vectors((chunk - mean) @ projection)
        return features

    def _load_arrays(self, table: str, column: str, image_ids: Sequence[int]) -> np.ndarray:
        encoder = self.database.get_setting('encoder')
        shape = self.database.get_setting(f'shapes:{encoder}')[column]
        statement = f'SELECT image_id, {column} FROM {table} WHERE encoder = ? AND image_id IN {ID_LIST}'
        arrays = np.empty((len(image_ids), *shape), np.float32)
        for start in range(0, len(image_ids), _CHUNK_SIZE):
            chunk_ids = list(image_ids[start : start + _CHUNK_SIZE])
            blobs = dict(self.database.execute(statement, encoder, chunk_ids))
            data = b''.join(blobs[image_id] for image_id in chunk_ids)
            arrays[start : start + len(chunk_ids)] = np.frombuffer(data, '<f2').reshape(-1, *shape)
        return arrays

    def find_separating_part(self, category_id: int, other_id: int) -> int:
        """Return the index of the part that best separates the typical images of ``category_id`` and ``other_id``."""
        first, second = (
            self._load_arrays('parts', 'vectors', self.list_member_ids(each)[:_MAX_COMPARED_IMAGES])
            for each in (category_id, other_id)
        )
        return select_separating_part(first, second)

    def propose_split(self, category_id: int) -> tuple[list[int], list[int]]:
        """Bisect ``category_id`` into two lists of image ids, the larger first, each by descending typicality."""
        image_ids = self.list_member_ids(category_id)
        if len(image_ids) < 2:
            raise InputError(
                f'Cannot split category_id={category_id} ({self.get_category(category_id).name!r}): it has '
                'only one image, expected at least 2.'
            )
        larger, smaller = bisect_points(self.load_embeddings(image_ids))
        return [image_ids[index] for index in larger], [image_ids[index] for index in smaller]

    def get_layout(self) -> list[tuple[int, float, float]]:
        """Return ``(image_id, x, y)`` in the unit square for a sample of the images. The result is cached."""
        image_ids = self.database.query_column('SELECT image_id FROM members WHERE category_id IS NOT NULL')
        cached = self.database.get_setting('layout', {'image_count': 0, 'points': []})
        is_stale = abs(len(image_ids) - cached['image_count']) > _LAYOUT_TOLERANCE * cached['image_count']
        if is_stale and len(image_ids) >= MIN_IMAGE_COUNT:
            import torch

            from ..visualization.tsne import compute_tsne_layout

            indices = np.linspace(0, len(image_ids) - 1, min(len(image_ids), _MAX_LAYOUT_POINTS)).round()
            sample_ids = [image_ids[int(index)] for index in indices]
            coordinates = compute_tsne_layout(torch.from_numpy(self.load_embeddings(sample_ids)), max_iter=500).tolist()
            points = [(image_id, x, y) for image_id, (x, y) in zip(sample_ids, coordinates, strict=True)]
            cached = {'image_count': len(image_ids), 'points': points}
            if not self.database.query_value('PRAGMA query_only'):
                self.database.set_settings(layout=cached)
        present_ids = set(image_ids)
        return [(image_id, x, y) for image_id, x, y in cached['points'] if image_id in present_ids]


def relocate_path(path: Path, old_directory: Path, new_directory: Path) -> Path:
    """Return the new location of ``path`` if it moved with its project from ``old_directory``, else ``path``."""
    if old_directory == new_directory or path.anchor != old_directory.anchor:
        return path
    moved = Path(os.path.normpath(new_directory / os.path.relpath(path, old_directory)))
    # A project that moved alone may be beside another file with the same relative path.
    is_moved = moved.exists() and (not path.exists() or path.stat().st_size == moved.stat().st_size)
    return moved if is_moved else path


def _create_missing_category_error(category_id: int) -> InputError:
    return InputError(
        f'category_id is invalid: the project has no category with id {category_id} that contains images.'
    )


def _get_file_name(path: bytes) -> str:
    return os.path.basename(path).decode(errors='replace')
