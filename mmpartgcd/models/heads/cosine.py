"""A linear layer that computes cosine similarities."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import full_precision
from ..gram import compute_gram_matrix


class CosineLinear(nn.Linear):
    """Maps features (..., C) to their cosines (..., K) with the rows of the weight (K, C).

    The rows keep ``nn.Linear``'s initialization, with a norm near 0.58, which sets their effective learning rate.
    """

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features, bias=False)

    @torch.no_grad()
    def set_weight_directions(self, directions: Tensor) -> None:
        """Set the rows of ``weight`` to ``directions`` (K, C), preserving the row norms.

        A row whose direction is zero is unchanged.
        """
        directions = directions.where(directions.any(dim=1, keepdim=True), self.weight)
        self.weight.copy_(F.normalize(directions, dim=1) * self.weight.norm(dim=1, keepdim=True))

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        return F.linear(F.normalize(features, dim=-1), F.normalize(self.weight, dim=-1))

    @full_precision
    def compute_compact_outputs(self, features: Tensor) -> Tensor:
        """Return vectors (..., C) with the same inner products as the outputs (..., K), which is cheaper if K ≫ C.

        With the unit rows U of ``weight`` and UᵀU = LLᵀ, the outputs are xUᵀ and these vectors are xL. Their basis
        depends on ``weight``, so they are not comparable across optimizer steps.
        """
        # This fused kernel of weight_norm is 4 times as fast as F.normalize, forward and backward.
        unit_rows = torch._weight_norm(self.weight, torch.ones_like(self.weight[:, :1]))
        gram = compute_gram_matrix(unit_rows.T)
        # The trace is K. A jitter above its rounding error makes a singular matrix positive definite.
        jitter = 16 * torch.finfo(gram.dtype).eps * self.out_features
        factor, error_code = torch.linalg.cholesky_ex(gram + torch.full_like(gram[0], jitter).diag())
        # Raising would need a host read. NaN reaches the optimizer's finite check instead.
        return F.normalize(features, dim=-1) @ factor.where(error_code == 0, torch.nan)
