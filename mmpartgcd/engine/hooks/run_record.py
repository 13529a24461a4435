"""``RunRecord``, the settings, digests and learning curve of a run, and the hook that saves it in checkpoints."""

import dataclasses
import json
import time

from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, Runner

#: The key of the record in a checkpoint's ``meta``.
RUN_RECORD_KEY = 'mmpartgcd_run'


@dataclasses.dataclass
class RunRecord:
    """The settings, digests, wall time and learning curve of a run, accumulated across resumes.

    Attributes:
        settings: The config values that can affect the result.
        data_digest: The digest of the training and validation data.
        code_digests: The digest of each version of the code that has trained the run; None for an unknown version.
        wall_time_seconds: The elapsed time at the last checkpoint or the end of training, excluding lost iterations.
        learning_curve: The ``epoch``, ``iteration`` and ``metrics`` of each evaluation.
        description: The config's name, file and overrides, as ``result.json`` lists them.
    """

    settings: dict
    data_digest: str
    code_digests: list[str | None]
    wall_time_seconds: float = 0.0
    learning_curve: list[dict] = dataclasses.field(default_factory=list)
    description: dict = dataclasses.field(default_factory=dict)


class RunRecordHook(Hook):
    """Update ``record`` with the wall time and each evaluation, and save it in every checkpoint.

    MMEngine saves a checkpoint before the same epoch's evaluation, so a resumed run first repeats that evaluation.
    """

    priority = 'LOWEST'

    def __init__(self, record: RunRecord, start_time: float) -> None:
        self.record = record
        self._last_update_time = start_time

    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        is_epoch_based = isinstance(loop, EpochBasedTrainLoop)
        progress, end = (loop.epoch, loop.max_epochs) if is_epoch_based else (loop.iter, loop.max_iters)
        if runner.val_loop is None or progress < max(loop.val_begin, 1):
            return
        curve = self.record.learning_curve
        is_recorded = bool(curve) and (curve[-1]['epoch'], curve[-1]['iteration']) == (loop.epoch, loop.iter)
        if not is_recorded and (progress % loop.val_interval == 0 or progress == end):
            runner.val_loop.run()

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        plain_metrics = json.loads(json.dumps(metrics or {}))  # a checkpoint must hold no NumPy scalars
        self.record.learning_curve.append(dict(epoch=runner.epoch, iteration=runner.iter, metrics=plain_metrics))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._update_wall_time()
        checkpoint['meta'][RUN_RECORD_KEY] = dataclasses.asdict(self.record)

    def after_train(self, runner: Runner) -> None:
        self._update_wall_time()

    def _update_wall_time(self) -> None:
        now = time.monotonic()
        self.record.wall_time_seconds += now - self._last_update_time
        self._last_update_time = now
