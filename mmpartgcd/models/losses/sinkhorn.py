"""The swapped-prediction loss with Sinkhorn-Knopp targets of UNO (Fini et al., ICCV 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .base import WeightedLoss, compute_masked_logsumexp


@torch.no_grad()
def run_sinkhorn(logits: Tensor, is_included: Tensor, epsilon: float = 0.05, iterations: int = 3) -> Tensor:
    """Return soft assignments (..., N, K) of ``logits`` (..., N, K) by the Sinkhorn-Knopp algorithm.

    Each row sums to 1, and the rows where ``is_included`` (..., N, 1) is true have a uniform class marginal.
    """
    log_assignments = logits / epsilon
    for _ in range(iterations):
        totals = compute_masked_logsumexp(log_assignments, is_included | ~is_included.any(dim=-2, keepdim=True), dim=-2)
        log_assignments = (log_assignments - totals.unsqueeze(-2)).log_softmax(dim=-1)
    return log_assignments.exp()


@MODELS.register_module()
class SwappedSinkhornLoss(WeightedLoss):
    """The swapped-prediction cross-entropy, averaged over ``head_logits`` (R, H, K) and ``over_logits`` (R, H, K').

    A view's target is its visible label, or else the Sinkhorn assignment of the other view.

    Args:
        temperature: The divisor of the logits.
        num_reserved_classes: The number of leading classes that no unlabeled image is assigned to. The original UNO
            reserves the known classes.
    """

    def __init__(self, temperature: float = 0.1, num_reserved_classes: int = 0, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature
        self.num_reserved_classes = num_reserved_classes

    @full_precision
    def compute_head_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return each head's loss (H,) for ``logits`` (R, H, K) and ``labels`` (R,)."""
        views = logits.unflatten(0, (2, -1)).transpose(1, 2)  # (2, H, B, K)
        labels = pairs.select_first_view(labels)[:, None]
        assigned = F.pad(
            run_sinkhorn(views[..., self.num_reserved_classes :], labels < 0), (self.num_reserved_classes, 0)
        )
        targets = assigned.where(labels < 0, labels == torch.arange(views.shape[3], device=labels.device))
        return -(targets.flip(0) * (views / self.temperature).log_softmax(dim=3)).sum(dim=3).mean(dim=(0, 2))

    @full_precision
    def forward(self, head_logits: Tensor, over_logits: Tensor, labels: Tensor) -> Tensor:
        head_losses = self.compute_head_losses(head_logits, labels)
        overclustering_losses = self.compute_head_losses(over_logits, labels)
        return self.loss_weight * (head_losses.mean() + overclustering_losses.mean()) / 2
