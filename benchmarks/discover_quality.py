"""Measure discover's accuracy, class count, review queue and rejection on images whose classes are known.

    mmpartgcd discover --labelled DATASET --out embedded
    python -m benchmarks.discover_quality {count,review,rejection} embedded... [--long-tailed]

Each source is a fully labelled project, or a ``torch.save`` file with ``features`` (N, D) and ``labels`` (N,).
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch

from mmpartgcd.clustering import match_clusters
from mmpartgcd.clustering.rejection import QueryPools
from mmpartgcd.discover.ingest import register_files, register_images, store_encoded_images
from mmpartgcd.discover.label_sources import InputRow
from mmpartgcd.discover.labeling import apply_input_labels
from mmpartgcd.discover.prediction import predict_features
from mmpartgcd.discover.project import Project
from mmpartgcd.discover.reclustering import recluster_project
from mmpartgcd.discover.records import EncodedImages, Question
from mmpartgcd.utils.allocator import configure_allocator
from mmpartgcd.utils.bisection import normalize_vectors

_BACKBONE_WIDTH = 384
#: A long-tailed sample keeps this fraction of its last class, and all of its first.
_TAIL_FRACTION = 0.1
_MIN_CLASS_SIZE = 4
_IMAGES_PER_ANSWER = 10
_REVIEW_ROUNDS = 8
_CLASS_FOLD_COUNT = 5
#: The simulated user looks at this many images of each group, as the review page shows them.
_SHOWN_IMAGE_COUNT = 6


class FeatureSet(NamedTuple):
    """Unit ``features`` (N, D), true ``classes`` (N,) and ``is_labelled`` (N,). Row i is the image with id i + 1."""

    features: np.ndarray
    classes: np.ndarray
    is_labelled: np.ndarray

    def select_rows(self, rows: np.ndarray) -> FeatureSet:
        return FeatureSet(*(array[rows] for array in self))


def load_source(path: Path) -> FeatureSet:
    if path.is_file():
        saved = torch.load(path, mmap=True)
        features, classes = saved['features'].float().numpy(), np.asarray(saved['labels'])
    else:
        with Project.open(path, read_only=True) as project:
            images = [image for category in project.list_categories() for image in project.list_images(category.id)]
            images.sort()
            features = project.load_features([image.id for image in images])
            classes = np.array([image.category_id for image in images])
    return FeatureSet(
        normalize_vectors(features), np.unique(classes, return_inverse=True)[1], np.zeros(len(classes), bool)
    )


def sample_feature_set(source: FeatureSet, seed: int, is_long_tailed: bool) -> FeatureSet:
    """Label half of the images of a random half of the classes, after subsampling the classes if ``is_long_tailed``."""
    rng, class_count = np.random.default_rng(seed), source.classes.max() + 1
    fractions = rng.permutation(np.geomspace(1, _TAIL_FRACTION if is_long_tailed else 1, class_count))
    is_known = rng.permutation(class_count) < class_count // 2
    kept, is_labelled = [], np.zeros(len(source.classes), bool)
    for true_class in range(class_count):
        rows = rng.permutation(np.flatnonzero(source.classes == true_class))
        rows = rows[: max(round(fractions[true_class] * len(rows)), _MIN_CLASS_SIZE)]
        is_labelled[rows[: len(rows) // 2]] = is_known[true_class]
        kept += rows.tolist()
    return source._replace(is_labelled=is_labelled).select_rows(rng.permutation(kept))


@contextmanager
def create_project(feature_set: FeatureSet) -> Iterator[Project]:
    """Yield a temporary, unclustered project. It stores the classes of the labelled images only."""
    with tempfile.TemporaryDirectory() as directory, Project.create(directory) as project:
        rows = {
            row + 1: InputRow(Path(f'/{row}.jpg'), f'class {true_class}' if feature_set.is_labelled[row] else None)
            for row, true_class in enumerate(feature_set.classes)
        }
        parts, maps = np.zeros((len(rows), 1, _BACKBONE_WIDTH), np.float16), np.zeros((len(rows), 1, 1, 1))
        project.database.execute('PRAGMA synchronous = OFF')
        with project.database.transaction():
            project.database.set_settings(encoder='benchmark')
            register_images(project.database, [f'{image_id:024d}.jpg' for image_id in rows])
            register_files(project.database, {row.path: image_id for image_id, row in rows.items()}, {})
            store_encoded_images(
                project.database, 'benchmark', list(rows), EncodedImages(feature_set.features, parts, maps)
            )
            apply_input_labels(project, rows)
        yield project


def compute_accuracy(project: Project, feature_set: FeatureSet) -> float:
    """Return the percentage of initially unlabelled images that are correct under the best one-to-one matching."""
    images = project.get_images((np.flatnonzero(~feature_set.is_labelled) + 1).tolist())
    clusters = np.unique([image.category_id or 0 for image in images], return_inverse=True)[1]
    classes = feature_set.classes[~feature_set.is_labelled]
    return 100 * float(np.mean(match_clusters(clusters, classes)[clusters] == classes))


def measure_class_count(feature_set: FeatureSet) -> dict[str, float]:
    with create_project(feature_set) as project:
        recluster_project(project, 'restart')
        estimated = {'estimated K': len(project.list_categories()), 'accuracy': compute_accuracy(project, feature_set)}
        project.recluster(true_count := int(feature_set.classes.max()) + 1)
        given = compute_accuracy(project, feature_set)
    return {'true K': true_count, **estimated, 'with K given': given, 'loss': given - estimated['accuracy']}


def simulate_answer(project: Project, question: Question, classes: np.ndarray) -> bool | int | None:
    """Answer ``question`` from the true ``classes``. A group's class is the majority of its representative images."""

    def get_majority_class(image_ids: list[int]) -> int:
        return Counter(classes[image_id - 1] for image_id in image_ids[:_SHOWN_IMAGE_COUNT]).most_common(1)[0][0]

    if question.kind in ('merge', 'split'):
        is_same = get_majority_class(question.image_ids) == get_majority_class(question.other_image_ids)
        return bool(is_same) == (question.kind == 'merge')
    true_class = classes[question.image_ids[0] - 1]
    classmates = project.get_images((np.flatnonzero(classes == true_class) + 1).tolist())
    for image in classmates:
        if image.is_confirmed:
            return image.category_id
    for category_id, _ in Counter(image.category_id or 0 for image in classmates).most_common():
        is_unclaimed = project.get_category(category_id).confirmed_count == 0
        if is_unclaimed and get_majority_class(project.list_member_ids(category_id)) == true_class:
            return category_id
    return None


def measure_review(feature_set: FeatureSet) -> dict[str, float]:
    """Start from an estimated class count, and alternate answers and reclustering."""
    answer_count = int((~feature_set.is_labelled).sum()) // _IMAGES_PER_ANSWER
    with create_project(feature_set) as project:
        recluster_project(project, 'restart')
        accuracies = [compute_accuracy(project, feature_set)]
        for round_size in np.diff(np.linspace(0, answer_count, _REVIEW_ROUNDS + 1).astype(int)):
            for _ in range(round_size):
                for question in project.list_questions():
                    project.answer_question(question.id, simulate_answer(project, question, feature_set.classes))
            project.recluster()
            accuracies.append(compute_accuracy(project, feature_set))
    return {
        'answers': answer_count,
        'before': accuracies[0],
        'after': accuracies[-1],
        'errors removed': 100 * (accuracies[-1] - accuracies[0]) / (100 - accuracies[0]),
        'largest fall': max(0, -np.diff(accuracies).min()),
    }


def measure_rejection(feature_set: FeatureSet, other_domain: np.ndarray, seed: int) -> dict[str, float]:
    """Hold out a fifth of the classes and a tenth of the other images, and return the percentages rejected.

    The images are predicted together in one call, and then each as if alone. Classes differ greatly in difficulty, so
    seeds 0 to 4 hold out each class exactly once, as do seeds 5 to 9.
    """
    permutation_seed, fold = divmod(seed, _CLASS_FOLD_COUNT)
    # With the random stream of sample_feature_set, the unseen classes would be the largest of a long-tailed sample.
    ranks = np.random.default_rng([permutation_seed, 1]).permutation(feature_set.classes.max() + 1)
    is_unseen = (ranks % _CLASS_FOLD_COUNT == fold)[feature_set.classes]
    is_held_out = ~is_unseen & (np.random.default_rng([seed, 2]).random(len(is_unseen)) < 0.1)
    queries = {
        'held out': feature_set.features[is_held_out],
        'unseen': feature_set.features[is_unseen],
        'other': other_domain,
    }
    with create_project(feature_set.select_rows(~is_unseen & ~is_held_out)) as project:
        recluster_project(project, 'restart')
        features = np.concatenate(list(queries.values()))
        predictions = {'': predict_features(project, features)}
        singletons = QueryPools(torch.arange(len(features))[:, None], torch.ones(len(features), 1))
        with mock.patch('mmpartgcd.discover.prediction.pool_queries', return_value=singletons):
            predictions[' alone'] = predict_features(project, features)
    kinds = np.repeat(list(queries), [len(each) for each in queries.values()])
    return {
        kind + suffix: 100 * float(np.array([not row.category for row in rows])[kinds == kind].mean())
        for suffix, rows in predictions.items()
        for kind in queries
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('measurement', choices=['count', 'review', 'rejection'])
    parser.add_argument('sources', nargs='+', type=Path, help='for rejection, at least two, of different domains')
    parser.add_argument('--long-tailed', action='store_true', help='thin the classes geometrically, down to a tenth')
    parser.add_argument('--seeds', nargs='+', type=int, default=range(5))
    args = parser.parse_args()
    configure_allocator()
    sources = {path: load_source(path) for path in args.sources}
    for path, source in sources.items():
        results = []
        for seed in args.seeds:
            feature_set = sample_feature_set(source, seed, args.long_tailed)
            if args.measurement == 'rejection':
                others = np.concatenate([other.features[::5] for other in sources.values() if other is not source])
                results.append(measure_rejection(feature_set, others, seed))
            else:
                results.append((measure_class_count if args.measurement == 'count' else measure_review)(feature_set))
        for name in results[0]:
            values = [result[name] for result in results]
            print(f'{path.stem:12}{name:16}{np.mean(values):7.1f}  ({", ".join(f"{value:.1f}" for value in values)})')


if __name__ == '__main__':
    main()
