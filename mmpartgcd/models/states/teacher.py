"""An exponential moving average (EMA) of a model's trainable parameters."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ...structures.outputs import Shape, add_prefix
from ...structures.state import MethodState, TrainingContext
from ...utils.errors import InputError


class EMATeacher(MethodState):
    """Provides ``teacher_<name>`` for each output of the student, computed with the averaged parameters.

    The averaged parameters θ are initialized from the student's parameters θ_student at the first step, and updated
    as θ ← m θ + (1 - m) θ_student after every step. Unlike ``AveragedModel``, it stores only the trainable parameters
    and runs on the student's modules and frozen trunk.

    Args:
        student: The model whose parameters are averaged.
        student_shapes: The shapes of the student's outputs, by name.
        momentum: The EMA decay m, in [0, 1].
    """

    def __init__(self, student: nn.Module, student_shapes: Mapping[str, Shape], momentum: float) -> None:
        super().__init__()
        if not 0 <= momentum <= 1:
            raise InputError(f'model.teacher_momentum must be in [0, 1], got {momentum}.')
        self.momentum = momentum
        self.output_shapes = add_prefix('teacher', student_shapes)
        self.parameter_names = [name for name, parameter in student.named_parameters() if parameter.requires_grad]
        for name in self.parameter_names:
            self.register_buffer(name.replace('.', '/'), student.get_parameter(name).detach().clone())

    def before_epoch(self, context: TrainingContext) -> None:
        if context.iteration == 0:
            self._update_average(context.model, momentum=0.0)

    @torch.no_grad()
    def forward(self, model: nn.Module, inputs: Any) -> dict[str, Tensor]:
        parameters = dict(zip(self.parameter_names, self.buffers(), strict=True))
        return add_prefix('teacher', functional_call(model, parameters, (inputs,)))

    def update(self, model: nn.Module) -> None:
        self._update_average(model, self.momentum)

    def _update_average(self, student: nn.Module, momentum: float) -> None:
        parameters = [student.get_parameter(name).detach() for name in self.parameter_names]
        get_ema_multi_avg_fn(momentum)(list(self.buffers()), parameters, None)
