"""One-to-one matching of clusters to classes, by the Hungarian algorithm."""

import numpy as np
import scipy
import torch
from torch import Tensor


def match_clusters(clusters: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the class of each cluster index, matching ``clusters`` (N,) to ``classes`` (N,) for maximum accuracy."""
    size = int(max(clusters.max(initial=0), classes.max(initial=0))) + 1
    contingency = np.bincount(clusters * size + classes, minlength=size**2).reshape(size, size)
    return scipy.optimize.linear_sum_assignment(contingency.max() - contingency)[1]


def _select_labelled(clusters: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    return clusters[labels >= 0].cpu().numpy(), labels[labels >= 0].cpu().numpy()


def compute_labelled_accuracy(clusters: Tensor, labels: Tensor) -> float:
    """Return the accuracy of ``clusters`` on ``labels`` under the optimal matching, or 0 if all labels are -1."""
    labelled_clusters, classes = _select_labelled(clusters, labels)
    predictions = match_clusters(labelled_clusters, classes)[labelled_clusters]
    return float((predictions == classes).sum() / max(len(classes), 1))


def remap_clusters_to_known_classes(clusters: Tensor, labels: Tensor, num_clusters: int) -> Tensor:
    """Return a permutation (``num_clusters``,) that maps each of ``clusters`` to its matched class in ``labels``."""
    matched = match_clusters(*_select_labelled(clusters, labels))
    unmatched = np.arange(len(matched), num_clusters)
    return torch.from_numpy(np.concatenate([matched, unmatched]).astype(np.int64)).to(clusters.device)
