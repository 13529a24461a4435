"""``discover``, ``add``, ``recut``, ``predict`` and ``export``. See docs/discover.md."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..utils.errors import InputError
from ..utils.image_scanning import scan_images
from .assignments_csv import find_backup_path, hash_table, list_file_records
from .encoder_config import hash_encoder_config, load_encoder_config
from .export import export_records
from .file_changes import preserve_user_columns, update_changed_files
from .ingest import (
    activate_encoder,
    copy_project,
    embed_missing_images,
    read_images,
    register_files,
    register_images,
)
from .label_sources import InputRow, read_label_table, scan_directories
from .labeling import apply_input_labels, restore_changed_paths, select_row_per_image, store_user_columns
from .outputs import write_outputs
from .project import Project, resolve_path
from .records import (
    ASSIGNMENTS_FILE,
    MIN_IMAGE_COUNT,
    MODEL_FILE,
    THUMBNAIL_DIRECTORY,
    Assignment,
)

PathLike = str | Path
_TREE_DIRECTORY = 'categories'


def discover(
    out: PathLike,
    labelled: PathLike | None = None,
    unlabelled: PathLike | None = None,
    csv: PathLike | None = None,
    num_classes: int | None = None,
    effort: str = 'default',
    tree: bool = False,
    overwrite: bool = False,
    options: dict[str, Any] | None = None,
) -> list[Assignment]:
    """Cluster images into known and novel categories in the project directory ``out``, and return the assignments."""
    from .reclustering import recluster_project

    out = resolve_path(out)
    if (out / ASSIGNMENTS_FILE).exists() and not overwrite:
        raise InputError(f'out={out} already contains {ASSIGNMENTS_FILE}. Choose another --out, or add --overwrite.')
    if not (labelled or unlabelled or csv):
        raise InputError(
            f'At least one of --labelled, --unlabelled and --csv is required, got labelled={labelled}, '
            f'unlabelled={unlabelled} and csv={csv}.'
        )
    model_config = load_encoder_config(effort, options)
    encoder_key = hash_encoder_config(model_config)
    roots = [resolve_path(unlabelled)] if unlabelled else []
    rows, ignored = scan_directories(resolve_path(labelled) if labelled else None, roots, out)
    table_path = resolve_path(csv) if csv else None
    table_rows = read_label_table(table_path) if table_path else []
    # As the input, the project's own table may have rows for new images, which an import would reject.
    own_table_digest = hash_table(table_path.read_bytes()) if table_path == out / ASSIGNMENTS_FILE else None

    with Project.create(out, import_edits=not own_table_digest) as project:
        database = project.database
        if table_path and table_rows[0].is_assignment:
            _inherit_project(project, table_path.parent)
        restore_changed_paths(database, table_rows)
        table_labelled = {row.path for row in table_rows if row.label}
        rows = [row for row in rows if row.path not in table_labelled] + table_rows
        thumbnails, skipped = read_images(project, list(dict.fromkeys(row.path for row in rows)))
        selected = select_row_per_image((thumbnails[row.path], row) for row in rows if row.path in thumbnails)
        _validate_counts(list(selected.values()), num_classes)
        all_ids = register_images(database, list(selected))
        embed_missing_images(project, {name: all_ids[name] for name in selected}, encoder_key, model_config)

        with database.transaction():
            database.set_settings(encoder=encoder_key, last_import=None)
            if own_table_digest:
                database.set_settings(imported_table=own_table_digest)
            files = {path: all_ids[name] for path, name in thumbnails.items()}
            _update_files(project, files, skipped | ignored, replace=True)
            if any(row.user_columns for row in table_rows):
                store_user_columns(database, table_rows)
            apply_input_labels(project, {all_ids[name]: row for name, row in selected.items()})
            recluster_project(project, 'restart', num_classes)
        activate_encoder(project)
        return _write_results(project, tree)


def _update_files(
    project: Project, image_ids: dict[Path, int], skipped: dict[Path, str], replace: bool = False
) -> None:
    with preserve_user_columns(project.database):
        update_changed_files(project, image_ids)
        register_files(project.database, image_ids, skipped, replace)


def _inherit_project(project: Project, source_directory: Path) -> None:
    """Copy features, category ids and decisions to an unclustered ``project`` if ``source_directory`` is a project."""
    is_project = all((source_directory / name).exists() for name in (MODEL_FILE, THUMBNAIL_DIRECTORY))
    if is_project and not project.is_clustered:
        with Project.open(source_directory, read_only=True, import_edits=False) as source:
            copy_project(source, project)


def _validate_counts(rows: list[InputRow], num_classes: int | None) -> None:
    """Validate the number of ``rows`` and ``num_classes`` before feature extraction."""
    from .reclustering import validate_class_count

    if len(rows) < MIN_IMAGE_COUNT:
        raise InputError(f'Clustering requires at least {MIN_IMAGE_COUNT} different images, got {len(rows)}.')
    if num_classes is not None:
        labels = [row.label.casefold() for row in rows if row.label]
        validate_class_count(num_classes, len(set(labels)), len(rows) - len(labels))


def add(
    out: PathLike, images: Sequence[PathLike], num_classes: int | None = None, tree: bool = False
) -> list[Assignment]:
    """Add ``images`` (files or directories) to the project ``out``, recluster it, and return all assignments."""
    from .reclustering import recluster_project

    with Project.open(out) as project:
        database = project.database
        rows, ignored = scan_directories(None, _resolve_paths(images), project.directory)
        thumbnails, skipped = read_images(project, [row.path for row in rows])
        all_ids = register_images(database, list(thumbnails.values()))
        embed_missing_images(
            project, {name: all_ids[name] for name in thumbnails.values()}, database.get_setting('encoder')
        )
        with database.transaction():
            _update_files(project, {path: all_ids[name] for path, name in thumbnails.items()}, skipped | ignored)
            recluster_project(project, 'refine' if num_classes is None else 'restart', num_classes)
        return _write_results(project, tree)


def recut(out: PathLike, num_classes: int, tree: bool = False) -> list[Assignment]:
    """Recluster the project ``out`` into ``num_classes`` categories, preserving the user's decisions."""
    with Project.open(out) as project:
        project.recluster(num_classes)
        return _write_results(project, tree)


def _write_results(project: Project, tree: bool) -> list[Assignment]:
    records = write_outputs(project, keep_previous=True)
    tree_directory = project.directory / _TREE_DIRECTORY
    if tree_directory.exists():  # it may hold the user's changes
        tree_directory.rename(find_backup_path(tree_directory))
    if tree:
        export_records(project, records, tree_directory, 'tree')
    if skipped_count := project.get_summary().skipped_count:
        print(f'{skipped_count} files were left out. See {project.directory / "skipped.csv"}', file=sys.stderr)
    return [record.assignment for record in records]


def predict(out: PathLike, images: Sequence[PathLike]) -> list[Assignment]:
    """Classify or reject ``images`` (files or directories) with the project ``out``, without adding them to it."""
    from .prediction import predict_thumbnails

    with Project.open(out, read_only=True) as project, tempfile.TemporaryDirectory() as thumbnail_directory:
        scans = [scan_images(root) for root in _resolve_paths(images)]  # a named file may have any suffix
        paths = [path for scan in scans for path in scan.images]
        for path, reason in (item for scan in scans for item in scan.ignored.items()):
            print(f'Skipped {path}: {reason}', file=sys.stderr)
        thumbnails, _ = read_images(project, paths, Path(thumbnail_directory))
        assignments = predict_thumbnails(project, Path(thumbnail_directory), set(thumbnails.values()))
    return [assignments[name]._replace(path=str(path)) for path, name in thumbnails.items()]


def export(out: PathLike, destination: PathLike, format: str | None = None) -> list[Assignment]:
    """Export the project ``out`` as a ``'tree'`` of directories, a ``'csv'`` file or a ``'fiftyone'`` dataset.

    The default ``format`` follows the suffix of ``destination``. Only the CSV file lists discarded and missing files.
    """
    format = format or ('csv' if Path(destination).suffix.lower() == '.csv' else 'tree')
    with Project.open(out, read_only=True) as project:
        records = export_records(project, list_file_records(project), resolve_path(destination), format)
    return [record.assignment for record in records]


def _resolve_paths(paths: Sequence[PathLike]) -> list[Path]:
    return [resolve_path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
