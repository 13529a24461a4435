"""Adding images and their features to a project's database."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..utils.errors import InputError
from ..utils.files import write_atomically
from .database import Database
from .encoder_config import find_model_path, get_staged_model_path
from .file_changes import match_retagged_files
from .project import Project
from .records import MODEL_FILE, THUMBNAIL_DIRECTORY, EncodedImages
from .thumbnails import make_thumbnails


def read_images(
    project: Project, paths: Sequence[Path], directory: Path | None = None
) -> tuple[dict[Path, str], dict[Path, str]]:
    """Call :func:`make_thumbnails` on ``paths`` and report unreadable files. Raise if no file is readable.

    ``directory`` defaults to that of ``project``. Any other gets no thumbnails of images that ``project`` has assigned.
    A retagged file has the name under which ``project`` stores it.
    """
    statement = 'SELECT thumbnail FROM files JOIN members USING (image_id) JOIN images ON image_id = id'
    assigned_names = set(project.database.query_column(statement)) if directory else ()
    directory = directory or project.directory / THUMBNAIL_DIRECTORY
    thumbnails, skipped = make_thumbnails(paths, directory, assigned_names)
    for path, reason in skipped.items():
        print(f'Skipped {path}: {reason}', file=sys.stderr)
    if not thumbnails:
        raise InputError(
            f'None of the {len(paths)} images can be read, paths[:3]={[str(path) for path in list(paths)[:3]]}. Check '
            'their paths and formats.'
        )
    return match_retagged_files(project, thumbnails, directory), skipped


def register_images(database: Database, thumbnails: Sequence[str]) -> dict[str, int]:
    """Assign an image id to each new name in ``thumbnails``, and return the ids of all thumbnails in ``database``."""
    names = [(name,) for name in sorted(set(thumbnails))]
    database.execute_many('INSERT OR IGNORE INTO images (thumbnail) VALUES (?)', names)
    return dict(database.execute('SELECT thumbnail, id FROM images'))


def register_files(
    database: Database, image_ids: dict[Path, int], skipped: dict[Path, str], replace: bool = False
) -> None:
    """Store ``image_ids`` and the ``skipped`` reasons, both keyed by path. ``replace`` deletes all other records."""
    files = [(os.fsencode(path), image_id) for path, image_id in image_ids.items()]
    if replace:
        removed = set(database.execute('SELECT path FROM files')) - {(path,) for path, _ in files}
        database.execute_many('DELETE FROM files WHERE path = ?', removed)
        database.execute('DELETE FROM skipped')
    database.execute_many(
        'INSERT INTO files VALUES (?, ?, NULL) ON CONFLICT DO UPDATE SET image_id = excluded.image_id', files
    )
    reasons = [(os.fsencode(path), reason.encode(errors='replace').decode()) for path, reason in skipped.items()]
    database.upsert_rows('skipped', reasons)
    database.execute('DELETE FROM skipped WHERE path IN (SELECT path FROM files)')


def store_encoded_images(database: Database, encoder_key: str, image_ids: Sequence[int], batch: EncodedImages) -> None:
    features, parts, maps = (array.astype('<f2') for array in batch)
    shapes = {'vector': features.shape[1:], 'vectors': parts.shape[1:], 'maps': maps.shape[1:]}
    keys = list(enumerate(image_ids))
    with database.transaction():
        database.set_settings(**{f'shapes:{encoder_key}': shapes})
        database.upsert_rows('features', [(encoder_key, key, features[row].tobytes()) for row, key in keys])
        database.upsert_rows(
            'parts', [(encoder_key, key, parts[row].tobytes(), maps[row].tobytes()) for row, key in keys]
        )


def embed_missing_images(
    project: Project, image_ids: dict[str, int], encoder_key: str, model_config: dict | None = None
) -> None:
    """Encode those of ``image_ids``, by thumbnail name, that have no features under ``encoder_key``.

    Each batch is committed, so an interrupted call can resume. A new encoder is built from ``model_config`` and
    saved beside the current one, which stays in use until :func:`activate_encoder`.
    """
    database, directory = project.database, project.directory
    embedded_ids = set(database.query_column('SELECT image_id FROM features WHERE encoder = ?', encoder_key))
    names = [name for name in sorted(image_ids) if image_ids[name] not in embedded_ids]
    if not names:
        return
    from .encoder import Encoder
    from .encoder_inputs import split_batches

    paths = [directory / THUMBNAIL_DIRECTORY / name for name in names]
    staged_path, cached_stages = get_staged_model_path(directory, encoder_key), {}
    if model_config is None or staged_path.exists() or encoder_key == database.get_setting('encoder'):
        encoder = Encoder.load(find_model_path(directory, encoder_key))
    else:
        encoder = Encoder(model_config)
        cached_stages = encoder.init_neck(paths)
        encoder.save(staged_path)
    with tqdm(desc='Embedding images', total=len(paths), delay=2) as progress:
        for batch in split_batches(paths):
            encoded = encoder.encode_images(batch, cached_stages.pop(batch[0], None))
            store_encoded_images(database, encoder_key, [image_ids[path.name] for path in batch], encoded)
            progress.update(len(batch))


def activate_encoder(project: Project) -> None:
    """Rename the committed encoder's file to ``model.pth``, and delete the stored outputs of other encoders."""
    encoder_key = project.database.get_setting('encoder')
    with project.database.transaction():
        for table in ('features', 'parts'):
            project.database.execute(f'DELETE FROM {table} WHERE encoder != ?', encoder_key)
    find_model_path(project.directory, encoder_key).replace(project.directory / MODEL_FILE)
    for path in project.directory.glob(get_staged_model_path(project.directory, '?' * len(encoder_key)).name):
        path.unlink()


def copy_project(source: Project, destination: Project) -> None:
    """Initialize ``destination`` from the features, categories and decisions of ``source``."""
    encoder_key = source.database.get_setting('encoder')
    with (
        find_model_path(source.directory, encoder_key).open('rb') as model_file,
        write_atomically(get_staged_model_path(destination.directory, encoder_key)) as copy,
    ):
        shutil.copyfileobj(model_file, copy)
    source.database.copy_to(destination.database)
    destination.relocate_files(source.directory)
