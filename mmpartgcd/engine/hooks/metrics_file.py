"""Writing ``metrics.json``."""

import json
from pathlib import Path

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...registry import HOOKS
from ...utils.files import write_atomically

METRICS_FILE = 'metrics.json'


@HOOKS.register_module()
class MetricsFileHook(Hook):
    """Write the metrics of the latest validation or test to ``metrics.json`` in the work directory."""

    priority = 'LOW'

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        with write_atomically(Path(runner.work_dir, METRICS_FILE)) as file:
            file.write(json.dumps(metrics, indent=2).encode() + b'\n')

    after_test_epoch = after_val_epoch
