"""The files that are derived from a project's database."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..utils.files import write_atomically
from .assignments_csv import FileRecord, import_edited_assignments, list_file_records, write_assignments
from .project import Project
from .reader import ProjectReader
from .report import write_report
from .spreadsheet import encode_csv, escape_cell


def write_outputs(project: Project, keep_previous: bool = False) -> list[FileRecord]:
    """Write ``embeddings.npy``, ``skipped.csv``, ``report.html`` and, last, ``assignments.csv``, each atomically.

    Args:
        keep_previous: Copy the previous table to ``assignments.N.csv``, even if the user has not edited it.
    """
    import_edited_assignments(project)
    records = list_file_records(project)
    write_embeddings(project, records, project.directory / 'embeddings.npy')
    with write_atomically(project.directory / 'skipped.csv') as file:
        file.write(encode_csv([('path', 'reason'), *([*map(escape_cell, row)] for row in project.list_skipped())]))
    write_report(project)
    write_assignments(project, records, keep_previous)
    return records


def write_embeddings(project: ProjectReader, records: Sequence[FileRecord], path: Path) -> None:
    """Save the whitened unit feature of each of ``records`` to ``path``."""
    with write_atomically(path) as file:
        np.save(file, project.load_embeddings([record.image_id for record in records]))
