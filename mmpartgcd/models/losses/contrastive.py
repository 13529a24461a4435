"""Contrastive losses whose positives are the other view or the same class."""

from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from ..gram import compute_gram_matrix
from . import pairs
from .base import WeightedLoss, compute_masked_logsumexp, compute_masked_mean


def compute_contrastive_loss(scores: Tensor, positive: Tensor, compared: Tensor) -> Tensor:
    """Return the mean of log Σ_compared exp(score) - mean_positive(score) over the rows that have a positive.

    ``scores`` and the boolean masks ``positive`` and ``compared`` are (R, M).
    """
    positive_counts = positive.sum(dim=1)
    mean_positive_scores = scores.where(positive, 0).sum(dim=1) / positive_counts.clamp(min=1)
    row_losses = compute_masked_logsumexp(scores, compared, dim=1) - mean_positive_scores
    return compute_masked_mean(row_losses, (positive_counts > 0) & compared.any(dim=1))


def compute_pairwise_cosines(rows: Tensor) -> Tensor:
    """Return the cosine similarities (..., R, R) of ``rows`` (..., R, C)."""
    products = compute_gram_matrix(rows)
    inverse_norms = products.diagonal(dim1=-2, dim2=-1).clamp(min=1e-24).rsqrt()
    return products * inverse_norms[..., None] * inverse_norms[..., None, :]


def compute_pairwise_distances(rows: Tensor) -> Tensor:
    """Return the Euclidean distances (R, R) of ``rows`` (R, C).

    Distances below the rounding error are 0 and have no gradient, since that of the square root is infinite at 0.
    """
    rows = rows - rows.detach().mean(dim=0)
    products = compute_gram_matrix(rows)
    squared = products.diagonal() + products.diagonal()[:, None] - 2 * products
    is_nonzero = squared > 1e-5 * products.diagonal().mean() + 1e-24
    return squared.where(is_nonzero, 1).sqrt() * is_nonzero


def compute_view_contrastive_loss(scores: Tensor, smoothing: float = 0.0, target: Tensor | None = None) -> Tensor:
    """Return the InfoNCE loss of ``scores`` (R, R), with the other view as the positive.

    Args:
        smoothing: The fraction of the target distribution that is spread over all other rows.
        target: The distribution (R, R) of that fraction. Uniform by default.
    """
    others = pairs.build_off_diagonal_mask(scores)
    log_probabilities = scores - compute_masked_logsumexp(scores, others, dim=1)[:, None]
    smoothing_target = others.to(scores) / (len(scores) - 1) if target is None else target * others
    smoothed = smoothing_target.lerp(pairs.build_other_view_mask(scores).to(scores), 1 - smoothing)
    return -(log_probabilities * smoothed).sum(dim=1).mean()


def compute_supervised_contrastive_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Return the supervised contrastive loss of ``scores`` (R, R) among the rows with visible ``labels`` (R,)."""
    return compute_contrastive_loss(scores, pairs.build_same_class_mask(labels), pairs.build_labeled_pair_mask(labels))


@MODELS.register_module()
class InfoNCELoss(WeightedLoss):
    """InfoNCE on the cosines of ``embeddings`` (R, D) / ``temperature`` (Chen et al., ICML 2020).

    A row's positive is its other view, and all remaining rows are its negatives.
    """

    is_step_static = True
    is_isometry_invariant = True

    def __init__(self, temperature: float = 1.0, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature

    @full_precision
    def forward(self, embeddings: Tensor) -> Tensor:
        return self.loss_weight * compute_view_contrastive_loss(compute_pairwise_cosines(embeddings) / self.temperature)


@MODELS.register_module()
class SupConLoss(WeightedLoss):
    """The supervised contrastive loss on ``embeddings`` (R, D) with visible ``labels`` (Khosla et al., NeurIPS 2020).

    Scores are cosines divided by ``temperature``. The authors' code also multiplies the loss by ``temperature / 0.07``,
    a factor that belongs in ``loss_weight`` here.
    """

    is_step_static = True
    is_isometry_invariant = True

    def __init__(self, temperature: float = 0.07, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        self.temperature = temperature

    @full_precision
    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.loss_weight * compute_supervised_contrastive_loss(
            compute_pairwise_cosines(embeddings) / self.temperature, labels
        )
