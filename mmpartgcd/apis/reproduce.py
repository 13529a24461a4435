"""Training configs over several seeds, for comparison with the published metrics."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config

from ..datasets.benchmarks import BENCHMARKS
from ..utils.errors import InputError
from .config import get_run_name, load_config, validate_seed
from .result_file import read_result
from .run_identity import compute_experiment_digest
from .runner_builder import resolve_config
from .tables import (
    METRIC_NAMES,
    format_markdown_table,
    format_mean_and_deviation,
    read_published_metrics,
    resolve_targets,
)
from .training import train
from .work_directory import RESULT_FILE


class _Row(NamedTuple):
    name: str
    runs: list[dict]
    published: dict[str, float]


def reproduce(
    targets: Sequence[str],
    seeds: Sequence[int] = (0, 1, 2),
    data_roots: Sequence[str] = (),
    work_dir: str | Path = 'work_dirs',
    options: dict[str, Any] | None = None,
) -> str:
    """Train ``targets`` with each of ``seeds``, and return a Markdown table of measured and published metrics.

    Finished runs are reused and interrupted ones resumed, unless their config, data or code has changed since.

    Args:
        targets: Table names or config files.
        seeds: The random seeds.
        data_roots: ``NAME=DIR`` for the configs whose file name ends in ``_NAME``, or ``DIR`` for all others.
        work_dir: The parent directory of the runs.
        options: Config overrides by dotted key.
    """
    published = read_published_metrics()
    paths = resolve_targets(targets)
    validate_data_roots(data_roots, paths)
    for seed in seeds:
        validate_seed(seed)
    cfgs = [load_config(path, select_data_root(path, data_roots), options=options) for path in paths]

    rows, failures = [], []
    for cfg in cfgs:
        name, runs = get_run_name(cfg.filename), []
        for seed in dict.fromkeys(seeds):
            try:
                runs.append(read_result(ensure_result(cfg, seed, work_dir))['metrics'])
            except InputError as error:
                failures.append(f'{name}, seed {seed}: {error}')
        rows.append(_Row(name, runs, published.get(Path(cfg.filename).resolve(), {})))
    table = _format_table(rows)
    if failures:
        raise InputError('\n'.join([f'{len(failures)} run(s) failed.', *failures, '', table]))
    return table


def select_data_root(config: str, data_roots: Sequence[str]) -> str | None:
    """Return the entry of ``data_roots`` (see :func:`reproduce`) that applies to the config file ``config``."""
    roots_by_dataset = _parse_data_roots(data_roots)
    return roots_by_dataset.get(_get_dataset_name(config), roots_by_dataset.get(''))


def validate_data_roots(data_roots: Sequence[str], configs: Sequence[str]) -> None:
    """Raise ``InputError`` if a name in ``data_roots`` is neither a benchmark nor the dataset of one of ``configs``."""
    dataset_names = sorted({*BENCHMARKS, *map(_get_dataset_name, configs)})
    if unknown := [name for name in _parse_data_roots(data_roots) if name and name not in dataset_names]:
        raise InputError(f'--data-root names the dataset {unknown[0]!r}, expected one of {", ".join(dataset_names)}.')


def _get_dataset_name(config: str) -> str:
    return Path(config).stem.rpartition('_')[2]


def _parse_data_roots(data_roots: Sequence[str]) -> dict[str, str]:
    roots_by_dataset: dict[str, str] = {}
    for entry in data_roots:
        dataset_name, separator, directory = entry.partition('=')
        if separator and not Path(entry).is_dir():
            roots_by_dataset[dataset_name] = directory
        else:
            roots_by_dataset[''] = entry
    return roots_by_dataset


def ensure_result(cfg: Config, seed: int, work_dir: str | Path) -> Path:
    """Train or resume ``cfg`` with ``seed`` unless it has finished, and return the path of its ``result.json``.

    The run's directory is named by the digest of its settings, data and code. A stale run is thus neither reused
    nor overwritten.
    """
    digest = compute_experiment_digest(resolve_config(cfg))
    run_directory = Path(work_dir, get_run_name(cfg.filename), digest, f'seed{seed}')
    if not (run_directory / RESULT_FILE).exists():
        cfg = copy.deepcopy(cfg)
        cfg.merge_from_dict({'work_dir': str(run_directory), 'randomness.seed': seed})
        train(cfg, resume=True)
    return run_directory / RESULT_FILE


def _format_table(rows: list[_Row]) -> str:
    keys = dict.fromkeys(key for row in rows for metrics in row.runs for key in metrics)
    accuracy_keys = [key for key in keys if key.endswith(('/top1', '/all', '/old', '/new'))]
    names = METRIC_NAMES | {key: key for key in accuracy_keys if key not in METRIC_NAMES}
    measured_keys = [key for key in names if key in keys]
    published_names = list(dict.fromkeys(name for row in rows for name in row.published))
    header = ['Config', 'Runs', *(names[key] for key in measured_keys)]
    header.append(f'Published {" / ".join(published_names)}'.strip())
    lines = []
    for name, runs, published in rows:
        measured_cells = [format_mean_and_deviation(runs, key) for key in measured_keys]
        published_cell = ' / '.join(str(published.get(metric, '-')) for metric in published_names)
        lines.append([name, str(len(runs)), *measured_cells, published_cell if published else '-'])
    return format_markdown_table(header, lines)
