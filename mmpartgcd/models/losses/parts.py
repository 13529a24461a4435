"""The part losses of APL (Dai et al., CVPR 2025), on the ``parts`` (R, T, C) where ``present`` (R, T) is true."""

import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .base import WeightedLoss, compute_masked_logsumexp, compute_masked_mean
from .contrastive import compute_contrastive_loss, compute_pairwise_cosines


def compute_part_cosines(parts: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Return the cosines (T, R, R) of each of ``parts`` (R, T, C) between all pairs of rows, and a mask.

    The mask (T, R, R) is true where ``present`` (R, T) is true for the part in both rows.
    """
    return compute_pairwise_cosines(parts.transpose(0, 1)), present.T[:, :, None] & present.T[:, None, :]


def _build_positive_mask(labels: Tensor, ids: Tensor) -> Tensor:
    return pairs.build_same_class_mask(labels) | ((ids[:, None] == ids) & pairs.build_off_diagonal_mask(ids))


@MODELS.register_module()
class AllMinContrastiveLoss(WeightedLoss):
    """Attracts all ``parts`` of positive pairs, and repels only the least similar part of negative pairs (Eq. 5).

    With P = Σ_positives Σ_t exp(sim_t / τ) and N = Σ_negatives exp(min_t sim_t / τ), a row's loss is -log(P / (P + N)).
    The paper's denominator is N alone, with which the gradient never vanishes.

    Positives have the same ``ids`` (R,) or the same visible ``labels`` (R,). A labeled row's negatives are labeled with
    another class. An unlabeled row's are all other images whose minimum part similarity is below the batch's mean
    positive similarity. Rows without a positive or a negative are excluded from the mean.

    Args:
        temperature: The divisor τ of sim_t, the cosine of part t between two rows.
    """

    is_step_static = True

    def __init__(self, temperature: float = 0.1, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature

    @full_precision
    def forward(self, parts: Tensor, present: Tensor, labels: Tensor, ids: Tensor) -> Tensor:
        similarity, both_present = compute_part_cosines(parts, present)
        min_similarity = similarity.masked_fill(~both_present, 2).amin(dim=0)
        is_positive_pair = _build_positive_mask(labels, ids)
        positive = both_present & is_positive_pair
        dissimilar = min_similarity < compute_masked_mean(similarity, positive)
        negative = pairs.build_labeled_pair_mask(labels).where((labels >= 0)[:, None], dissimilar)
        negative = negative & ~is_positive_pair & pairs.build_off_diagonal_mask(ids) & both_present.any(dim=0)

        log_p = compute_masked_logsumexp(similarity / self.temperature, positive, dim=(0, 2))
        log_n = compute_masked_logsumexp(min_similarity / self.temperature, negative, dim=1)
        is_valid = positive.any(dim=(0, 2)) & negative.any(dim=1)
        return self.loss_weight * compute_masked_mean(F.softplus(log_n - log_p), is_valid)


@MODELS.register_module()
class PartContrastiveLoss(WeightedLoss):
    """The contrastive loss on each of ``parts`` (R, T, C), which repels all parts of negative pairs (APL, Table 4).

    Positives are those of :class:`AllMinContrastiveLoss`. A labeled row is compared with the labeled rows, and an
    unlabeled row with all rows.

    Args:
        temperature: The divisor of the cosines.
    """

    is_step_static = True

    def __init__(self, temperature: float = 0.1, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature

    @full_precision
    def forward(self, parts: Tensor, present: Tensor, labels: Tensor, ids: Tensor) -> Tensor:
        similarity, both_present = compute_part_cosines(parts, present)
        compared = both_present & pairs.build_labeled_pair_mask(labels).where(
            (labels >= 0)[:, None], pairs.build_off_diagonal_mask(ids)
        )
        rows = (similarity / self.temperature, compared & _build_positive_mask(labels, ids), compared)
        return self.loss_weight * compute_contrastive_loss(*(tensor.flatten(0, 1) for tensor in rows))


@MODELS.register_module()
class PartDiversityLoss(WeightedLoss):
    """The mean of max(0, cosine) over all pairs of an image's ``parts`` (R, T, C) that are ``present`` (Eq. 6).

    The paper sums over an image's pairs, a value that grows with T² and decreases when a part becomes empty.
    """

    is_step_static = True

    @full_precision
    def forward(self, parts: Tensor, present: Tensor) -> Tensor:
        is_valid = (present[:, :, None] & present[:, None, :]).triu(diagonal=1)
        return self.loss_weight * compute_masked_mean(compute_pairwise_cosines(parts).relu(), is_valid)


@MODELS.register_module()
class QueryCohesionLoss(WeightedLoss):
    """1 minus the mean ``cohesion`` (R,): the spherical k-means objective of the part queries on the salient patches.

    It is not in the paper. Without it, no loss constrains a query to one region of the object. Its gradient reaches
    only the neck.
    """

    is_step_static = True

    @full_precision
    def forward(self, cohesion: Tensor) -> Tensor:
        return self.loss_weight * (1 - cohesion.mean())
