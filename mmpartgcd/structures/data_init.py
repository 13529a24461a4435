"""The interface of necks whose weights can be initialized from data."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable


@runtime_checkable
class DataInit(Protocol):
    """A neck that ``WarmStartHook`` initializes before the first step."""

    def init_from_data(self, batches: Iterable[tuple], seed: int = 0) -> None:
        """Set the weights from ``batches``, each the backbone's stages for some training images."""
