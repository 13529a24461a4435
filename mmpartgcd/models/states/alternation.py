"""Alternating training of the prompt and the network, as in SPTNet (Wang et al., ICLR 2024)."""

from ...registry import MODELS
from ...structures.state import MethodState, TrainingContext
from ...utils.errors import InputError


@MODELS.register_module()
class AlternatingPhase(MethodState):
    """Selects whether a step trains the prompt or the network. The model and its optimizer wrapper read the phase.

    As in the authors' code, every epoch starts with a prompt phase of ``period - 1`` iterations.

    Args:
        period: The number of iterations in a phase.
    """

    def __init__(self, period: int = 20) -> None:
        super().__init__()
        self.period = period
        self.is_prompt_frozen = False

    def before_train(self, context: TrainingContext) -> None:
        if not 2 <= self.period <= context.iterations_per_epoch:
            raise InputError(
                f'model.states.alternation.period={self.period} must be in [2, {context.iterations_per_epoch}], the '
                'number of iterations per epoch.'
            )

    def before_iter(self, context: TrainingContext, batch_index: int) -> None:
        phase_index = (batch_index + 1) // self.period
        self.is_prompt_frozen = phase_index % 2 == 1
