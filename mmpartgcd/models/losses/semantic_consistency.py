"""The losses of CURE (ICML 2026)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .base import WeightedLoss, compute_masked_mean
from .classification import MeanEntropyLoss, SelfDistillationLoss, SoftmaxLoss
from .contrastive import InfoNCELoss, SupConLoss, compute_pairwise_cosines


@MODELS.register_module()
class PrototypeEnergyLoss(WeightedLoss):
    """softplus(E - ``margin``), where E is the mean of (1 - cosine)² over the pairs of ``prototypes`` (K, C)."""

    is_step_static = True

    def __init__(self, margin: float = 0.9, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.margin = margin

    @full_precision
    def forward(self, prototypes: Tensor) -> Tensor:
        energies = (1 - compute_pairwise_cosines(prototypes)).square()
        mean_energy = compute_masked_mean(energies, pairs.build_off_diagonal_mask(prototypes))
        return self.loss_weight * F.softplus(mean_energy - self.margin)


@MODELS.register_module()
class PrototypeContrastiveLoss(WeightedLoss):
    """GCD's two contrastive losses, with the embedding of an image's class prototype in the role of its second view.

    It reads the first view of ``embeddings`` (R, D), ``prototype_embeddings`` (K, D) and ``labels`` (R,), all of which
    must be visible.

    Args:
        supervised_weight: The weight of the supervised loss. InfoNCE has the remainder.
    """

    is_step_static = True

    def __init__(self, supervised_weight: float = 0.35, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.supervised = SupConLoss(loss_weight=supervised_weight)
        self.unsupervised = InfoNCELoss(loss_weight=1 - supervised_weight)

    @full_precision
    def forward(self, embeddings: Tensor, prototype_embeddings: Tensor, labels: Tensor) -> Tensor:
        rows = torch.cat([pairs.select_first_view(embeddings), prototype_embeddings[pairs.select_first_view(labels)]])
        return self.loss_weight * (self.supervised(rows, labels) + self.unsupervised(rows))


@MODELS.register_module()
class SymmetricKLLoss(SoftmaxLoss):
    """The mean of KL(p ‖ q) + KL(q ‖ p), for the two views' softmax of ``logits`` (R, K) / ``temperature``."""

    is_step_static = True

    @full_precision
    def forward(self, logits: Tensor) -> Tensor:
        log_p = (logits / self.temperature).log_softmax(dim=1)
        return 2 * self.loss_weight * F.kl_div(log_p, pairs.swap_views(log_p), reduction='batchmean', log_target=True)


@MODELS.register_module()
class AdjustedDistillationLoss(SelfDistillationLoss):
    """:class:`SelfDistillationLoss` on the unlabelled rows, with ``log_prior`` (K,) added to the student's logits."""

    @full_precision
    def forward(self, logits: Tensor, labels: Tensor, log_prior: Tensor, epoch: int) -> Tensor:  # type: ignore[override]
        targets = self.compute_teacher_targets(logits, epoch)
        row_losses = F.cross_entropy(logits / self.temperature + log_prior, targets, reduction='none')
        return self.loss_weight * compute_masked_mean(row_losses, labels < 0)


@MODELS.register_module()
class KnownScaledEntropyLoss(MeanEntropyLoss):
    """:class:`MeanEntropyLoss`, with the logits of the ``num_known`` known classes multiplied by ``known_scale``."""

    def __init__(self, num_known: int, known_scale: float = 1.2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_known = num_known
        self.known_scale = known_scale

    def forward(self, logits: Tensor) -> Tensor:
        known, novel = logits[:, : self.num_known], logits[:, self.num_known :]
        return super().forward(torch.cat([self.known_scale * known, novel], dim=1))
