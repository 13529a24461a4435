"""The losses of RankStats (Han et al., ICLR 2020), on one head as in RS+."""

import math

import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .base import WeightedLoss, compute_masked_mean
from .classification import compute_labeled_cross_entropy


@MODELS.register_module()
class KnownCrossEntropyLoss(WeightedLoss):
    """The cross-entropy of the labeled images' first view, on the first ``num_known`` of ``logits`` (R, K)."""

    def __init__(self, num_known: int, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.num_known = max(num_known, 1)

    @full_precision
    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        first = pairs.select_first_view(logits)[:, : self.num_known]
        return self.loss_weight * compute_labeled_cross_entropy(first, pairs.select_first_view(labels))


@MODELS.register_module()
class RankStatisticsLoss(WeightedLoss):
    """The pairwise binary cross-entropy between unlabeled images, with pseudo-labels from rank statistics.

    A pair is positive if the ``topk`` largest dimensions of its ``features`` (R, C) are the same set. Its predicted
    probability is the inner product of the softmax of its ``logits`` (R, K).
    """

    def __init__(self, topk: int = 5, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.topk = topk

    @full_precision
    def forward(self, features: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        top_indices = pairs.select_first_view(features).topk(self.topk).indices.sort().values
        is_similar = (top_indices[:, None] == top_indices).all(dim=2)
        is_unlabeled = pairs.select_first_view(labels) < 0
        first, second = logits.softmax(dim=1).chunk(2)
        agreement = first @ second.T
        likelihood = agreement.where(is_similar, 1 - agreement).clamp(min=0) + 1e-7
        return -self.loss_weight * compute_masked_mean(likelihood.log(), is_unlabeled[:, None] & is_unlabeled)


@MODELS.register_module()
class ViewConsistencyLoss(WeightedLoss):
    """The mean squared error between the two views' softmax of ``logits`` (R, K), times exp(-5 (1 - t)²).

    Args:
        ramp_epochs: The length of the ramp-up in epochs, with t = min(``epoch`` / ``ramp_epochs``, 1).
    """

    def __init__(self, ramp_epochs: int = 50, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.ramp_epochs = ramp_epochs

    @full_precision
    def forward(self, logits: Tensor, epoch: int) -> Tensor:
        ramp = math.exp(-5 * (1 - min(epoch / self.ramp_epochs, 1)) ** 2)
        first, second = logits.softmax(dim=1).chunk(2)
        return self.loss_weight * ramp * F.mse_loss(first, second)
