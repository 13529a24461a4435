"""``result.json``: the metrics of a finished run, with its config, seed, command and provenance."""

import json
import shlex
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from ..engine.hooks.run_record import RunRecord
from ..utils.errors import InputError
from ..utils.files import PACKAGE_DATA_DIRECTORY, write_atomically
from ..utils.provenance import get_hardware_names, get_library_versions
from .config import get_run_name, load_config
from .run_identity import UNSET, extract_settings, iter_differences

RESULT_FORMAT = 1


def describe_config(cfg: Config) -> dict[str, Any]:
    """Return the ``config`` name and ``config_file`` of ``cfg``, and its ``overrides`` of that file by dotted key."""
    if cfg.filename is None or not Path(cfg.filename).is_file():
        return dict(config=None, config_file=None, overrides={})
    path, package_root = Path(cfg.filename).resolve(), PACKAGE_DATA_DIRECTORY.resolve()
    is_shipped = path.is_relative_to(package_root / 'configs')
    differences = iter_differences(extract_settings(load_config(path)), extract_settings(cfg))
    return dict(
        config=get_run_name(path) if is_shipped else path.stem,
        config_file=path.relative_to(package_root).as_posix() if is_shipped else path.name,
        overrides={key: None if value == UNSET else value for key, _, value in differences},
    )


def build_result(runner: Runner, record: RunRecord, commit: str | None, train_image_count: int) -> dict:
    """Return the contents of ``result.json``, which contain no machine-specific paths.

    Args:
        runner: The Runner that has finished training.
        record: The digests, wall time and learning curve that ``RunRecordHook`` accumulated during training.
        commit: The checkout's commit when training started.
        train_image_count: The number of images in the training set.
    """
    return dict(
        format=RESULT_FORMAT,
        **record.description,
        command=_format_command(record.description, runner.seed, runner.world_size),
        commit=commit,
        seed=int(runner.seed),
        hardware=get_hardware_names() | dict(process_count=runner.world_size),
        versions=get_library_versions(),
        wall_time_seconds=round(record.wall_time_seconds, 1),
        cached_view_count=_get_cached_view_count(runner),
        train_image_count=train_image_count,
        data_digest=record.data_digest,
        code_digest=record.code_digests[-1],
        earlier_code_digests=record.code_digests[:-1],
        metrics=_get_final_metrics(record, runner),
        learning_curve=record.learning_curve,
    )


def _get_final_metrics(record: RunRecord, runner: Runner) -> dict:
    """Return the last metrics in ``record.learning_curve``, or ``{}`` if they precede ``runner.iter``."""
    last = record.learning_curve[-1] if record.learning_curve else {}
    return last['metrics'] if (last.get('epoch'), last.get('iteration')) == (runner.epoch, runner.iter) else {}


def _format_command(description: dict[str, Any], seed: int, process_count: int) -> str | None:
    config_file, overrides = description['config_file'], description['overrides']
    if config_file is None:
        return None
    if process_count == 1:
        arguments = ['python', 'tools/train.py', config_file]
    else:
        arguments = ['bash', 'tools/dist_train.sh', config_file, str(process_count)]
    arguments += ['--seed', str(seed)]
    if overrides:
        arguments += ['--cfg-options', *(f'{key}={value}' for key, value in overrides.items())]
    return shlex.join(arguments)


def _get_cached_view_count(runner: Runner) -> int | None:
    """Return the number of cached training views per image in ``runner.cfg``.

    The result is 0 for live augmentation, and ``None`` if the model cannot use a cache.
    """
    model = getattr(runner.model, 'module', runner.model)
    cache_cfg = runner.cfg.default_hooks.get('view_bank')
    if not cache_cfg or not getattr(getattr(model, 'backbone', None), 'trunk_depth', 0) or runner.iter == 0:
        return None
    return cache_cfg.get('train_views', 0) if cache_cfg.get('enabled', True) else 0


def write_result(path: str | Path, result: dict) -> None:
    """Write ``result`` to ``path`` as JSON, with one line for each top-level key and each evaluation."""
    values = {key: json.dumps(value) for key, value in result.items()}
    evaluations = ','.join(f'\n    {json.dumps(evaluation)}' for evaluation in result['learning_curve'])
    values['learning_curve'] = f'[{evaluations}\n  ]'
    body = ',\n'.join(f'  "{key}": {value}' for key, value in values.items())
    with write_atomically(path) as file:
        file.write(f'{{\n{body}\n}}\n'.encode())


def read_result(path: str | Path) -> dict:
    """Read and validate the result file at ``path``, as written by :func:`write_result`."""
    try:
        result = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f'Cannot read the result file {path}: {error}.') from error
    if not isinstance(result, dict) or result.get('format') != RESULT_FORMAT:
        raise InputError(
            f'{path} is not a result file of format {RESULT_FORMAT}: expected a JSON object with '
            f'format={RESULT_FORMAT!r}, got {result!r:.80}.'
        )
    return result
