"""Named tables of configs, their published metrics, and Markdown formatting."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ..utils.errors import InputError
from ..utils.files import PACKAGE_DATA_DIRECTORY

#: The model index's name for each metric key.
METRIC_NAMES = {
    'gcd/all': 'All',
    'gcd/old': 'Old',
    'gcd/new': 'New',
    'parts/keypoint_error': 'Keypoint error',
    'parts/nmi': 'NMI',
    'parts/ari': 'ARI',
    'accuracy/top1': 'Top 1 Accuracy',
}


def read_packaged_yaml(relative_path: str) -> Any:
    """Read the YAML file at ``relative_path`` under ``PACKAGE_DATA_DIRECTORY``."""
    return yaml.safe_load((PACKAGE_DATA_DIRECTORY / relative_path).read_text(encoding='utf-8'))


def read_named_tables() -> dict[str, list[str]]:
    """Return the config paths of each table in ``configs/tables.yml``."""
    tables = read_packaged_yaml('configs/tables.yml')
    return {name: [f'configs/{row}.py' for row in rows] for name, rows in tables.items()}


def resolve_targets(targets: Sequence[str]) -> list[str]:
    """Expand ``targets``, table names or config paths, to a list of config paths without duplicates."""
    tables = read_named_tables()
    if unknown := [target for target in targets if target not in tables and not target.endswith('.py')]:
        raise InputError(f'Unknown table {unknown[0]!r}. Expected a config file or one of {", ".join(tables)}.')
    return list(dict.fromkeys(config for target in targets for config in tables.get(target, [target])))


def read_published_models() -> list[dict]:
    """Return the ``Models`` entries with published results, from the metafiles that ``model-index.yml`` imports."""
    metafiles = map(read_packaged_yaml, read_packaged_yaml('model-index.yml')['Import'])
    return [model for metafile in metafiles for model in metafile['Models'] if 'Results' in model]


def read_published_metrics() -> dict[Path, dict[str, float]]:
    """Return the model index's published metrics, by absolute config path."""
    models = read_published_models()
    return {(PACKAGE_DATA_DIRECTORY / model['Config']).resolve(): model['Results'][0]['Metrics'] for model in models}


def format_mean_and_deviation(runs: Sequence[dict], key: str) -> str:
    """Format the mean and sample standard deviation of the metric ``key`` over ``runs``; ``-`` if none has it."""
    values = [metrics[key] for metrics in runs if key in metrics]
    if len(values) < 2:
        return f'{values[0]:.1f}' if values else '-'
    return f'{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}'


def format_markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Format ``header`` and ``rows`` as a Markdown table, without a trailing newline."""
    return '\n'.join(f'| {" | ".join(cells)} |' for cells in [header, ['---'] * len(header), *rows])
