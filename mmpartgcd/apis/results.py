"""The tracked ``results/`` directory of full-size runs, and the tables that are generated from it."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..datasets.benchmarks import BENCHMARKS
from ..utils.errors import InputError
from ..utils.files import PACKAGE_DATA_DIRECTORY, write_atomically
from .config import load_config
from .reproduce import ensure_result, select_data_root, validate_data_roots
from .result_file import describe_config, read_result, write_result
from .run_identity import summarize_data
from .runner_builder import has_optimizer_steps, resolve_config
from .tables import (
    METRIC_NAMES,
    format_markdown_table,
    format_mean_and_deviation,
    read_packaged_yaml,
    read_published_models,
    resolve_targets,
)
from .work_directory import RESULT_FILE

#: Overrides that leave a config's recipe unchanged. A run with any other override needs a config file of its own.
_ALLOWED_OVERRIDE_PATTERNS = (
    *('*default_hooks.view_bank.*', '*.pretrained', 'model.precision', '*train_cfg.val_interval'),
    *('*train_cfg.cuda_graph', '*.compile*'),
)
_SMALL_SCALE_DIRECTORIES = ('cpu/', 'demo/', 'discover/')
_TABLE_PATTERN = re.compile(r'(?<=<!-- results:begin -->\n).*?(?=<!-- results:end -->)', re.DOTALL)
#: The documents with a generated table, and whether it lists only the headline configs.
_DOCUMENTS = {'README.md': True, 'docs/results.md': False}
#: The methods' documents, whose tables list the configs of their own directories.
_METHOD_DOCUMENTS = 'configs/*/README.md'


class PlannedRun(NamedTuple):
    """The ``config`` path and ``seed`` of a run in ``configs/full_size.yml``. ``is_live`` disables cached views."""

    config: str
    seed: int
    is_live: bool


def read_planned_runs() -> list[PlannedRun]:
    """Return the runs of ``configs/full_size.yml``, in priority order and without duplicates."""
    runs = (
        PlannedRun(config, seed, group.get('live', False))
        for group in read_packaged_yaml('configs/full_size.yml')['groups']
        for seed in group['seeds']
        for config in resolve_targets(group['targets'])
    )
    return list(dict.fromkeys(runs))


def get_result_path(root: str | Path, config_name: str, seed: int, cached_view_count: int | None) -> Path:
    """Return the result path under ``root`` for ``config_name``, ``seed`` and a result's ``cached_view_count``."""
    suffix = {None: '', 0: '-live'}.get(cached_view_count, f'-{cached_view_count}views')
    return Path(root, 'results', config_name, f'seed{seed}{suffix}.json')


def _validate_image_count(config_name: str, image_count: int) -> None:
    benchmark = BENCHMARKS.get(config_name.rpartition('_')[2])
    if benchmark is None:
        raise InputError(
            f'config={config_name!r} is not a config of a benchmark. Expected a suffix in {list(BENCHMARKS)}.'
        )
    protocol: dict[str, Any] = benchmark.expected
    expected_count = protocol.get('train images', protocol.get('labelled', 0) + protocol.get('unlabelled', 0))
    if expected_count and image_count != expected_count:
        raise InputError(f"The training set has {image_count} images, expected the benchmark's {expected_count}.")


def _validate_overrides(overrides: dict[str, Any]) -> None:
    for key, value in overrides.items():
        is_untrained = key.endswith('.pretrained') and not value
        if is_untrained or not any(fnmatch.fnmatchcase(key, pattern) for pattern in _ALLOWED_OVERRIDE_PATTERNS):
            raise InputError(
                f'The override of {key} changes the recipe, got {value!r}. Set {key} in a config file under configs/.'
            )


def validate_full_size(result: dict) -> None:
    """Raise ``InputError`` unless ``result`` comes from a packaged full-size config on its complete benchmark."""
    if result['config_file'] != f'configs/{result["config"]}.py' or result['config'].startswith(
        _SMALL_SCALE_DIRECTORIES
    ):
        raise InputError(
            f'config_file={result["config_file"]!r} is not a shipped full-size config. Expected a file under configs/, '
            f'outside {", ".join(_SMALL_SCALE_DIRECTORIES)}.'
        )
    if not result['metrics']:
        raise InputError(
            f'The run was not evaluated: the result of {result["config_file"]} has metrics={result["metrics"]}.'
        )
    _validate_image_count(result['config'], result['train_image_count'])
    _validate_overrides(result['overrides'])


def store_result(path: str | Path, root: str | Path, overwrite: bool = False) -> Path:
    """Copy the full-size result file ``path`` into ``results/`` under ``root``, and return its new path.

    A different result of the same config, seed and augmentation is replaced only if ``overwrite`` is true.
    """
    result = read_result(path)
    validate_full_size(result)
    destination = get_result_path(root, result['config'], result['seed'], result['cached_view_count'])
    if not overwrite and destination.exists() and (stored := read_result(destination)) != result:
        raise InputError(f'{destination} has another run, with metrics={stored["metrics"]}. --overwrite replaces it.')
    destination.parent.mkdir(parents=True, exist_ok=True)
    write_result(destination, result)
    return destination


def collect_results(
    paths: Sequence[str | Path], root: str | Path = PACKAGE_DATA_DIRECTORY, overwrite: bool = False
) -> list[str]:
    """Store the full-size results among ``paths``, regenerate the tables, and return one message for each file.

    Args:
        paths: Result files, or directories to search for ``result.json``. Of two results of the same config, seed
            and augmentation, the more recently written is kept.
        root: The root directory of a checkout.
        overwrite: Whether to replace results that are already stored.
    """
    if missing := [path for path in (*paths, *(Path(root, name) for name in _DOCUMENTS)) if not Path(path).exists()]:
        raise InputError(f'The result path {missing[0]} does not exist. Check paths={list(paths)} and root={root}.')
    files = [file for path in map(Path, paths) for file in (path.rglob(RESULT_FILE) if path.is_dir() else [path])]
    messages = []
    for file in sorted(files, key=lambda file: file.stat().st_mtime_ns, reverse=not overwrite):
        try:
            messages.append(f'Stored {file} as {store_result(file, root, overwrite)}')
        except InputError as error:
            messages.append(f'Skipped {file}: {error}')
    for document, text in render_documents(root).items():
        if text != document.read_text(encoding='utf-8'):
            with write_atomically(document) as output:
                output.write(text.encode())
            messages.append(f'Updated the table in {document}')
    return messages


def render_documents(root: str | Path = PACKAGE_DATA_DIRECTORY) -> dict[Path, str]:
    """Return the text of each document under ``root``, with the current table between its markers."""
    results = [read_result(path) for path in sorted(Path(root, 'results').rglob('seed*.json'))]
    headline_names = list(map(_get_config_name, read_packaged_yaml('configs/full_size.yml')['headline']))
    planned_names = [_get_config_name(run.config) for run in read_planned_runs()]
    all_names = list(dict.fromkeys([*headline_names, *planned_names, *(result['config'] for result in results)]))
    models = {_get_config_name(model['Config']): model for model in read_published_models()}
    published = {name: model['Results'][0]['Metrics'] for name, model in models.items()}
    tables = {
        Path(root, name): _format_results_table(headline_names if is_headline else all_names, results, published)
        for name, is_headline in _DOCUMENTS.items()
    }
    sources = {name: model['Metadata']['Published in'] for name, model in models.items()}
    for document in sorted(Path(root).glob(_METHOD_DOCUMENTS)):
        names = [name for name in dict.fromkeys([*models, *all_names]) if name.startswith(f'{document.parent.name}/')]
        tables[document] = _format_results_table(names, results, published, sources)
    return {document: _replace_table(document, table) for document, table in tables.items()}


def _replace_table(document: Path, table: str) -> str:
    text, count = _TABLE_PATTERN.subn(f'\n{table}\n\n', document.read_text(encoding='utf-8'))
    if count != 1:
        raise InputError(
            f'{document} must contain one pair of <!-- results:begin --> and <!-- results:end -->, got {count}.'
        )
    return text


def _get_config_name(config: str) -> str:
    return config.removeprefix('configs/').removesuffix('.py')


def _format_results_table(
    config_names: list[str], results: list[dict], published: dict[str, dict], sources: dict[str, str] | None = None
) -> str:
    """Format a Markdown table of ``results`` and ``published`` metrics.

    It has one row per entry of ``config_names`` and cached view count. ``sources`` adds a column with the source of
    each published result.
    """
    header = ['Config', 'Metrics', 'Published', 'Measured', 'Runs', 'Augmentation', *(['Source'] if sources else [])]
    rows = []
    for name in config_names:
        runs_by_augmentation = defaultdict(list)
        for result in results:
            if result['config'] == name:
                runs_by_augmentation[_describe_augmentation(result)].append(result['metrics'])
        for augmentation, runs in (runs_by_augmentation or {'': []}).items():
            cells = [f'`{name}`', *_format_metric_cells(published.get(name, {}), runs), augmentation]
            rows.append([*cells, sources.get(name, '')] if sources else cells)
    return format_markdown_table(header, rows)


def _describe_augmentation(result: dict) -> str:
    if result['cached_view_count']:
        return f'{result["cached_view_count"]} cached views'
    is_fit_only = [point['iteration'] for point in result['learning_curve']] == [0]
    return 'no training' if is_fit_only else 'live'


def _format_metric_cells(published: dict[str, float], runs: list[dict]) -> list[str]:
    """Return four table cells: metric names, ``published`` values, statistics over ``runs``, and the run count."""
    names = list(published) or [name for key, name in METRIC_NAMES.items() if any(key in metrics for metrics in runs)]
    keys = {name: key for key, name in METRIC_NAMES.items()}
    return [
        ' / '.join(names),
        ' / '.join(map(str, published.values())),
        ' / '.join(format_mean_and_deviation(runs, keys.get(name, name)) for name in names) if runs else '',
        str(len(runs)) if runs else '',
    ]


def iter_remaining_runs(cached_view_count: int, root: str | Path = PACKAGE_DATA_DIRECTORY) -> Iterator[PlannedRun]:
    """Yield the planned runs whose results are not under ``root``, checking each just before it is yielded.

    A result with another number of cached views than ``cached_view_count`` does not count.
    """
    for run in read_planned_runs():
        name, view_counts = _get_config_name(run.config), [0] if run.is_live else [cached_view_count, None]
        if not any(get_result_path(root, name, run.seed, view_count).exists() for view_count in view_counts):
            yield run


def reproduce_remaining(
    data_roots: Sequence[str] = (),
    work_dir: str | Path = 'work_dirs',
    cached_view_count: int = 4,
    options: dict[str, Any] | None = None,
    root: str | Path = PACKAGE_DATA_DIRECTORY,
) -> None:
    """Train or resume each run of :func:`iter_remaining_runs`, and store its result as soon as it has finished.

    A run that fails, for example for lack of its dataset, does not stop the others. An InputError lists all failures
    at the end.

    Args:
        data_roots: The dataset root directories, each ``NAME=DIR`` or ``DIR``, as in :func:`reproduce`.
        work_dir: The parent directory of the runs.
        cached_view_count: The number of cached views per image in discovery runs without ``is_live``.
        options: Config overrides by dotted key, which must not change a recipe.
        root: The directory that contains ``results/``.
    """
    if keys := sorted({'default_hooks.view_bank.train_views', 'default_hooks.view_bank.enabled'} & set(options or ())):
        raise InputError(f'The plan of runs sets {keys[0]}. Remove the option, or use --num-cached-views.')
    validate_data_roots(data_roots, [])
    failures = []
    for run in iter_remaining_runs(cached_view_count, root):
        name = _get_config_name(run.config)
        try:
            config_path = PACKAGE_DATA_DIRECTORY / run.config
            cfg = load_config(config_path, select_data_root(run.config, data_roots), options=options)
            _validate_overrides(describe_config(cfg)['overrides'])
            _validate_image_count(name, summarize_data(resolve_config(cfg)).train_image_count)
            if cfg.model.type == 'mmpartgcd.CategoryDiscoverer' and has_optimizer_steps(cfg):
                cfg.default_hooks.view_bank.train_views = 0 if run.is_live else cached_view_count
            print(f'Stored {store_result(ensure_result(cfg, run.seed, work_dir), root)}', flush=True)
        except (InputError, torch.OutOfMemoryError) as error:
            failures.append(f'{name}, seed {run.seed}: {error}')
            print(f'Failed: {failures[-1]}', flush=True)
    if failures:
        raise InputError('\n'.join([f'{len(failures)} run(s) failed.', *failures]))
