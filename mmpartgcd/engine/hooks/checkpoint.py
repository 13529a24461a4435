"""Saving and validating checkpoints."""

import time
from typing import Any

import torch
from mmengine.dist import all_reduce, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import Tensor, nn

from ... import compat
from ...models.builder import get_parameter_names
from ...registry import HOOKS
from ...utils.checkpoints import drop_embedded_config, get_dataset_metainfo, sanitize_checkpoint
from ...utils.config_keys import validate_keys
from ...utils.errors import InputError
from ...utils.files import remove_partial_files
from ...utils.main_process import call_on_main_process
from ...utils.migrations import CHECKPOINT_FORMAT, migrate_checkpoint
from ..feature_extraction import unwrap_model
from ..loops import FitOnlyTrainLoop

_DEFAULT_INTERVAL_EPOCHS = 5
_DEFAULT_MIN_INTERVAL_SECONDS = 60
_GRADIENTS_KEY = 'accumulated_gradients'


def validate_state_dict(model: nn.Module, checkpoint: dict) -> None:
    """Raise an InputError unless ``checkpoint`` has exactly the tensors of ``model``. MMEngine would only warn."""
    if checkpoint.get('meta', {}).get('mmpartgcd_format', CHECKPOINT_FORMAT) > CHECKPOINT_FORMAT:
        raise InputError(
            'The checkpoint was written by a newer mmpartgcd: '
            f'mmpartgcd_format={checkpoint["meta"]["mmpartgcd_format"]}, expected at most {CHECKPOINT_FORMAT}. Upgrade '
            'the package.'
        )
    saved = {name.removeprefix('module.'): value for name, value in checkpoint.get('state_dict', checkpoint).items()}
    expected = model.state_dict()
    mismatches = {
        'missing': [name for name in expected if name not in saved],
        'unexpected': [name for name in saved if name not in expected],
        'with a different shape': [
            f'{name} {tuple(saved[name].shape)} instead of {tuple(value.shape)}'
            for name, value in expected.items()
            if name in saved and value.numel() and saved[name].shape != value.shape  # an empty buffer takes any size
        ],
    }
    if summaries := [f'{len(names)} {kind}, such as {names[0]}' for kind, names in mismatches.items() if names]:
        raise InputError(
            f"The checkpoint does not match the model's state_dict. Tensors: {'; '.join(summaries)}. Use the training "
            'config and dataset of the checkpoint; the config is saved in the checkpoint directory.'
        )


def validate_classes(runner: Runner, checkpoint: dict) -> None:
    """Raise ``InputError`` unless ``checkpoint`` has the ``classes`` and ``num_known`` of ``runner``'s training set."""
    saved, current = get_dataset_metainfo(checkpoint), runner.train_dataloader.dataset.metainfo
    if any(saved.get(key) != current.get(key) for key in ('classes', 'num_known')):
        raise InputError(
            'The checkpoint was trained on other classes than those of train_dataloader.dataset: '
            f'classes={saved.get("classes")!r:.200}, num_known={saved.get("num_known")}; expected '
            f'classes={current.get("classes")!r:.200}, num_known={current.get("num_known")}. Check its data_root and '
            'known classes.'
        )


def get_max_epochs(checkpoint: dict) -> int | None:
    """Return the ``max_epochs`` stored in ``checkpoint``, or ``None`` if it contains only weights."""
    return checkpoint.get('message_hub', {}).get('runtime_info', {}).get('max_epochs')


def _validate_schedule(runner: Runner, checkpoint: dict) -> None:
    # The saved schedulers keep their original end, after which the learning rate would stay constant.
    if (saved_epochs := get_max_epochs(checkpoint)) != runner.max_epochs:
        raise InputError(
            f'The checkpoint belongs to a schedule of {saved_epochs} epochs, but train_cfg.max_epochs is '
            f'{runner.max_epochs}. Resume with max_epochs={saved_epochs}, or start a new schedule with load_from.'
        )
    loop, meta = runner.train_loop, checkpoint['meta']
    steps_by_epoch = isinstance(loop, EpochBasedTrainLoop) and not isinstance(loop, FitOnlyTrainLoop)
    if steps_by_epoch and meta['iter'] != meta['epoch'] * len(loop.dataloader):
        raise InputError(
            f'The checkpoint is at iteration {meta["iter"]} after {meta["epoch"]} epochs, but an epoch now has '
            f'{len(loop.dataloader)} iterations: expected iter={meta["epoch"] * len(loop.dataloader)}. Resume with '
            'the original batch_size, process count and data.'
        )


def _validate_optimizer_state(runner: Runner, checkpoint: dict) -> None:
    """Raise an InputError if ``checkpoint`` lacks optimizer or scheduler state, which MMEngine would reinitialize."""
    required_keys = ['optimizer', 'param_schedulers'] if runner.param_schedulers else ['optimizer']
    has_remaining_steps = checkpoint['meta']['iter'] < runner.max_iters
    if has_remaining_steps and (missing_keys := [key for key in required_keys if key not in checkpoint]):
        raise InputError(
            f'The checkpoint has no {missing_keys[0]!r} state, so it cannot be resumed. Pass it as load_from, and keep '
            'save_optimizer and save_param_scheduler enabled in default_hooks.checkpoint.'
        )


def _get_gradients(runner: Runner) -> dict[str, Tensor]:
    """Return the accumulated gradients of ``runner.model`` by name, or ``{}`` if ``accumulative_counts`` is 1."""
    if runner.cfg.get('optim_wrapper', {}).get('accumulative_counts', 1) == 1:
        return {}
    return {name: value.grad for name, value in unwrap_model(runner).named_parameters() if value.grad is not None}


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """Write versioned checkpoints of plain values atomically, and reject those that do not match the run.

    A checkpoint includes any accumulated gradients, so a resumed run equals an uninterrupted one.

    Args:
        interval: The number of epochs between checkpoints. By default 5, skipping a checkpoint that would follow the
            previous one within a minute. The last epoch is always saved.
        max_keep_ckpts: The number of checkpoints to keep, at least 2.
        **kwargs: The other arguments of ``CheckpointHook``.
    """

    def __init__(self, interval: int | None = None, max_keep_ckpts: int = 2, **kwargs: Any) -> None:
        kwargs.setdefault('backend_args', dict(backend=compat.ATOMIC_BACKEND))
        # MMEngine deletes the oldest file before it writes the next, so keeping one could leave none.
        max_keep_ckpts = 2 if max_keep_ckpts == 1 else max_keep_ckpts
        try:
            super().__init__(
                _DEFAULT_INTERVAL_EPOCHS if interval is None else interval, max_keep_ckpts=max_keep_ckpts, **kwargs
            )
        except (ValueError, KeyError) as error:
            raise InputError(f'Invalid default_hooks.checkpoint: {error}') from error
        # CheckpointHook passes unknown arguments to Runner.save_checkpoint, which would fail only at the first save.
        valid_keys = {*get_parameter_names(CheckpointHook.__init__), 'meta'}
        validate_keys(self.args, valid_keys, 'default_hooks.checkpoint')
        self.min_interval_seconds = _DEFAULT_MIN_INTERVAL_SECONDS if interval is None else 0

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self._last_save_time = time.monotonic()
        if is_main_process():
            remove_partial_files(runner.work_dir, self.out_dir)

    def _save_checkpoint(self, runner: Runner) -> None:
        is_last = self.is_last_train_epoch(runner) if self.by_epoch else self.is_last_train_iter(runner)
        if self.min_interval_seconds and not is_last and not call_on_main_process(self._is_save_due):
            return
        for gradient in _get_gradients(runner).values():
            all_reduce(gradient, op='mean')  # DDP synchronizes only before a step, and only rank 0 saves
        super()._save_checkpoint(runner)
        self._last_save_time = time.monotonic()

    def _is_save_due(self) -> bool:
        return time.monotonic() - self._last_save_time >= self.min_interval_seconds

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if non_finite := [name for name, value in checkpoint['state_dict'].items() if not value.isfinite().all()]:
            raise InputError(
                f'The tensor {non_finite[0]} is not finite, so no checkpoint is written. Lower '
                'optim_wrapper.optimizer.lr.'
            )
        checkpoint['meta']['mmpartgcd_format'] = CHECKPOINT_FORMAT
        if gradients := _get_gradients(runner):
            checkpoint[_GRADIENTS_KEY] = {name: gradient.cpu() for name, gradient in gradients.items()}
        sanitize_checkpoint(checkpoint)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        model = unwrap_model(runner)
        drop_embedded_config(checkpoint)
        migrate_checkpoint(checkpoint, model)
        validate_state_dict(model, checkpoint)
        if not runner.cfg.get('resume'):
            return
        validate_classes(runner, checkpoint)
        _validate_schedule(runner, checkpoint)
        _validate_optimizer_state(runner, checkpoint)
        for name, gradient in checkpoint.get(_GRADIENTS_KEY, {}).items():
            parameter = model.get_parameter(name)
            parameter.grad = torch.empty_like(parameter).copy_(gradient)
