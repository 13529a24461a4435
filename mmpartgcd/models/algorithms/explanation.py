"""Attribution of a prediction to the parts."""

from collections.abc import Callable

import torch
from torch import Tensor


def compute_part_scores(
    outputs: dict[str, Tensor], compute_scores: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the class scores (B, K), and each part's additive contribution (B, T) to the highest score.

    Args:
        outputs: The outputs of a part neck, whose ``features`` are a weighted mean of its ``parts``.
        compute_scores: Maps features (B, C) to scores. The contributions are exact if it is linear or a cosine. A bias
            is distributed in proportion to each part's inner product with the feature.
    """
    parts, features = outputs['parts'].detach(), outputs['features'].detach()
    with torch.enable_grad():
        scores = compute_scores(features.requires_grad_())
        best_scores = scores.amax(dim=1).to(features)
        (gradient,) = torch.autograd.grad(best_scores.sum(), features)
    # For a cosine, whose gradient is orthogonal to the feature, the remainder is the whole score.
    remainder = best_scores - (gradient * features).sum(dim=1)
    direction = gradient + features * (remainder / features.square().sum(dim=1).clamp(min=1e-12))[:, None]
    weights = torch.linalg.pinv(parts.mT) @ features[:, :, None]
    return scores.detach(), (weights * parts @ direction[:, :, None])[:, :, 0].detach()
