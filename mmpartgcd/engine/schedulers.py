"""Learning-rate schedules."""

import math
from typing import Any

from mmengine.optim import _ParamScheduler

from ..registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ParamScheduler):
    """A linear warm-up, followed by cosine annealing to 0 at the end of the run.

    Unlike a chain of ``LinearLR`` and ``CosineAnnealingLR``, it also accepts a run that is shorter than the warm-up.

    Args:
        optimizer: The optimizer or its wrapper.
        warmup_steps: The length of the warm-up, in epochs if ``by_epoch`` and otherwise in iterations.
        **kwargs: The other arguments of MMEngine's schedulers.
    """

    def __init__(self, optimizer: Any, warmup_steps: int, **kwargs: Any) -> None:
        self.warmup_steps = warmup_steps
        kwargs.pop('epoch_length', None)
        super().__init__(optimizer, 'lr', **kwargs)

    def _get_value(self) -> list[float]:
        if self.last_step < self.warmup_steps:
            factor = (self.last_step + 1) / self.warmup_steps
        else:
            progress = (self.last_step - self.warmup_steps) / (self.end - self.begin - self.warmup_steps)
            factor = (1 + math.cos(math.pi * progress)) / 2
        return [factor * base for base in self.base_values]
