"""Searching for the number of classes."""

import functools
from collections.abc import Callable

import scipy


def search_class_count(compute_score: Callable[[int], float], min_count: int, max_count: int) -> int:
    """Return a count in [``min_count``, ``max_count``] that locally maximizes ``compute_score`` (Brent's method).

    Each count is evaluated at most once.
    """
    compute_score = functools.cache(compute_score)
    result = scipy.optimize.minimize_scalar(
        lambda count: -compute_score(int(count)), bounds=(min_count, max_count), method='bounded'
    )
    return int(result.x)
