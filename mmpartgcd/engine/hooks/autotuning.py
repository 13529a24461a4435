"""Control of cuDNN's autotuner."""

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from ...datasets import GroupByShapeBatchSampler
from ...registry import HOOKS


@HOOKS.register_module()
class CudnnAutotuningHook(Hook):
    """Disable ``cudnn.benchmark`` while evaluating images of varying shapes, as it would autotune every shape."""

    priority = 'HIGHEST'

    def before_val(self, runner: Runner) -> None:
        self._disable_for_varying_shapes(runner.val_dataloader)

    def before_test(self, runner: Runner) -> None:
        self._disable_for_varying_shapes(runner.test_dataloader)

    def after_val(self, runner: Runner) -> None:
        torch.backends.cudnn.benchmark = self._was_enabled

    after_test = after_val

    def _disable_for_varying_shapes(self, loader: DataLoader) -> None:
        self._was_enabled = torch.backends.cudnn.benchmark
        if isinstance(loader.batch_sampler, GroupByShapeBatchSampler):
            torch.backends.cudnn.benchmark = False
