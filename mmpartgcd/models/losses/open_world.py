"""The margin, pairwise and entropy losses of ORCA (Cao et al., ICLR 2022), on cosine ``logits``."""

import torch
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .classification import MeanEntropyLoss, SoftmaxLoss, compute_labeled_cross_entropy
from .contrastive import compute_pairwise_cosines


@MODELS.register_module()
class MarginCrossEntropyLoss(SoftmaxLoss):
    """The cross-entropy of the labeled images' first view, with an uncertainty-adaptive margin.

    min(``uncertainty``, 0.5) is added to the true class's cosine in ``logits`` (R, K), which slows the learning of
    known classes while predictions on unlabeled images are uncertain.
    """

    @full_precision
    def forward(self, logits: Tensor, labels: Tensor, uncertainty: Tensor) -> Tensor:
        logits, labels = pairs.select_first_view(logits), pairs.select_first_view(labels)
        one_hot_labels = labels[:, None] == torch.arange(logits.shape[1], device=labels.device)
        margin_logits = logits + uncertainty.clamp(max=0.5) * one_hot_labels
        return self.loss_weight * compute_labeled_cross_entropy(margin_logits / self.temperature, labels)


@MODELS.register_module()
class PairAgreementLoss(SoftmaxLoss):
    """The mean of -log ⟨p, q⟩ for an image's first-view prediction p and its positive's second-view prediction q.

    Predictions are softmax(``logits`` (R, K) / ``temperature``). A labeled image's positive is a random image of its
    class, and an unlabeled image's is its nearest neighbor in ``features`` (R, C).
    """

    @full_precision
    def forward(self, features: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        labels = pairs.select_first_view(labels)
        similarity = compute_pairwise_cosines(pairs.select_first_view(features).detach())
        others = pairs.build_off_diagonal_mask(labels)
        same_class_scores = (1 + torch.rand_like(similarity)) * pairs.build_same_class_mask(labels) + 0.5 * ~others
        partners = same_class_scores.where((labels >= 0)[:, None], similarity.masked_fill(~others, -2)).argmax(dim=1)
        first, second = (logits / self.temperature).log_softmax(dim=1).chunk(2)
        return -self.loss_weight * (first + second[partners]).logsumexp(dim=1).mean()


@MODELS.register_module()
class FirstViewEntropyLoss(MeanEntropyLoss):
    """``MeanEntropyLoss`` on the first view's rows of ``logits`` (R, K)."""

    def forward(self, logits: Tensor) -> Tensor:
        return super().forward(pairs.select_first_view(logits))
