"""The hook that calls the lifecycle methods of ``model.states``."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from ...models import CategoryDiscoverer
from ...registry import HOOKS
from ...utils.errors import InputError
from ...utils.seeding import derive_seed
from ..feature_extraction import unwrap_model
from ..training_context import RunnerContext


@HOOKS.register_module(name=['MethodStateHook', 'ProgressHook'])
class MethodStateHook(Hook):
    """Calls the lifecycle methods of every state in ``model.states``, in order.

    It also seeds each iteration from ``(seed, iteration)``, so that a resumed run equals an uninterrupted one.
    """

    priority = 'ABOVE_NORMAL'  # after the feature cache is attached

    def before_train(self, runner: Runner) -> None:
        context = RunnerContext(runner)
        for name, module in context.model.named_children():
            if count := sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad):
                runner.logger.info(f'model.{name} has {count:,} trainable parameters.')
        for state in context.model.states.values():
            state.before_train(context)

    def before_train_epoch(self, runner: Runner) -> None:
        context = RunnerContext(runner)
        for state in context.model.states.values():
            state.before_epoch(context)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        torch.manual_seed(derive_seed(runner.seed, runner.iter))
        context = RunnerContext(runner)
        for state in context.model.states.values():
            state.before_iter(context, batch_idx)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        model = unwrap_model(runner)
        model.states.apply_updates(model)


def validate_epoch_tracking(runner: Runner) -> None:
    """Raise ``InputError`` if ``runner.model`` depends on the epoch or on states that ``runner`` would not update."""
    model = unwrap_model(runner)
    reads_progress = model.losses.schedules or model.losses.reads_any_value(*model.states.progress.output_shapes)
    if not (isinstance(model, CategoryDiscoverer) or reads_progress):
        return
    if isinstance(runner.train_loop, IterBasedTrainLoop):
        raise InputError(
            "IterBasedTrainLoop never advances the epoch, on which this model's loss schedules, states and assigner "
            'depend. Set train_cfg=dict(by_epoch=True, max_epochs=...).'
        )
    if (hook_count := sum(isinstance(hook, MethodStateHook) for hook in runner.hooks)) != 1:
        raise InputError(
            f'The model requires exactly one MethodStateHook, got {hook_count}. '
            "Set default_hooks.progress=dict(type='mmpartgcd.MethodStateHook')."
        )
