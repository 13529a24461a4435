"""A project directory: the user's decisions, stored separately from the model's predictions."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from ..utils.errors import InputError
from ..utils.files import remove_partial_files
from ..utils.image_scanning import PROJECT_MARKER_FILE
from .assignments_csv import has_pending_edits, import_edited_assignments
from .database import Database
from .reader import relocate_path
from .records import DATABASE_FILE, MODEL_FILE, THUMBNAIL_DIRECTORY
from .review_queue import ReviewQueue

_LOCK_FILE = '.lock'


class Project(ReviewQueue):
    """An open project directory. It is a context manager, and its methods may be called from several threads.

    Use :meth:`open` or :meth:`create`. See :class:`ProjectReader`, :class:`ProjectEditor` and :class:`ReviewQueue`
    for the methods that it inherits.

    Args:
        read_only: Acquire no lock and modify no file. A migration or an import then writes to a temporary database.
        import_edits: Record the edits in ``assignments.csv`` as decisions.
    """

    def __init__(self, directory: Path, read_only: bool = False, import_edits: bool = True) -> None:
        database_path = directory / DATABASE_FILE
        with ExitStack() as resources:
            if not read_only:
                resources.enter_context(_lock_directory(directory))
                remove_partial_files(directory, directory / THUMBNAIL_DIRECTORY)

            def open_database(path: Path | None) -> Database:
                return resources.enter_context(closing(Database(path, read_only and path is not None)))

            super().__init__(
                directory, open_database(database_path if database_path.exists() or not read_only else None)
            )
            if not self.is_clustered and (directory / MODEL_FILE).exists():
                from .legacy import migrate_discovery

                if read_only:
                    self.database = open_database(None)
                migrate_discovery(self)
            if import_edits and self.is_clustered and has_pending_edits(self):
                if read_only:
                    stored, self.database = self.database, open_database(None)
                    stored.copy_to(self.database)
                import_edited_assignments(self)
            if not read_only:
                self.relocate_files(directory)
            self._resources = resources.pop_all()

    @classmethod
    def open(cls, directory: str | Path, read_only: bool = False, import_edits: bool = True) -> Self:
        """Open the project in ``directory``. Raise ``InputError`` if it has not been clustered."""
        directory = resolve_path(directory)
        if (directory / DATABASE_FILE).is_file() or (directory / MODEL_FILE).is_file():
            project = cls(directory, read_only, import_edits)
            if project.is_clustered:
                return project
            project.close()
        raise InputError(f'{directory} contains no finished project. Pass the --out directory of `mmpartgcd discover`.')

    @classmethod
    def create(cls, directory: str | Path, import_edits: bool = True) -> Self:
        """Open the project in ``directory`` for writing. It need not exist or have been clustered."""
        directory = resolve_path(directory)
        is_foreign = directory.exists() and not (directory / PROJECT_MARKER_FILE).exists()
        if is_foreign and (directory.is_file() or any(directory.glob('[!.]*'))):
            raise InputError(
                f'out={directory} is a file, or contains other files without the project marker file '
                f'{PROJECT_MARKER_FILE}. Expected --out to be a new directory, an empty directory or a project.'
            )
        try:
            directory.mkdir(parents=True, exist_ok=True)
            (directory / PROJECT_MARKER_FILE).touch()
        except OSError as error:
            raise InputError(f'Cannot create {directory}: {error}. Choose another --out.') from error
        return cls(directory, import_edits=import_edits)

    @property
    def is_clustered(self) -> bool:
        return self.database.has_predictions

    def relocate_files(self, new_directory: Path) -> None:
        """Update the paths of the files that moved to ``new_directory`` together with the stored database."""
        old_directory = Path(self.database.get_setting('directory', ''))
        if old_directory == new_directory == self.directory:
            return
        with self.database.transaction():
            for table in ('files', 'skipped'):
                paths = self.database.query_column(f'SELECT path FROM {table}')
                moved = [relocate_path(Path(os.fsdecode(path)), old_directory, new_directory) for path in paths]
                updates = zip(map(os.fsencode, moved), paths, strict=True)
                self.database.execute_many(f'UPDATE OR REPLACE {table} SET path = ? WHERE path = ?', updates)
            self.database.set_settings(directory=str(self.directory))

    def recluster(self, num_classes: int | None = None) -> None:
        """Cluster into ``num_classes`` categories or, by default, refine the current ones with the decisions."""
        from .reclustering import recluster_project

        recluster_project(self, 'refine' if num_classes is None else 'restart', num_classes)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def resolve_path(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold the writer lock of ``directory``, which the operating system releases if the process is killed."""
    lock = FileLock(directory / _LOCK_FILE, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f'The project {directory} is locked by another mmpartgcd process. Stop that process, or wait until it '
            'exits.'
        ) from error
    except OSError as error:
        raise InputError(f'Cannot write to {directory}: {error}. Copy the project to a writable directory.') from error
    try:
        yield
    finally:
        lock.release()
