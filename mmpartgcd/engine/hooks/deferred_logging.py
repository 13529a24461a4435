"""Logging without a host-device synchronization in every step."""

from typing import Any

import torch
from mmengine.hooks import LoggerHook, RuntimeInfoHook
from mmengine.optim import OptimWrapperDict
from mmengine.runner import Runner
from torch import Tensor

from ...registry import HOOKS
from ..optim import FiniteCheckOptimWrapper

_DEFAULT_INTERVAL = 50


@HOOKS.register_module()
class DeferredRuntimeInfoHook(RuntimeInfoHook):
    """Copy the losses to the host, and check that they are finite, only at the logger's interval and epoch ends."""

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        optim_wrapper = runner.optim_wrapper
        wrappers = optim_wrapper.values() if isinstance(optim_wrapper, OptimWrapperDict) else [optim_wrapper]
        self.checked_wrappers = [wrapper for wrapper in wrappers if isinstance(wrapper, FiniteCheckOptimWrapper)]
        if len(self.checked_wrappers) == 1:  # a second optimizer would step despite the error
            self.checked_wrappers[0].defer_checks()
        logger_intervals = [hook.interval for hook in runner.hooks if isinstance(hook, LoggerHook)]
        self.interval = min(logger_intervals, default=_DEFAULT_INTERVAL)
        self._pending_losses: list[tuple[str, Tensor]] = []

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._pending_losses += [(name, value.detach()) for name, value in (outputs or {}).items()]
        if self.every_n_inner_iters(batch_idx, self.interval) or self.end_of_epoch(runner.train_dataloader, batch_idx):
            for wrapper in self.checked_wrappers:
                wrapper.check_pending_steps()
            self._log_pending_losses(runner)

    def _log_pending_losses(self, runner: Runner) -> None:
        if not self._pending_losses:
            return
        names, losses = zip(*self._pending_losses, strict=True)
        device = losses[0].device
        values = torch.stack([loss.reshape(()).to(device) for loss in losses]).tolist()  # one synchronization
        for name, value in zip(names, values, strict=True):
            runner.message_hub.update_scalar(f'train/{name}', value)
        self._pending_losses.clear()
