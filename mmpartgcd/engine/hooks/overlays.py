"""Saving part overlays during a test."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets import SeededDataset, SeededIndex
from ...registry import HOOKS
from ...utils.errors import InputError
from ...visualization import overlay_parts


def validate_overlay_dataset(dataset: Any) -> None:
    """Raise an InputError unless ``dataset`` can reload the pixels of an evaluated image."""
    if not isinstance(dataset, SeededDataset):
        raise InputError(
            'Part overlays require a DiscoveryDataset or a PartDataset, got a dataset of type '
            f'{type(dataset).__name__}. Use PartInferencer for other images.'
        )


@HOOKS.register_module()
class PartOverlayHook(Hook):
    """Save test images with their part maps overlaid, as ``<id>_category<prediction>.jpg`` or ``<id>.jpg``.

    Args:
        out_dir: The output directory.
        interval: Only images whose id is a multiple of ``interval`` are saved.
    """

    def __init__(self, out_dir: str, interval: int = 1) -> None:
        self.out_dir = Path(out_dir)
        self.interval = interval

    def before_test(self, runner: Runner) -> None:
        validate_overlay_dataset(runner.test_dataloader.dataset)

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        for sample in outputs or ():
            if 'part_maps' not in sample:
                raise InputError(
                    f'PartOverlayHook requires a model with a part neck, but {type(runner.model).__name__} predicts no '
                    'part_maps.'
                )
            if sample.id % self.interval == 0 and sample.get('pass_name') is None:
                pixels = runner.test_dataloader.dataset.load_first_view(SeededIndex(sample.sample_idx, 0))
                self.out_dir.mkdir(parents=True, exist_ok=True)
                overlay = overlay_parts(pixels, sample.part_maps)
                category = f'_category{int(sample.pred_label)}' if 'pred_label' in sample else ''
                overlay.save(self.out_dir / f'{sample.id:06d}{category}.jpg', quality=90)
