"""A dataloader of the training images with the evaluation pipeline, used by every clustering step."""

from weakref import WeakKeyDictionary

from mmengine.runner import Runner
from torch.utils.data import DataLoader

from ..datasets import DiscoveryDataset, SeededIndex
from ..utils.errors import InputError
from .feature_extraction import build_subset_loader

#: By evaluation loader, its counterpart over the training images, or ``None`` if it reads those already.
_TRAINING_SET_LOADERS: WeakKeyDictionary[DataLoader, DataLoader | None] = WeakKeyDictionary()


def get_training_set_loader(runner: Runner, evaluation_loader: DataLoader | None = None) -> DataLoader:
    """Return a loader over the images of ``train_dataloader``, with the pipeline of ``evaluation_loader``.

    The result does not depend on which images are evaluated, so ``held_out`` and ``indices`` in an evaluation
    loader cannot change the model.

    Args:
        evaluation_loader: The loader whose pipeline is used. Defaults to ``val_dataloader``, else ``test_dataloader``.
    """
    if evaluation_loader is None:
        loop = runner.val_loop or runner.test_loop
        evaluation_loader = loop and loop.dataloader
    if evaluation_loader is None or not isinstance(evaluation_loader.dataset, DiscoveryDataset):
        raise InputError(
            'This method clusters the training images under the evaluation pipeline, so it requires a val_dataloader '
            f'with a DiscoveryDataset, got {type(getattr(evaluation_loader, "dataset", None)).__name__}. Use '
            '--no-validate to skip validation.'
        )
    if evaluation_loader not in _TRAINING_SET_LOADERS:
        _TRAINING_SET_LOADERS[evaluation_loader] = _build_training_set_loader(runner, evaluation_loader)
    loader = _TRAINING_SET_LOADERS[evaluation_loader]
    return evaluation_loader if loader is None else loader


def _build_training_set_loader(runner: Runner, evaluation_loader: DataLoader) -> DataLoader | None:
    evaluation_set = evaluation_loader.dataset
    assert isinstance(evaluation_set, DiscoveryDataset)
    if runner.train_loop is None:
        if evaluation_set.held_out is not None:
            raise InputError(
                f'held_out={evaluation_set.held_out!r} clusters the training images, so it requires a '
                'train_dataloader, got None.'
            )
        return None
    training_set = runner.train_dataloader.dataset
    if training_set.has_same_images(evaluation_set):
        return None
    indices = [SeededIndex(index, index) for index in range(len(training_set))]
    return build_subset_loader(evaluation_loader, indices, training_set.copy_with_pipeline(evaluation_set))
