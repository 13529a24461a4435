"""Checkpoint lookup, replacement and locking in a run's work directory."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.config import Config
from mmengine.dist import is_main_process

from ..engine.hooks.metrics_file import METRICS_FILE
from ..utils.errors import InputError
from ..utils.files import write_atomically
from ..utils.main_process import call_on_main_process

RESULT_FILE = 'result.json'
FIRST_STAGE_DIRECTORY = 'first_stage'
BACKUP_DIRECTORY = 'overwritten_run'
_POINTER_FILE = 'last_checkpoint'
#: The backup's name while files are being moved into or out of it. Its files are always restored.
_PARTIAL_BACKUP_DIRECTORY = f'{BACKUP_DIRECTORY}.partial'
_CHECKPOINT_PATTERNS = ('epoch_*.pth', 'iter_*.pth')
#: The dataloader workers of a killed run inherit its lock, and exit within 5 seconds.
_LOCK_TIMEOUT_SECONDS = 10


def _list_checkpoints(work_dir: str | Path) -> list[Path]:
    return [path for pattern in _CHECKPOINT_PATTERNS for path in Path(work_dir).glob(pattern)]


def find_last_checkpoint(work_dir: str | Path) -> Path | None:
    """Return the latest checkpoint of the run in ``work_dir``, or ``None`` if it has none.

    The lookup also works after ``work_dir`` was moved or a corrupt checkpoint was deleted.
    """
    pointer = Path(work_dir, _POINTER_FILE)
    target = Path(os.fsdecode(pointer.read_bytes()).strip() if pointer.is_file() else '')
    if Path(work_dir, target.name).is_file():
        return Path(work_dir, target.name)
    checkpoints = _list_checkpoints(work_dir)
    if not checkpoints and target.name:
        checkpoints = _list_checkpoints(target.parent)  # the checkpoint hook's out_dir
    return max(checkpoints, key=lambda path: path.stat().st_mtime_ns, default=None)


def write_checkpoint_pointer(work_dir: str | Path, checkpoint: str | Path) -> None:
    """Write the path of ``checkpoint`` to the file ``last_checkpoint`` in ``work_dir``.

    That file is stale if the process was killed after saving a checkpoint and before MMEngine updated it.
    """
    with write_atomically(Path(work_dir, _POINTER_FILE)) as file:
        file.write(os.fsencode(Path(checkpoint).absolute()))


def contains_run(work_dir: str | Path) -> bool:
    """Return whether ``work_dir`` contains a checkpoint or the result of a training run."""
    return Path(work_dir, RESULT_FILE).exists() or find_last_checkpoint(work_dir) is not None


def select_saved_config_path(directory: str | Path, name: str) -> Path:
    """Return the path for saving the config ``name`` in ``directory``, which is never a hand-written config."""
    path = Path(directory, name)
    is_hand_written = path.is_file() and not _is_config_dump(path.read_bytes())
    return path.with_stem(f'{path.stem}_saved') if is_hand_written else path


def _is_config_dump(source: bytes) -> bool:
    """Return whether ``source`` has the form of every release's saved configs: sorted keys, no base and no comment."""
    keys = re.findall(rb'^(\w+) ?=', source, re.MULTILINE)
    has_comment = re.search(rb'(^\s*|  )#', source, re.MULTILINE)
    return b'work_dir' in keys and b'_base_' not in keys and keys == sorted(keys) and not has_comment


def is_saved_config(cfg: Config) -> bool:
    """Return whether ``cfg`` was loaded from a file in the work directory of a run that has saved a checkpoint."""
    return cfg.filename is not None and Path(cfg.filename).with_name(_POINTER_FILE).is_file()


@contextlib.contextmanager
def replace_runs(cfg: Config, subdirectories: list[str]) -> Iterator[None]:
    """Remove the runs in ``subdirectories`` of ``cfg.work_dir``, and restore them if the context saves no new run.

    Only their results, metrics and checkpoints are removed. Logs and all other files are kept.
    """
    try:
        call_on_main_process(_back_up_runs, Path(cfg.work_dir), subdirectories, Path(cfg.filename or '').name)
        yield
    finally:
        if is_main_process():  # without a collective, which a process that failed would not join
            _finalize_backup(cfg.work_dir)


def _back_up_runs(work_dir: Path, subdirectories: list[str], config_name: str) -> None:
    if not subdirectories:
        return
    _finalize_backup(work_dir)
    backup = work_dir / _PARTIAL_BACKUP_DIRECTORY
    for subdirectory in ('', FIRST_STAGE_DIRECTORY):
        source, destination = work_dir / subdirectory, backup / subdirectory
        if subdirectory not in subdirectories and contains_run(source):
            continue  # a first stage that supplies the initial weights
        destination.mkdir(parents=True, exist_ok=True)
        if (config_path := select_saved_config_path(source, config_name)).is_file():
            shutil.copy2(config_path, destination)  # it may be the input of the new run, which rewrites it
        for pattern in (METRICS_FILE, 'best_*.pth', *_CHECKPOINT_PATTERNS, RESULT_FILE, _POINTER_FILE):
            for path in list(source.glob(pattern)):
                path.replace(destination / path.name)
    backup.rename(work_dir / BACKUP_DIRECTORY)


def restore_replaced_runs(work_dir: str | Path) -> None:
    """Restore the runs that :func:`replace_runs` removed from ``work_dir``, unless it has a newer run."""
    backup, partial_backup = Path(work_dir, BACKUP_DIRECTORY), Path(work_dir, _PARTIAL_BACKUP_DIRECTORY)
    subdirectories = [name for name in ('', FIRST_STAGE_DIRECTORY) if (backup / name).is_dir()]
    if subdirectories and not any(contains_run(Path(work_dir, name)) for name in subdirectories):
        backup.rename(partial_backup)
    if partial_backup.exists():
        for path in [path for path in partial_backup.rglob('*') if path.is_file()]:
            path.replace(work_dir / path.relative_to(partial_backup))
        shutil.rmtree(partial_backup)


def _finalize_backup(work_dir: str | Path) -> None:
    """Restore the replaced runs of ``work_dir``, or delete them if it has a newer run."""
    restore_replaced_runs(work_dir)
    if Path(work_dir, BACKUP_DIRECTORY).exists():
        shutil.rmtree(Path(work_dir, BACKUP_DIRECTORY))


def get_test_directory_name(cfg: Config) -> str:
    """Return the subdirectory of a training run for the output of ``cfg.test_dataloader``."""
    return 'test_held_out' if (cfg.get('test_dataloader') or {}).get('dataset', {}).get('held_out') else 'test'


def select_output_directory(work_dir: str | Path, subdirectory: str) -> str:
    """Return ``work_dir``, or its ``subdirectory`` if writing there would replace a run's config and metrics."""
    return str(Path(work_dir, subdirectory) if call_on_main_process(contains_run, work_dir) else work_dir)


@contextlib.contextmanager
def lock_work_directory(work_dir: str | Path) -> Iterator[None]:
    """Create ``work_dir``, and exclude other training runs from it within the context."""
    with contextlib.ExitStack() as stack:

        def acquire_lock() -> None:
            Path(work_dir).mkdir(parents=True, exist_ok=True)
            lock = FileLock(Path(work_dir, '.lock'), _LOCK_TIMEOUT_SECONDS)
            try:
                stack.enter_context(lock)
            except Timeout as error:
                # Without flock, the lock is a marker file with a `pid`, which outlives a run killed on another node.
                if hasattr(lock, 'pid'):
                    return
                raise InputError(
                    f'Another run is training in {work_dir}, which is locked. Set another work_dir.'
                ) from error
            except OSError, NotImplementedError:
                pass  # the file system has no locks, which must not prevent training

        call_on_main_process(acquire_lock)
        yield
