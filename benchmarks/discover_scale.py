"""Measure the time and the peak memory of ``mmpartgcd recut`` and of reclustering, on synthetic features.

python -m benchmarks.discover_scale IMAGE_COUNT CLASS_COUNT
"""

import argparse
import io
import resource
import subprocess
import sys
import time

import numpy as np
from PIL import Image

from mmpartgcd.discover.project import Project
from mmpartgcd.discover.records import THUMBNAIL_DIRECTORY
from mmpartgcd.utils.bisection import normalize_vectors

from .discover_quality import FeatureSet, compute_accuracy, create_project, sample_feature_set

_FEATURE_WIDTH = 384 + 768
_CLASS_SUBSPACE_WIDTH = 128


def generate_feature_set(image_count: int, class_count: int) -> FeatureSet:
    """Sample Gaussian classes whose means lie in a subspace, as those of real features roughly do."""
    rng, classes = np.random.default_rng(0), np.arange(image_count) % class_count
    basis = rng.standard_normal((_CLASS_SUBSPACE_WIDTH, _FEATURE_WIDTH), np.float32) / _CLASS_SUBSPACE_WIDTH**0.5
    means = 0.6 * rng.standard_normal((class_count, _CLASS_SUBSPACE_WIDTH), np.float32) @ basis
    features = normalize_vectors(means[classes] + rng.standard_normal((image_count, _FEATURE_WIDTH), np.float32))
    return sample_feature_set(FeatureSet(features, classes, classes < 0), seed=0, is_long_tailed=False)


def write_blank_thumbnails(project: Project) -> None:
    buffer, directory = io.BytesIO(), project.directory / THUMBNAIL_DIRECTORY
    Image.new('RGB', (64, 48)).save(buffer, 'JPEG')
    directory.mkdir()
    for name in project.database.query_column('SELECT thumbnail FROM images'):
        (directory / name).write_bytes(buffer.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('image_count', type=int)
    parser.add_argument('class_count', type=int)
    args = parser.parse_args()
    feature_set = generate_feature_set(args.image_count, args.class_count)
    with create_project(feature_set) as project:
        write_blank_thumbnails(project)
        # `recut` opens only a clustered project, so every image starts without a category.
        project.database.execute("INSERT INTO predictions SELECT id, NULL, NULL, 0, 0, 1, 0, '[]', 0 FROM images")
        project.close()
        command = ['recut', str(project.directory), '--num-classes', str(args.class_count)]
        subprocess.run([sys.executable, '-m', 'mmpartgcd', *command], check=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f'recut: {usage.ru_utime + usage.ru_stime:.0f} CPU-seconds, {usage.ru_maxrss * 1024 / 1e9:.1f} GB')
        with Project.open(project.directory) as reopened:
            print(f'accuracy: {compute_accuracy(reopened, feature_set):.1f}')
            start = time.process_time()
            reopened.recluster()
            print(f'sorting again: {time.process_time() - start:.0f} CPU-seconds')


if __name__ == '__main__':
    main()
