"""Clustering accuracy over all, known ("old") and novel ("new") classes, and classification accuracy."""

import numpy as np

from ..clustering import match_clusters
from ..registry import METRICS
from .base import ImageMetric

_GROUND_TRUTH_FIELD = {'gt_label': 'Set test_mode=True on the dataset.'}


def compute_discovery_accuracy(predictions: np.ndarray, targets: np.ndarray, num_known: int) -> dict[str, float]:
    """Return accuracies in percent for ``predictions`` and ``targets`` (N,). Keys of empty subsets are omitted.

    ``all``, ``old``, ``new``: the published metrics, under one Hungarian matching of all clusters to all classes.
    ``balanced_*``: the mean per-class recall under that matching.
    ``fixed_*``: predictions below ``num_known`` are class labels, and only the other clusters are matched.
    """
    is_correct = match_clusters(predictions, targets)[predictions] == targets
    is_known = targets < num_known
    is_correct_fixed = is_known & (predictions == targets)
    is_novel_pair = ~is_known & (predictions >= num_known)
    novel_clusters, novel_classes = predictions[is_novel_pair] - num_known, targets[is_novel_pair] - num_known
    is_correct_fixed[is_novel_pair] = match_clusters(novel_clusters, novel_classes)[novel_clusters] == novel_classes

    uniform_weights, balanced_weights = np.ones(len(targets)), 1 / np.bincount(targets)[targets]
    variants = {
        '': (is_correct, uniform_weights),
        'balanced_': (is_correct, balanced_weights),
        'fixed_': (is_correct_fixed, uniform_weights),
    }
    subsets = {'all': np.ones_like(is_known), 'old': is_known, 'new': ~is_known}
    return {
        prefix + name: 100 * float(np.average(outcomes[subset], weights=weights[subset]))
        for prefix, (outcomes, weights) in variants.items()
        for name, subset in subsets.items()
        if subset.any()
    }


@METRICS.register_module()
class DiscoveryAccuracy(ImageMetric):
    """Clustering accuracy on the unlabelled images (Vaze et al., CVPR 2022).

    Returns the keys of :func:`compute_discovery_accuracy` with the prefix ``gcd/``, or ``gcd_test/`` if held out.
    """

    default_prefix = 'gcd'
    required_fields = _GROUND_TRUTH_FIELD | {'label': 'Evaluate on a DiscoveryDataset.'}

    def process_sample(self, sample: dict) -> tuple[int, int] | None:
        return (int(sample['pred_label']), int(sample['gt_label'])) if sample['label'] < 0 else None

    def compute_metrics(self, results: list) -> dict:
        predictions, targets = np.array(results).T
        return compute_discovery_accuracy(predictions, targets, self.dataset_meta['num_known'])


@METRICS.register_module()
class Top1Accuracy(ImageMetric):
    """Top-1 accuracy in percent, as ``accuracy/top1``.

    Unlike mmpretrain's ``Accuracy``, it evaluates a single pass of a ``PartDataset`` and stores no scores.
    """

    default_prefix = 'accuracy'
    required_fields = _GROUND_TRUTH_FIELD

    def process_sample(self, sample: dict) -> bool:
        return int(sample['pred_label']) == int(sample['gt_label'])

    def compute_metrics(self, results: list) -> dict:
        return {'top1': 100 * float(np.mean(results))}
