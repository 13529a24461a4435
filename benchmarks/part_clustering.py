"""Ablations of part clustering with a frozen backbone, on the features of a finished run.

python -m benchmarks.part_clustering CONFIG CHECKPOINT --data-root DIR
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmpartgcd.apis import load_config
from mmpartgcd.apis.runner_builder import build_runner
from mmpartgcd.engine import extract_features
from mmpartgcd.evaluation import compute_discovery_accuracy
from mmpartgcd.models.assigners import DiscriminativeAssigner
from mmpartgcd.models.builder import build_component
from mmpartgcd.models.necks import ClassTokenNeck
from mmpartgcd.utils.allocator import configure_allocator

from .discover_quality import FeatureSet, sample_feature_set

_ASSIGNER_VARIANTS: dict[str, dict[str, Any]] = {
    'As shipped': {},
    'No size prior': dict(prior_strength=0.0),
    'No smoothing': dict(num_shifts=0, num_components=10**6),
    'Class count estimated': dict(estimate_up_to=1000),
}
_SEARCH_VARIANTS = {'No splits or removals': dict(num_rounds=0)}
_LONG_TAILED_PRIORS = {'estimated prior': None, 'no prior': 0.0, 'equal sizes': 1.0}
_DRAW_COUNT = 5


def score_assigner(config: dict, features: Tensor, labels: Tensor, truth: np.ndarray) -> dict[str, float]:
    """Fit the assigner of ``config``, and return its accuracies on the unlabelled rows and its cluster count."""
    assigner = build_component(config, num_classes=int(truth.max()) + 1).to(features.device)
    cluster_count = assigner.fit(features, labels)
    predictions, targets = assigner(features[labels < 0]).argmax(dim=1).cpu().numpy(), truth[(labels < 0).cpu()]
    metrics = compute_discovery_accuracy(predictions, targets, int(labels.max()) + 1)
    return {name: metrics[name] for name in ('all', 'old', 'new')} | {'clusters': cluster_count}


def sample_long_tail(features: Tensor, truth: np.ndarray, seed: int) -> tuple[Tensor, Tensor, np.ndarray]:
    """Return the features, visible labels and true classes of a long-tailed draw, with the known classes first."""
    source = FeatureSet(features.cpu().numpy(), truth, np.zeros(len(truth), bool))
    draw = sample_feature_set(source, seed, is_long_tailed=True)
    is_novel = ~np.isin(draw.classes, draw.classes[draw.is_labelled])
    classes = np.unique(draw.classes + is_novel * len(truth), return_inverse=True)[1]
    return torch.from_numpy(draw.features), torch.from_numpy(np.where(draw.is_labelled, classes, -1)), classes


def _print_row(variant: str, scores: dict[str, float]) -> None:
    print(f'{variant}:', ', '.join(f'{name} {value:.1f}' for name, value in scores.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser('python -m benchmarks.part_clustering', description=__doc__)
    parser.add_argument('config', help='a config such as configs/part_clustering/frozen_cub.py')
    parser.add_argument('checkpoint', help='the checkpoint of a run of that config')
    parser.add_argument('--data-root', type=Path, required=True, help="the dataset's root directory")
    args = parser.parse_args()
    configure_allocator()
    with tempfile.TemporaryDirectory() as work_directory:
        cfg = load_config(args.config, args.data_root, work_directory, options={'log_level': 'ERROR'})
        runner = build_runner(cfg, args.checkpoint)
        runner.load_or_resume()
        loader = runner.val_dataloader
        runner.call_hook('before_extract_features', loader=loader)
        features, labels = extract_features(runner.model, loader, 'features')
        runner.model.neck = ClassTokenNeck()
        class_tokens = extract_features(runner.model, loader, 'features').values
    truth = np.array([info['gt_label'] for info in sorted(loader.dataset.data_list, key=lambda info: info['id'])])

    config = dict(cfg.model.assigner)
    variants = _ASSIGNER_VARIANTS | (
        _SEARCH_VARIANTS if isinstance(runner.model.assigner, DiscriminativeAssigner) else {}
    )
    for variant, options in variants.items():
        _print_row(variant, score_assigner(config | options, features[:, 0], labels, truth))
    _print_row('No parts', score_assigner(config, class_tokens[:, 0], labels, truth))
    draws = [sample_long_tail(features[:, 0], truth, seed) for seed in range(_DRAW_COUNT)]
    for variant, strength in _LONG_TAILED_PRIORS.items():
        accuracies = [score_assigner(config | dict(prior_strength=strength), *draw)['all'] for draw in draws]
        _print_row(f'Long-tailed, {variant}', {'all': statistics.mean(accuracies)})


if __name__ == '__main__':
    main()
