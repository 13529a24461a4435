"""The training progress in epochs, as inputs of the losses."""

from ...structures.state import MethodState, TrainingContext


class TrainingProgress(MethodState):
    """Provides the Python numbers ``epoch`` (from 0), ``num_epochs`` and ``elapsed``.

    ``elapsed`` is the fractional number of epochs before the step. It alone varies within an epoch, so a model
    checks separately whether a loss reads it.
    """

    output_shapes = {'epoch': (), 'num_epochs': (), 'elapsed': ()}
    is_step_static = True

    def __init__(self) -> None:
        super().__init__()
        self.epoch = 0
        self.num_epochs = 1
        self.elapsed = 0.0

    def before_epoch(self, context: TrainingContext) -> None:
        self.epoch = context.epoch
        self.num_epochs = context.num_epochs

    def before_iter(self, context: TrainingContext, batch_index: int) -> None:
        self.elapsed = context.epoch + batch_index / context.iterations_per_epoch

    def forward(self) -> dict[str, float]:
        return {'epoch': self.epoch, 'num_epochs': self.num_epochs, 'elapsed': self.elapsed}
