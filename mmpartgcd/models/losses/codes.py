"""The loss on binary category codes of InfoSieve (Rastegar et al., NeurIPS 2023)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from ..heads.projection import build_mlp
from .base import WeightedLoss, compute_masked_mean
from .contrastive import compute_pairwise_distances, compute_supervised_contrastive_loss, compute_view_contrastive_loss

_NUM_BITS = 40
_TERM_WEIGHTS = dict(views=0.65, classes=0.35 / 2, length=0.1, category=0.01, bit_condition=0.01, mask_condition=0.01)


@MODELS.register_module()
class CategoryCodeLoss(WeightedLoss):
    """The contrastive, length, classification and binarization losses on a 40-bit code of ``embeddings`` (R, D).

    Three MLPs, which prediction does not use, produce the bits, a length mask and class logits. Codes are contrasted by
    view, by ``labels`` (R,) and by ``pseudo_labels`` (R,). As in the authors' code, the length is summed over the
    batch.

    Args:
        embedding_channels: The dimension D of ``embeddings``.
        num_known: The number of known classes.
        smoothing: The label smoothing of the contrast between views.
        hidden_channels: The width of the MLPs.
    """

    def __init__(
        self,
        embedding_channels: int,
        num_known: int,
        smoothing: float,
        hidden_channels: int = 128,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(loss_weight)
        self.smoothing = smoothing
        self.coder, self.masker = (build_mlp(embedding_channels, *[hidden_channels] * 3, _NUM_BITS) for _ in range(2))
        self.categorizer = build_mlp(_NUM_BITS, *[hidden_channels] * 3, max(num_known, 1))

    def compute_terms(
        self, embeddings: Tensor, labels: Tensor, pseudo_labels: Tensor, epoch: int, num_epochs: int
    ) -> dict[str, Tensor]:
        """Return the six unweighted scalar loss terms of ``embeddings`` (R, D), keyed by name.

        ``labels`` and ``pseudo_labels`` (R,) define the positives. ``epoch`` sets the sharpness of the binarization,
        and ``epoch / num_epochs`` the decay of the bit weights.
        """
        normalized = F.normalize(embeddings, dim=1)
        sharpness = (epoch + 1) / 10
        bit_indices = torch.arange(_NUM_BITS, dtype=normalized.dtype, device=normalized.device)
        bits = (sharpness * self.coder(normalized)).tanh()
        mask = (1 + (self.masker(normalized) + 1 / (sharpness + 1)).tanh()) / 2
        codes = bits * (2 - epoch / num_epochs) ** -bit_indices
        is_labeled = labels >= 0
        distances = compute_pairwise_distances(codes)
        logits = self.categorizer(mask * codes)
        one_hot_labels = (labels[:, None] == torch.arange(logits.shape[1], device=labels.device)).to(logits)
        return dict(
            views=compute_view_contrastive_loss(
                _compute_relative_scores(compute_pairwise_distances(F.normalize(bits, dim=1))), self.smoothing
            ),
            classes=compute_supervised_contrastive_loss(
                _compute_relative_scores(distances * is_labeled[:, None]) / 0.07, labels
            )
            + compute_supervised_contrastive_loss(_compute_relative_scores(distances) / 0.07, pseudo_labels),
            length=(mask @ F.normalize(2**bit_indices, p=1, dim=0)).sum(),
            category=compute_masked_mean(
                F.binary_cross_entropy_with_logits(logits, one_hot_labels, reduction='none').mean(1), is_labeled
            ),
            bit_condition=(1 - bits.square() + bits.mean(dim=0).square()).mean(),
            mask_condition=(mask * (1 - mask)).square().mean(),
        )

    @full_precision
    def forward(self, embeddings: Tensor, labels: Tensor, pseudo_labels: Tensor, epoch: int, num_epochs: int) -> Tensor:
        terms = self.compute_terms(embeddings, labels, pseudo_labels, epoch, num_epochs)
        return self.loss_weight * torch.stack([_TERM_WEIGHTS[name] * term for name, term in terms.items()]).sum()


def _compute_relative_scores(distances: Tensor) -> Tensor:
    """Return the negative ``distances`` (R, R), each divided by the sum of its column."""
    return -distances / (distances.sum(dim=0) + 1e-10)
