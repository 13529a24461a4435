"""The cross-entropy, self-distillation and mean-entropy losses of SimGCD (Wen et al., ICCV 2023)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from .base import WeightedLoss, compute_masked_mean
from .pairs import swap_views


def compute_labeled_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy of ``logits`` (R, K) over the rows whose ``labels`` (R,) are not -1."""
    return compute_masked_mean(F.cross_entropy(logits, labels, ignore_index=-1, reduction='none'), labels >= 0)


class SoftmaxLoss(WeightedLoss):
    """Base class of the losses on softmax(``logits`` / ``temperature``)."""

    def __init__(self, temperature: float = 0.1, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature


@MODELS.register_module()
class LabelledCrossEntropyLoss(SoftmaxLoss):
    """The mean cross-entropy of ``logits`` (R, K) / ``temperature`` over the rows with visible ``labels`` (R,)."""

    is_step_static = True

    @full_precision
    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.loss_weight * compute_labeled_cross_entropy(logits / self.temperature, labels)


@MODELS.register_module()
class SelfDistillationLoss(SoftmaxLoss):
    """The cross-entropy between each view's prediction and the sharpened, detached prediction of the other view.

    Both are softmax distributions of ``logits`` (R, K).

    Args:
        temperature: The student temperature.
        teacher_start: The teacher temperature in the first epoch.
        teacher_end: The teacher temperature from the last warm-up epoch on.
        warmup_epochs: The number of epochs over which the teacher temperature changes linearly.
    """

    is_step_static = True

    def __init__(
        self,
        temperature: float = 0.1,
        teacher_start: float = 0.07,
        teacher_end: float = 0.04,
        warmup_epochs: int = 30,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(temperature, loss_weight)
        self.teacher_start = teacher_start
        self.teacher_end = teacher_end
        self.warmup_epochs = warmup_epochs

    def compute_teacher_temperature(self, epoch: int) -> float:
        progress = min(epoch / (self.warmup_epochs - 1), 1) if self.warmup_epochs > 1 else 1
        return self.teacher_start + progress * (self.teacher_end - self.teacher_start)

    def compute_teacher_targets(self, logits: Tensor, epoch: int) -> Tensor:
        return (swap_views(logits.detach()) / self.compute_teacher_temperature(epoch)).softmax(dim=1)

    @full_precision
    def forward(self, logits: Tensor, epoch: int) -> Tensor:
        teacher = self.compute_teacher_targets(logits, epoch)
        return self.loss_weight * F.cross_entropy(logits / self.temperature, teacher)


@MODELS.register_module()
class MeanEntropyLoss(SoftmaxLoss):
    """KL(p ‖ uniform) = Σ p log p + log K, for the batch mean p of softmax(``logits`` (R, K) / ``temperature``)."""

    is_step_static = True

    @full_precision
    def forward(self, logits: Tensor) -> Tensor:
        row_count, class_count = logits.shape
        log_probabilities = (logits / self.temperature).log_softmax(dim=1)
        log_mean = torch.logsumexp(log_probabilities, dim=0) - math.log(row_count)
        return self.loss_weight * ((log_mean.exp() * log_mean).sum() + math.log(class_count))
