"""Selection of the prediction head by training loss, as in UNO (Fini et al., ICCV 2021)."""

from typing import Any

from torch import Tensor

from ...registry import MODELS
from ...structures.state import MethodState, TrainingContext
from ...utils.errors import InputError


@MODELS.register_module()
class HeadLossTracker(MethodState):
    """Sums each head's training loss over the epoch into ``EnsembleHead.head_losses``.

    The head with the lowest sum is used for prediction.

    Args:
        loss: The key in ``model.losses`` of a ``SwappedSinkhornLoss``.
    """

    def __init__(self, loss: str = 'swapped') -> None:
        super().__init__()
        self.loss = loss

    def before_train(self, context: TrainingContext) -> None:
        if self.loss not in context.model.losses:
            raise InputError(f'HeadLossTracker has loss={self.loss!r}, expected one of {list(context.model.losses)}.')

    def before_epoch(self, context: TrainingContext) -> None:
        context.model.head.reset_losses()

    def update(self, model: Any, head_logits: Tensor, labels: Tensor) -> None:
        model.head.accumulate_losses(model.losses[self.loss].compute_head_losses(head_logits, labels))
