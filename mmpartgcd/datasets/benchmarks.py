"""The origin and the expected statistics of each benchmark."""

from typing import NamedTuple

from .sources import CIFAR10, CIFAR100
from .split import read_benchmark_split


class Benchmark(NamedTuple):
    """The source, checksum and expected statistics of one benchmark, for ``prepare_data``."""

    #: The name of its config in ``configs/_base_/datasets``.
    config: str
    #: The protocol's statistics. A key that ends in ``images`` starts with the name of a split.
    expected: dict[str, int | str]
    #: The URL of the official archive or, if ``md5`` is ``None``, instructions for obtaining the data.
    origin: str
    md5: str | None = None
    #: Published counts, which are displayed but not enforced.
    reported: dict[str, int] = {}
    #: By file name, the relative output directory of each nested archive that is required.
    nested_archives: dict[str, str] = {}
    #: Overrides of the source config that make verification read-only.
    source_overrides: dict = {}


def _build_statistics(
    classes: int, known: int, labelled: int, unlabelled: int, digest: str = ''
) -> dict[str, int | str]:
    """Return a split's statistics. ``digest`` is a prefix of the SHA-256 of the comma-joined labelled ids."""
    counts = {'classes': classes, 'known classes': known, 'labelled': labelled, 'unlabelled': unlabelled}
    return {**counts, **({'labelled digest': digest} if digest else {})}


BENCHMARKS = {
    'cub': Benchmark(
        'cub',
        _build_statistics(200, 100, 1498, 4496, '50890baa1f9d') | {'test images': 5794},
        'https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz',
        '97eceeb196236b17998738112f37df78',
    ),
    'cars': Benchmark(
        'cars',
        _build_statistics(196, 98, 2000, 6144, '09132feae746'),
        'Its authors no longer host it. docs/data.md lists the copies that give the benchmark split',
    ),
    'aircraft': Benchmark(
        'aircraft',
        _build_statistics(100, 50, 1666, 5001, '7477df710b46') | {'test images': 3333},
        'https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/archives/fgvc-aircraft-2013b.tar.gz',
        'd4acdd33327262359767eeaa97a4f732',
    ),
    'cifar10': Benchmark(
        'cifar10',
        _build_statistics(10, 5, 12500, 37500),
        CIFAR10.url,
        CIFAR10.tgz_md5,
        source_overrides={'download': False},
    ),
    'cifar100': Benchmark(
        'cifar100',
        _build_statistics(100, 80, 20000, 30000),
        CIFAR100.url,
        CIFAR100.tgz_md5,
        source_overrides={'download': False},
    ),
    'herbarium19': Benchmark(
        'herbarium19',
        {'classes': 683, 'known classes': 341},
        'Get it from the Kaggle competition herbarium-2019-fgvc6',
        reported={'train images': 34225},
    ),
    'imagenet100': Benchmark(
        'imagenet100',
        {'classes': 100, 'known classes': 50},
        'Get ILSVRC2012_img_train.tar from https://image-net.org/download.php',
        nested_archives={f'{wnid}.tar': f'train/{wnid}' for wnid in read_benchmark_split('imagenet100')['wnids']},
    ),
    'celeba': Benchmark(
        'celeba_parts',
        {},
        'Get img_celeba.7z and the annotations from https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html',
        reported={'train images': 45609, 'fit images': 5379, 'test images': 283},
    ),
    'partimagenet': Benchmark(
        'partimagenet_parts',
        {'train images': 14858, 'test images': 1682},
        'Get PartImageNet_OOD from https://github.com/TACJu/PartImageNet',
        nested_archives={'train.zip': 'train'},
    ),
}
