"""Ranking and bisecting a cluster in NumPy, for callers that must not import torch."""

import numpy as np

_BISECTION_STEPS = 10


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """L2-normalize ``vectors`` along the last axis. Zero vectors are unchanged."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def rank_by_typicality(points: np.ndarray) -> np.ndarray:
    """Return the indices of unit ``points`` (N, D) by descending similarity with their mean."""
    return np.argsort(-(points @ points.mean(axis=0)), kind='stable')


def bisect_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split ``points`` (N >= 2, D) by 2-means, initialized along the first principal component.

    Returns:
        The indices of two non-empty groups, the larger one first, each sorted by :func:`rank_by_typicality`.
    """
    centered = points - points.mean(axis=0)
    direction = centered[np.square(centered).sum(axis=1).argmax()]
    for _ in range(_BISECTION_STEPS):  # power iteration
        direction = normalize_vectors(centered @ direction @ centered)
    is_second = np.arange(len(points)) == len(points) - 1  # the result if all points are equal
    threshold = 0.0
    for _ in range(_BISECTION_STEPS):
        proposal = centered @ direction > threshold
        if proposal.all() or not proposal.any():
            break
        is_second = proposal
        first_mean, second_mean = centered[~is_second].mean(axis=0), centered[is_second].mean(axis=0)
        direction = second_mean - first_mean
        threshold = direction @ (first_mean + second_mean) / 2
    larger, smaller = sorted((np.flatnonzero(~is_second), np.flatnonzero(is_second)), key=len, reverse=True)
    return larger[rank_by_typicality(points[larger])], smaller[rank_by_typicality(points[smaller])]
