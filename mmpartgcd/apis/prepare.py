"""Downloading a benchmark and verifying it against the protocol."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..datasets import DiscoveryDataset
from ..datasets.archives import check_md5, download_file, unpack_archive
from ..datasets.benchmarks import BENCHMARKS, Benchmark
from ..registry import DATASETS
from ..utils.errors import InputError
from .config import load_config


def prepare_data(name: str, data_root: str | Path | None = None, archives: Sequence[str | Path] = ()) -> str:
    """Prepare the benchmark ``name`` in ``data_root``, verify it, and return a table of class and image counts.

    ``archives`` are extracted into ``data_root``. Without them, the benchmark is downloaded if ``data_root`` is empty.
    """
    if name not in BENCHMARKS:
        raise InputError(f'There is no benchmark {name!r}. Expected name to be one of {", ".join(BENCHMARKS)}.')
    benchmark = BENCHMARKS[name]
    dataset_cfg = load_config(f'_base_/datasets/{benchmark.config}.py', data_root).train_dataloader.dataset
    root = Path(dataset_cfg.data_root).expanduser()
    archive_paths = [Path(path).expanduser() for path in archives]
    for archive in archive_paths:
        if not archive.is_file():
            raise InputError(f'There is no archive at {archive}. Each entry of archives (--archive) must be a file.')
        if benchmark.md5 and archive.name == Path(benchmark.origin).name:
            check_md5(archive, benchmark.md5)
    for archive in archive_paths:
        unpack_archive(archive, root, benchmark.nested_archives)
    if not archives and not any(root.glob('[!.]*')):
        _download_benchmark(name, benchmark, root)

    dataset_cfg.source.update(benchmark.source_overrides)
    actual = _compute_statistics(dataset_cfg, benchmark)
    expected = benchmark.expected | {key: f'{count} (reported)' for key, count in benchmark.reported.items()}
    rows = [(name, 'found', 'protocol'), *((key, value, expected.get(key, '-')) for key, value in actual.items())]
    table = '\n'.join('{:<16}{:>14}{:>18}'.format(*row) for row in rows)
    if any(actual[key] != value for key, value in benchmark.expected.items()):
        raise InputError(
            f'{root} differs from the protocol, so its results are not comparable with published results. '
            f'Use a complete, unmodified copy.\n{table}'
        )
    return f'{table}\nUse it with --data-root {root}'


def _download_benchmark(name: str, benchmark: Benchmark, root: Path) -> None:
    if benchmark.md5 is None:
        raise InputError(
            f'{root} is empty, and {name} cannot be downloaded automatically. {benchmark.origin}. Then pass the '
            'archive as --archive, or the unpacked directory as --data-root.'
        )
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f'Cannot create {root}: {error}. Choose another --data-root.') from error
    archive = root / f'.{Path(benchmark.origin).name}'
    download_file(benchmark.origin, archive)
    check_md5(archive, benchmark.md5)
    unpack_archive(archive, root)
    archive.unlink()


def _compute_statistics(dataset_cfg: dict, benchmark: Benchmark) -> dict[str, int | str]:
    """Build ``dataset_cfg``, and return its class count and the image counts of the splits in ``benchmark``.

    Building the dataset also verifies that every listed image exists.
    """
    dataset = DATASETS.build(dict(dataset_cfg, pipeline=[]))
    statistics: dict[str, int | str] = {'classes': len(dataset.CLASSES)}
    if isinstance(dataset, DiscoveryDataset):
        labelled_ids = np.flatnonzero(dataset.get_visible_labels() >= 0)
        statistics |= {
            'known classes': dataset.metainfo['num_known'],
            'labelled': len(labelled_ids),
            'unlabelled': len(dataset) - len(labelled_ids),
            'labelled digest': hashlib.sha256(','.join(map(str, labelled_ids)).encode()).hexdigest()[:12],
        }
    statistics['train images'] = len(dataset)
    for key in benchmark.expected | benchmark.reported:
        if key not in statistics:
            _, samples = dataset.read_source(split=key.removesuffix(' images'))
            statistics[key] = len(samples)
    return statistics
