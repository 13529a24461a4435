"""Running a function on rank 0 only, with the same outcome on all ranks."""

from collections.abc import Callable
from typing import Any

from mmengine.dist import broadcast_object_list, is_main_process

from .errors import InputError


def call_on_main_process[Result](function: Callable[..., Result], *args: Any) -> Result:
    """Call ``function(*args)`` on rank 0, and return its result or raise its InputError on every rank.

    Nodes need not share a file system, so every decision that depends on a file is made by rank 0.
    """
    outcome: list[Any] = [None]
    if is_main_process():
        try:
            outcome[0] = function(*args)
        except InputError as error:
            outcome[0] = error
    broadcast_object_list(outcome)
    if isinstance(outcome[0], InputError):
        raise outcome[0]
    return outcome[0]
