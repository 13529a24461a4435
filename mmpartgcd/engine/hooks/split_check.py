"""The consistency check of the classes and the known/novel split."""

from typing import Any

from mmengine.runner import Runner

from ...registry import HOOKS
from ...utils.errors import InputError
from ...utils.migrations import validate_release_suffixes
from .base import CheckpointMetainfoHook


@HOOKS.register_module()
class SplitCheckHook(CheckpointMetainfoHook):
    """Require one class order and split for the training set, the evaluation sets and the loaded checkpoint.

    Under two splits, images that were labelled in training would be scored as unlabelled. A checkpoint that was
    trained on other classes is accepted, as in transfer between datasets.
    """

    priority = 'VERY_HIGH'

    def before_train(self, runner: Runner) -> None:
        metainfo = runner.train_dataloader.dataset.metainfo
        if metainfo.get('held_out'):
            raise InputError(
                f'train_dataloader.dataset.held_out must be None, got {metainfo["held_out"]!r}: held-out images are '
                'for evaluation only.'
            )
        self._validate_checkpoint(runner.train_dataloader.dataset)
        if runner.val_loop is not None:
            _validate_dataloader(runner, 'val_dataloader')
            _validate_class_indices(runner, 'val_dataloader', metainfo)

    def before_test(self, runner: Runner) -> None:
        metainfo = runner.test_dataloader.dataset.metainfo
        self._validate_checkpoint(runner.test_dataloader.dataset)
        _validate_class_indices(runner, 'test_dataloader', self.checkpoint_metainfo)
        if 'split_digest' in metainfo and runner.train_loop is not None:  # train_loop builds the training set
            _validate_dataloader(runner, 'test_dataloader')

    def _validate_checkpoint(self, dataset: Any) -> None:
        saved, metainfo = self.checkpoint_metainfo, dataset.metainfo
        if 'num_known' not in saved or 'split_digest' not in metainfo:
            return
        if not _is_same_dataset(saved, metainfo):
            return
        if 'split_digest' not in saved and not metainfo['held_out']:
            validate_release_suffixes(info.get('img_path') for info in dataset.data_list)
        if difference := _describe_difference(saved, metainfo):
            raise InputError(
                f'The checkpoint was trained on another split of these classes: {difference}. Images that were '
                'labelled in training would be scored. Use the training dataset and config of the checkpoint, and '
                'select other images to score with test_dataloader.dataset.held_out.'
            )


def _is_same_dataset(first: dict, second: dict) -> bool:
    """Return whether the classes of one of the metainfo dicts ``first`` and ``second`` include those of the other."""
    first_classes, second_classes = (set(each.get('classes') or ()) for each in (first, second))
    return first_classes <= second_classes or second_classes <= first_classes


def _validate_class_indices(runner: Runner, loader_name: str, training_metainfo: dict) -> None:
    """Raise ``InputError`` if a missing or additional class shifts the labels of a classifier's evaluation set."""
    metainfo = getattr(runner, loader_name).dataset.metainfo
    if 'num_known' in metainfo | training_metainfo:  # discovery orders its classes itself
        return
    if not _is_same_dataset(training_metainfo, metainfo):
        return
    expected, actual = (each.get('classes') or () for each in (training_metainfo, metainfo))
    for label, (expected_name, name) in enumerate(zip(expected, actual, strict=False)):
        if name != expected_name:
            raise InputError(
                f'Label {label} is {name!r} in {loader_name}, but {expected_name!r} in training. Give both datasets '
                'the same classes. A class directory may be empty.'
            )


def _validate_dataloader(runner: Runner, name: str) -> None:
    expected, actual = runner.train_dataloader.dataset.metainfo, getattr(runner, name).dataset.metainfo
    if 'split_digest' not in expected or 'split_digest' not in actual:
        return
    if difference := _describe_difference(expected, actual):
        raise InputError(
            f'train_dataloader and {name} have different splits: {difference}. Give both datasets the same '
            'source, data_root, known and labelled_fraction, and select other images to score with held_out.'
        )


def _describe_difference(first: dict, second: dict) -> str | None:
    """Describe how the splits in the metainfo dicts ``first`` and ``second`` differ, or return ``None`` if equal.

    ``first`` may lack ``split_digest``, as in checkpoints of earlier releases.
    """
    first_known, second_known = (tuple(each['classes'][: each['num_known']]) for each in (first, second))
    if first_known != second_known:
        return f'the known classes differ ({len(first_known)} and {len(second_known)} classes)'
    if first.get('split_digest', second['split_digest']) != second['split_digest']:
        return 'the image files or the labelled subset differ'
    return None
