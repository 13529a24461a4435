"""Training and evaluation through MMEngine's Runner."""

import copy
import gc
import json
import tempfile
import time
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.dist import all_gather_object
from mmengine.logging import print_log
from mmengine.runner import Runner

from ..engine.hooks.metrics_file import METRICS_FILE
from ..engine.hooks.run_record import RUN_RECORD_KEY, RunRecord, RunRecordHook
from ..engine.runner import read_checkpoint
from ..utils.errors import InputError
from ..utils.main_process import call_on_main_process
from ..utils.migrations import migrate_config
from ..utils.provenance import get_git_commit
from .result_file import build_result, describe_config, read_result, write_result
from .run_identity import compute_config_code_digest, extract_settings, iter_differences, summarize_data
from .runner_builder import build_runner, get_global_batch_size, resolve_config
from .runner_keys import validate_runner_keys
from .shared_model import expand_shared_model, is_shared_model
from .work_directory import (
    BACKUP_DIRECTORY,
    FIRST_STAGE_DIRECTORY,
    RESULT_FILE,
    contains_run,
    find_last_checkpoint,
    get_test_directory_name,
    is_saved_config,
    lock_work_directory,
    replace_runs,
    restore_replaced_runs,
    select_output_directory,
    write_checkpoint_pointer,
)

#: Settings that a resumed run may change: they select when to evaluate, how to launch kernels, or the initial weights.
_RESUMABLE_KEYS = (
    *('train_cfg.val_begin', 'train_cfg.val_interval', 'train_cfg.cuda_graph', 'backbone.compile_trunk'),
    *('load_from', 'split_global_batch'),
)
_MAX_REPORTED_DIFFERENCES = 8


def train(cfg: Config, resume: bool | str | Path = False, overwrite: bool = False) -> dict:
    """Train ``cfg``, write ``result.json`` in its work directory, and return the metrics of the last evaluation.

    A config with a ``first_stage`` and no ``load_from`` trains that stage first.

    Args:
        cfg: The config of the model, data and Runner. It is not modified.
        resume: The checkpoint to resume from, or True for the latest one in the work directory, if there is one.
            The config, seed and data must be those of the checkpoint's run.
        overwrite: Whether to replace a run that is already in the work directory. Otherwise that is an error. The
            old run is restored if the new one stops before its first checkpoint.
    """
    validate_runner_keys(cfg)
    description = describe_config(cfg)
    cfg = resolve_config(cfg)
    if (cfg.get('auto_scale_lr') or {}).get('enable') and 'base_batch_size' not in cfg.auto_scale_lr:
        raise InputError(
            f'auto_scale_lr requires a base_batch_size, got auto_scale_lr={dict(cfg.auto_scale_lr)}. This config has '
            'no learning rate to scale.'
        )
    if not resume and cfg.get('resume'):
        resume = cfg.get('load_from') or True
    cfg.resume = False

    with lock_work_directory(cfg.work_dir):
        call_on_main_process(restore_replaced_runs, cfg.work_dir)  # if the run that replaced them was killed
        checkpoint, replaced_runs = call_on_main_process(_inspect_work_directory, cfg, resume, overwrite)
        with replace_runs(cfg, replaced_runs):
            result = _train_stage(cfg, checkpoint, description)
            result |= call_on_main_process(_report_first_stage, cfg)
            call_on_main_process(_save_result, Path(cfg.work_dir, RESULT_FILE), result)
    return result['metrics']


def _inspect_work_directory(
    cfg: Config, resume: bool | str | Path, overwrite: bool
) -> tuple[str | Path | None, list[str]]:
    """Return the checkpoint that ``resume`` selects, or ``None`` for a new run, and the subdirectories to replace.

    An existing run in ``cfg.work_dir`` that is not resumed raises ``InputError``, unless ``overwrite`` is true.
    """
    work_dir = Path(cfg.work_dir).resolve()
    if resume is True and overwrite:
        raise InputError(f'resume and overwrite are mutually exclusive, got resume={resume} and overwrite={overwrite}.')
    if resume is True:
        checkpoint = find_last_checkpoint(cfg.work_dir)
        if checkpoint is not None or not contains_run(work_dir):
            return checkpoint, []
        raise InputError(
            f'work_dir={cfg.work_dir} contains a finished run but no checkpoint. Pass --overwrite to train it again.'
        )

    source = resume or cfg.get('load_from')
    source_directory = Path(source).expanduser().resolve().parent if source else None
    if source_directory and source_directory.is_relative_to(work_dir / BACKUP_DIRECTORY):
        raise InputError(
            f'{source} is in {BACKUP_DIRECTORY}, which a new run deletes. Move it, or set another work_dir.'
        )
    if resume and source_directory == work_dir:
        return resume, []
    replaced_runs = []
    for subdirectory in ('', FIRST_STAGE_DIRECTORY):
        directory = work_dir / subdirectory
        if not contains_run(directory) or directory == source_directory != work_dir:
            continue
        if directory == source_directory:
            raise InputError(
                f'load_from is in the work directory {cfg.work_dir}, got load_from={source}. Set another work_dir.'
            )
        if not overwrite:
            raise InputError(
                f'work_dir={cfg.work_dir} already contains a run. Pass --resume to continue it, --overwrite to '
                'replace it, or another --work-dir.'
            )
        replaced_runs.append(subdirectory)
    return resume or None, replaced_runs


def _train_stage(cfg: Config, resume_from: str | Path | None, description: dict) -> dict:
    """Train the resolved config ``cfg``, and return the contents of ``result.json``.

    Training resumes from the checkpoint ``resume_from``, if given. Otherwise ``cfg.first_stage`` is trained first,
    unless ``load_from`` is set.
    """
    start_time, commit = time.monotonic(), get_git_commit()  # the checkout may change during training
    data = summarize_data(cfg)
    digests = all_gather_object(data.digest)
    if ranks := [rank for rank, digest in enumerate(digests) if digest != digests[0]]:
        raise InputError(
            f'Ranks {ranks} read different images or annotations than rank 0: got the data digests '
            f'{[digests[rank] for rank in ranks]}, expected {digests[0]!r}. Copy the same dataset to every node.'
        )
    settings = extract_settings(cfg)
    settings['train_dataloader']['batch_size'] = get_global_batch_size(cfg)
    record = RunRecord(settings, data.digest, [compute_config_code_digest(cfg)], description=description)

    checkpoint = resume_from or cfg.get('load_from')
    if resume_from:
        record, seed = call_on_main_process(_restore_run, resume_from, record, _get_seed(cfg), is_saved_config(cfg))
        cfg.merge_from_dict({'randomness.seed': seed})  # the Runner restores it only after it has built the sampler
    elif not checkpoint and cfg.get('first_stage'):
        _validate_second_stage(cfg)
        first_cfg = _build_first_stage_config(cfg)
        first_checkpoint = call_on_main_process(find_last_checkpoint, first_cfg.work_dir)
        # The empty description keeps a first stage that is resumed alone from reporting as the whole method.
        first_result = _train_stage(first_cfg, first_checkpoint, describe_config(Config()))
        record.code_digests = [*first_result['earlier_code_digests'], first_result['code_digest']]
        record.wall_time_seconds, start_time = first_result['wall_time_seconds'], time.monotonic()
        checkpoint = call_on_main_process(find_last_checkpoint, first_cfg.work_dir)

    gc.collect()  # an earlier Runner is a reference cycle that holds its workers and caches
    torch.cuda.empty_cache()
    runner = build_runner(cfg, checkpoint, resume=bool(resume_from), is_training=True)
    runner.register_hook(RunRecordHook(record, start_time))
    if runner.rank == 0 and not resume_from:
        Path(cfg.work_dir, METRICS_FILE).unlink(missing_ok=True)
    elif runner.rank == 0 and resume_from is not None and resume_from == find_last_checkpoint(cfg.work_dir):
        write_checkpoint_pointer(cfg.work_dir, resume_from)
    runner.train()
    return build_result(runner, record, commit, data.train_image_count)


def _report_first_stage(cfg: Config) -> dict:
    """Log and return the ``first_stage_metrics`` in ``cfg.work_dir``, since the second stage may score lower."""
    path = Path(cfg.work_dir, FIRST_STAGE_DIRECTORY, METRICS_FILE)
    if not cfg.get('first_stage') or not path.is_file():
        return {}
    if cfg.get('load_from') and Path(cfg.load_from).expanduser().resolve().parent != path.parent.resolve():
        return {}  # the run did not start from that first stage
    metrics = json.loads(path.read_bytes())
    summary = '  '.join(f'{name}: {value:.4f}' for name, value in metrics.items())
    print_log(f'First stage, with checkpoints in {path.parent}: {summary}', logger='current')
    return {'first_stage_metrics': metrics}


def _save_result(path: Path, result: dict) -> None:
    """Write ``result`` to ``path``, unless that file already has the same metrics, as after a re-evaluation."""
    if not path.exists() or read_result(path)['metrics'] != result['metrics']:
        write_result(path, result)


def _get_seed(cfg: Config) -> int | None:
    return (cfg.get('randomness') or {}).get('seed')


def _restore_run(
    checkpoint: str | Path, current: RunRecord, seed: int | None, uses_saved_config: bool
) -> tuple[RunRecord, int | None]:
    """Return the record and seed of ``checkpoint``, after validating them against ``current`` and ``seed``.

    With ``uses_saved_config``, the record keeps the description of the config file that the run started from.
    """
    meta = read_checkpoint(str(checkpoint)).get('meta', {})
    if 'epoch' not in meta:
        raise InputError(
            f'{checkpoint} contains only weights, so it cannot be resumed: meta has no key "epoch". Set '
            f'load_from={checkpoint}.'
        )
    if RUN_RECORD_KEY in meta:
        saved = RunRecord(**meta[RUN_RECORD_KEY])
    else:  # version 0.1 stored no record. SafeCheckpointHook still checks the tensors, classes and schedule.
        saved = RunRecord(current.settings, current.data_digest, [None])

    differences = [
        f'{key} was {old!r}, is {new!r}'
        for key, old, new in iter_differences(migrate_config(saved.settings), current.settings)
        if not key.endswith(_RESUMABLE_KEYS)
    ]
    if saved.data_digest != current.data_digest:
        differences.insert(0, f'the data digest was {saved.data_digest}, is {current.data_digest}')
    if seed is not None and seed != meta.get('seed', seed):
        differences.insert(0, f'the seed was {meta["seed"]}, is {seed}')
    if differences:
        omitted_count = len(differences) - _MAX_REPORTED_DIFFERENCES
        differences[_MAX_REPORTED_DIFFERENCES:] = [f'and {omitted_count} more'] if omitted_count > 0 else []
        raise InputError(
            f'Cannot resume from {checkpoint}, which belongs to a different run: {"; ".join(differences)}. '
            'Resume with the config that is saved in its directory, or start a new run in another work directory.'
        )
    saved.settings = current.settings
    if not (uses_saved_config and saved.description):
        saved.description = current.description
    if saved.code_digests[-1] != current.code_digests[-1]:
        saved.code_digests += current.code_digests
    return saved, meta.get('seed', seed)


def _validate_second_stage(cfg: Config) -> None:
    """Build the Runner of ``cfg`` in a temporary directory, to raise its errors before the first stage trains."""
    cfg = copy.deepcopy(cfg)
    cfg.pop('experiment_name', None)  # Runners of one name share a visualizer, and with it the directory
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        cfg.merge_from_dict({'work_dir': directory, 'log_level': 'ERROR', 'visualizer': None})
        runner = build_runner(cfg, Path(directory, 'never_loaded.pth'), is_training=True)
        runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
        if runner.param_schedulers is not None:
            runner.param_schedulers = runner.build_param_scheduler(runner.param_schedulers)
        runner.call_hook('validate_training_setup')


def _build_first_stage_config(cfg: Config) -> Config:
    first_cfg = copy.deepcopy(cfg)
    overrides = first_cfg.pop('first_stage')
    first_cfg.optim_wrapper = overrides.pop('optim_wrapper')
    first_cfg.param_scheduler = overrides.pop('param_scheduler')
    first_cfg.merge_from_dict(overrides)
    checkpoint_hook = first_cfg.default_hooks.get('checkpoint', {})
    if checkpoint_hook is None or not checkpoint_hook.get('save_last', True):
        raise InputError(
            "The second stage loads the first stage's last checkpoint, so default_hooks.checkpoint must not be None "
            f'or have save_last=False, got {checkpoint_hook}.'
        )
    first_cfg.default_hooks = {name: hook for name, hook in first_cfg.default_hooks.items() if hook is not None}
    first_cfg.work_dir = str(Path(cfg.work_dir, FIRST_STAGE_DIRECTORY))
    return first_cfg


def evaluate(cfg: Config, checkpoint: str | Path, seed: int | None = None, model_options: dict | None = None) -> dict:
    """Evaluate ``checkpoint`` on ``cfg.test_dataloader``, and return the metrics.

    If the work directory holds a training run, the output goes to its subdirectory ``test``, or ``test_held_out``.

    Args:
        cfg: The config of the model, data and Runner. It is not modified.
        checkpoint: The path or URL of the checkpoint, or a shared model, whose own config replaces ``cfg.model``.
        seed: The clustering seed. Defaults to ``cfg.randomness.seed`` if nonzero, else to the seed in ``checkpoint``.
        model_options: Overrides of a shared model's config, by dotted keys that start with ``model.``.
    """
    if not cfg.get('test_dataloader'):
        raise InputError(
            f'The config has no test_dataloader, got {cfg.get("test_dataloader")!r}. Set test_dataloader, test_cfg and '
            'test_evaluator.'
        )
    validate_runner_keys(cfg)
    return build_test_runner(cfg, checkpoint, get_test_directory_name(cfg), seed, model_options).test()


def build_test_runner(
    cfg: Config, checkpoint: str | Path, subdirectory: str, seed: int | None = None, model_options: dict | None = None
) -> Runner:
    """Build a Runner for the arguments of :func:`evaluate`. In a run's directory, it writes to ``subdirectory``."""
    cfg = resolve_config(cfg)
    shared_checkpoint = None
    if is_shared_model(checkpoint):
        cfg.model, shared_checkpoint = expand_shared_model(checkpoint, model_options)
    if seed is None:
        seed = _get_seed(cfg) or (
            shared_checkpoint['meta']['seed'] if shared_checkpoint else call_on_main_process(_read_seed, checkpoint)
        )
    cfg.work_dir = select_output_directory(cfg.work_dir, subdirectory)
    cfg.merge_from_dict({'randomness.seed': seed, 'default_hooks.checkpoint.type': 'mmpartgcd.SafeCheckpointHook'})
    runner = build_runner(cfg, checkpoint)
    runner.initial_checkpoint = shared_checkpoint
    return runner


def _read_seed(checkpoint: str | Path) -> int:
    return read_checkpoint(str(checkpoint)).get('meta', {}).get('seed', 0)
