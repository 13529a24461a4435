"""The interfaces between a method's state and the training loop."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn
from torch.utils.data import Dataset

from .outputs import Shape


class TrainingContext(Protocol):
    """The interface through which a :class:`MethodState` accesses the training run."""

    #: The model, without its distributed wrapper.
    model: Any
    #: The model's config.
    model_config: dict
    seed: int
    epoch: int
    num_epochs: int
    #: The number of iterations completed since the start of training.
    iteration: int
    iterations_per_epoch: int
    #: The number of images in a step, over all ranks.
    global_batch_size: int

    def get_train_ids(self) -> Tensor:
        """Return the image id (N,) at each index of the training set."""

    def extract_features(
        self, output: str, augmented: bool, num_views: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the model's ``output`` (N, V, ...), the visible labels (N,) and the ids (N,) of the training images.

        Rows are sorted by id. The V views are random training views if ``augmented``, else the evaluation view.
        """

    def iter_batches(self, indices: np.ndarray, seeds: np.ndarray, dataset: Dataset | None = None) -> Iterator[dict]:
        """Yield this rank's preprocessed batches of ``dataset[indices]``, by default from the training set.

        ``seeds`` has one augmentation seed for each index.
        """

    def build_unlabeled_dataset(self, data_root: str) -> Any:
        """Return a dataset of the images under ``data_root``, with the training pipeline."""


class MethodState(nn.Module):
    """State that a method keeps between steps, such as a memory bank, a queue or an EMA teacher.

    ``MethodStateHook`` calls its lifecycle methods, and a subclass overrides only the methods that it needs:

    - :meth:`before_train`, :meth:`before_epoch` and :meth:`before_iter` receive a :class:`TrainingContext`.
    - ``forward`` returns the values declared in ``output_shapes``, and changes nothing. Its parameters may name
      ``model``, ``inputs``, and this rank's ``ids``, ``labels`` and network outputs.
    - ``update`` runs after the optimizer step, without gradients. Its parameters may name ``model`` and any value
      that a loss can read. It receives them for the global batch, so all ranks keep the same state.

    Persistent buffers are saved in checkpoints. Set ``persistent=False`` for buffers recomputed every epoch.
    """

    #: The shape of each value that ``forward`` returns.
    output_shapes: Mapping[str, Shape] = {}
    #: Outputs of other components that the ``before_*`` methods use.
    dependencies: Sequence[str] = ()
    #: Whether nothing changes within an epoch, and ``forward`` only launches kernels of fixed shapes.
    is_step_static = False

    def before_train(self, context: TrainingContext) -> None:
        """Validate the settings against ``context`` and acquire resources. Also called when a run resumes."""

    def before_epoch(self, context: TrainingContext) -> None:
        """Recompute the per-epoch state from ``context``."""

    def before_iter(self, context: TrainingContext, batch_index: int) -> None:
        """Update the per-iteration state from ``context`` before the forward pass."""

    def forward(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Update the state after the optimizer step."""
