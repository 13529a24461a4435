"""Exporting a project as a directory tree, a CSV file or a FiftyOne dataset."""

import base64
import io
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..utils.errors import InputError
from ..utils.files import write_atomically
from ..utils.image_scanning import PROJECT_MARKER_FILE
from .assignments_csv import FileRecord, encode_assignments
from .file_changes import find_replaced_files
from .reader import ProjectReader

EXPORT_FORMATS = ('tree', 'csv', 'fiftyone')
_UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$')
_MAX_DIRECTORY_NAME_LENGTH = 60
#: The version of FiftyOne whose schema is written. Later versions migrate it when they load it.
_FIFTYONE_VERSION = '1.0.0'
_FIFTYONE_FIELDS = {
    'category': 'EmbeddedDocumentField',
    'category_id': 'IntField',
    'runner_up': 'StringField',
    'known': 'BooleanField',
    'labelled': 'BooleanField',
    'original_path': 'StringField',
    'embedding': 'VectorField',
}


def export_records(
    project: ProjectReader, records: Sequence[FileRecord], destination: Path, format: str
) -> Sequence[FileRecord]:
    """Write ``records`` in ``format`` to ``destination``, and return those written. A failure leaves no output.

    ``destination`` must not exist or, for the formats that write a directory, must be an empty directory.
    """
    if format not in EXPORT_FORMATS:
        raise InputError(f'format={format!r} must be one of {", ".join(EXPORT_FORMATS)}.')
    if destination.exists() and (format == 'csv' or destination.is_file() or any(destination.iterdir())):
        raise InputError(f'destination={destination} already exists. Choose another destination.')
    try:
        if format != 'csv':
            records = _select_copied_records(project, records)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if format == 'csv':
            with write_atomically(destination) as file:
                file.write(encode_assignments(records))
            return records
        with tempfile.TemporaryDirectory(
            prefix=f'{PROJECT_MARKER_FILE}-', dir=destination.parent
        ) as temporary_directory:
            staging_directory = Path(temporary_directory, 'export')
            staging_directory.mkdir()
            if format == 'tree':
                _copy_into_tree(records, staging_directory)
            else:
                _write_fiftyone_dataset(project, records, staging_directory, destination.name)
            staging_directory.replace(destination)
    except OSError as error:
        raise InputError(f'Cannot export to {destination}: {error}. The project is unaffected.') from error
    return records


def _select_copied_records(project: ProjectReader, records: Sequence[FileRecord]) -> list[FileRecord]:
    """Return the non-discarded ``records`` whose file has their image, and report the others. Raise if none has."""
    records_by_path = {Path(record.assignment.path): record for record in records if record.assignment.category}
    reasons = {path: 'the file was deleted or moved' for path in records_by_path if not os.path.exists(path)}
    thumbnails = {path: record.thumbnail for path, record in records_by_path.items() if path not in reasons}
    reasons |= dict.fromkeys(find_replaced_files(project, thumbnails), 'the image has changed. Pass it to `add`')
    if reasons and len(reasons) == len(records_by_path):
        raise InputError(
            f'None of the {len(reasons)} original files exists unchanged, such as {next(iter(reasons))}. Pass their '
            'current directory to `mmpartgcd add`.'
        )
    for path, reason in reasons.items():
        print(f'Skipped {path}: {reason}', file=sys.stderr)
    return [record for path, record in records_by_path.items() if path not in reasons]


def _copy_into_tree(records: Sequence[FileRecord], root: Path) -> list[tuple[FileRecord, Path]]:
    """Copy the file of each record to ``root/<category>/``, and return (record, new path) pairs."""
    directories: dict[str, Path] = {}
    copies = []
    for record in records:
        category, source = record.assignment.category, Path(record.assignment.path)
        if category not in directories:
            name = _UNSAFE_CHARACTERS.sub('_', category[:_MAX_DIRECTORY_NAME_LENGTH])
            directories[category] = _find_unused_path(root, name)
            directories[category].mkdir()
        copies.append((record, _find_unused_path(directories[category], source.stem, source.suffix)))
        shutil.copy2(source, copies[-1][1])
    return copies


def _find_unused_path(directory: Path, stem: str, suffix: str = '') -> Path:
    stems = itertools.chain([stem], (f'{stem} ({number})' for number in itertools.count(2)))
    return next(path for each in stems if not (path := directory / f'{each}{suffix}').exists())


def _write_fiftyone_dataset(project: ProjectReader, records: Sequence[FileRecord], root: Path, name: str) -> None:
    """Write ``records`` to ``root`` as a ``FiftyOneDataset``: ``metadata.json``, ``samples.json`` and ``data/``."""
    (root / 'data').mkdir()
    copies = _copy_into_tree(records, root / 'data')
    embeddings = project.load_embeddings([record.image_id for record, _ in copies])
    directories = [Path(record.assignment.path).parent for record in records]
    common_directory = os.path.commonpath(directories or [root])  # which may contain the user's name
    with (root / 'samples.json').open('w') as file:
        file.write('{"samples": [')
        for index, ((record, path), embedding) in enumerate(zip(copies, embeddings, strict=True)):
            sample = _build_fiftyone_sample(index, record, path.relative_to(root), embedding)
            sample['original_path'] = os.path.relpath(record.assignment.path, common_directory)
            file.write((',\n' if index else '\n') + json.dumps(sample))
        file.write('\n]}\n')
    metadata = {
        'name': name,
        'version': _FIFTYONE_VERSION,
        'media_type': 'image',
        'default_classes': sorted({record.assignment.category for record, _ in copies}),
        'sample_fields': [_build_fiftyone_field(*field) for field in _FIFTYONE_FIELDS.items()],
    }
    (root / 'metadata.json').write_text(json.dumps(metadata, indent=1))


def _build_fiftyone_field(name: str, field_type: str) -> dict:
    field: dict = {'name': name, 'db_field': name, 'ftype': f'fiftyone.core.fields.{field_type}'}
    if field_type == 'EmbeddedDocumentField':
        field['embedded_doc_type'] = 'fiftyone.core.labels.Classification'
        field['fields'] = [
            _build_fiftyone_field('label', 'StringField'),
            _build_fiftyone_field('confidence', 'FloatField'),
        ]
    return field


def _build_fiftyone_sample(index: int, record: FileRecord, relative_path: Path, embedding: np.ndarray) -> dict:
    assignment, buffer = record.assignment, io.BytesIO()
    np.save(buffer, embedding)
    encoded_embedding = base64.b64encode(zlib.compress(buffer.getvalue())).decode()
    return {
        'filepath': relative_path.as_posix(),
        'tags': [],
        '_media_type': 'image',
        'category': {
            '_id': {'$oid': f'{index + 1:024x}'},
            '_cls': 'Classification',
            'tags': [],
            'label': assignment.category,
            'confidence': assignment.confidence,
        },
        'category_id': record.category_id,
        'runner_up': assignment.runner_up or None,
        'known': assignment.known,
        'labelled': assignment.labelled,
        'embedding': {'$binary': {'base64': encoded_embedding, 'subType': '00'}},
    }
