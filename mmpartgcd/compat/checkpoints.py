"""Patches to MMEngine's checkpoint I/O. A file that loads without them loads to the same value with them."""

from pathlib import Path
from typing import Any

from mmengine.fileio import LocalBackend, register_backend
from mmengine.runner import CheckpointLoader
from mmengine.runner.checkpoint import load_from_local

from ..utils.checkpoints import allow_mmengine_globals
from ..utils.files import write_atomically

ATOMIC_BACKEND = 'mmpartgcd.atomic'


@CheckpointLoader.register_scheme(prefixes='', force=True)
def _load_local_checkpoint(filename: str, map_location: Any) -> dict:
    """Load the checkpoint ``filename`` onto ``map_location``, with MMEngine's pickled globals allowed.

    ``torch.load`` defaults to ``weights_only=True``, which would reject them.
    """
    with allow_mmengine_globals():
        return load_from_local(filename, map_location)


@register_backend(ATOMIC_BACKEND, force=True)
class AtomicBackend(LocalBackend):
    """A file backend with atomic writes.

    MMEngine's ``LocalBackend`` writes in place, so a process killed during a save leaves a truncated file.
    """

    def put(self, obj: bytes, filepath: str | Path) -> None:
        Path(filepath).parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(filepath) as file:
            file.write(obj)
