"""Training loops."""

from typing import Any

import numpy as np
import torch
from mmengine.optim import AmpOptimWrapper
from mmengine.runner import EpochBasedTrainLoop
from torch import Tensor

from ..datasets import ShuffleSampler
from ..registry import LOOPS
from .cuda_graph import GraphedLoss
from .feature_extraction import collect_ids_and_labels


@LOOPS.register_module()
class FitOnlyTrainLoop(EpochBasedTrainLoop):
    """A training loop without optimizer steps, whose hooks fit the assigner, save a checkpoint and evaluate."""

    def run_epoch(self) -> None:
        self.runner.call_hook('before_train_epoch')
        self.runner.call_hook('after_train_epoch')
        self._epoch += 1


@LOOPS.register_module()
class CachedViewTrainLoop(EpochBasedTrainLoop):
    """``EpochBasedTrainLoop``, with a faster path for one process that trains from cached views or device images.

    That path computes the same steps without a data loader, so hooks receive no ``data_batch``. If the cache is on
    a GPU, it can also replay each step as a CUDA graph, captured once per epoch.

    Args:
        cuda_graph: Whether to use the CUDA graph. It is off by default because it has not run on a GPU.
    """

    def __init__(self, *args: Any, cuda_graph: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cuda_graph = cuda_graph
        self._graphed_loss: GraphedLoss | None = None

    def _can_bypass_loader(self) -> bool:
        return (
            getattr(self.dataloader.dataset, 'cache_layout', None) is not None
            and isinstance(self.dataloader.sampler, ShuffleSampler)
            and self.dataloader.drop_last
            and not isinstance(self.runner.optim_wrapper, AmpOptimWrapper)
            and getattr(self.runner.model, 'is_step_static', False)  # which a DDP wrapper lacks
        )

    def run_epoch(self) -> None:
        if not self._can_bypass_loader():
            return super().run_epoch()
        runner = self.runner
        runner.call_hook('before_train_epoch')
        runner.model.train()
        batches = self._sample_batches()
        compute_loss = self._get_graphed_loss() if self.cuda_graph and batches.is_cuda else self._compute_loss
        for batch_index, batch in enumerate(batches):
            runner.call_hook('before_train_iter', batch_idx=batch_index, data_batch=None)
            loss, logged = compute_loss(batch)
            runner.optim_wrapper.update_params(loss)
            runner.call_hook('after_train_iter', batch_idx=batch_index, data_batch=None, outputs=logged)
            self._iter += 1
        runner.call_hook('after_train_epoch')
        self._epoch += 1

    def _sample_batches(self) -> Tensor:
        """Return the cache entries, ids and labels of one epoch, on the cache's device.

        The shape is (iterations, 3, ``views_per_sample * batch_size``).
        """
        loader, layout = self.dataloader, self.dataloader.dataset.cache_layout
        indices, seeds = (column[: len(loader) * loader.batch_size] for column in loader.sampler.sample_epoch())
        entries = layout.select_entries(indices, seeds)  # (views, steps·B)
        ids, labels = collect_ids_and_labels(loader.dataset)[indices].T
        columns = torch.from_numpy(np.stack(np.broadcast_arrays(entries, ids, labels)))
        batches = columns.unflatten(2, (len(loader), -1)).permute(2, 0, 1, 3).flatten(2)
        return batches.to(layout.device)

    def _compute_loss(self, batch: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        model = self.runner.model
        inputs = model.data_preprocessor.read_cached_inputs(self.dataloader.dataset.cache_layout.cache_index, batch[0])
        ids, labels = batch[1:].to(inputs.device, non_blocking=True)
        return model.parse_losses(model.compute_losses(inputs, ids, labels))

    def _get_graphed_loss(self) -> GraphedLoss:
        if self._graphed_loss is None:
            trainable = [parameter for parameter in self.runner.model.parameters() if parameter.requires_grad]
            self._graphed_loss = GraphedLoss(self._compute_loss, trainable)
        self._graphed_loss.invalidate_graph()
        return self._graphed_loss
