"""Selection of the part that best separates two groups of images."""

import numpy as np

from ..utils.bisection import normalize_vectors


def select_separating_part(first: np.ndarray, second: np.ndarray) -> int:
    """Return the index of the part with the largest Fisher ratio between ``first`` and ``second``.

    Both are part vectors of shape (images, parts, channels), in which an absent part is a zero vector.
    """
    groups = [normalize_vectors(group.astype(np.float32)) for group in (first, second)]
    counts = np.stack([group.any(axis=2).sum(axis=0) for group in groups])  # (2, T)
    means = np.stack([group.sum(axis=0) for group in groups]) / counts.clip(min=1)[..., None]
    variances = 1 - np.square(means).sum(axis=2)
    sampling_error = (variances / (counts - 1).clip(min=1)).sum(axis=0)
    ratios = (np.square(means[0] - means[1]).sum(axis=1) - sampling_error) / (variances.sum(axis=0) + 0.01)
    return int(np.where(counts.all(axis=0), ratios, -np.inf).argmax())
