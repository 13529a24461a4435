"""The base class of hooks that read the loaded checkpoint's classes."""

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...utils.checkpoints import get_dataset_metainfo


class CheckpointMetainfoHook(Hook):
    """A hook whose ``checkpoint_metainfo`` is that of the loaded checkpoint's training set, or else empty."""

    def __init__(self) -> None:
        self.checkpoint_metainfo: dict = {}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.checkpoint_metainfo = get_dataset_metainfo(checkpoint)
