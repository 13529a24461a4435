"""Two-dimensional t-SNE layouts."""

import numpy as np
from torch import Tensor

from ..utils.errors import InputError

MIN_TSNE_POINTS = 4


def compute_tsne_layout(points: Tensor, max_iter: int = 1000) -> np.ndarray:
    """Return deterministic t-SNE coordinates (N, 2) of ``points`` (N, D), scaled to the unit square."""
    from sklearn.manifold import TSNE

    if len(points) < MIN_TSNE_POINTS:
        raise InputError(f't-SNE requires at least {MIN_TSNE_POINTS} points, got len(points)={len(points)}.')
    # PCA initialization divides by zero when all points are equal.
    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), init='random', max_iter=max_iter, random_state=0)
    layout = tsne.fit_transform(points.numpy())
    return (layout - layout.min(axis=0)) / (np.ptp(layout, axis=0) + 1e-9)
