"""The prototype loss of GPC (Zhao et al., ICCV 2023) and DCCL (Pu et al., CVPR 2023)."""

import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from .base import WeightedLoss
from .classification import compute_labeled_cross_entropy


@MODELS.register_module()
class PrototypeLoss(WeightedLoss):
    """The cross-entropy with ``pseudo_labels`` (R,) of the cosines between ``features`` (R, C) and ``prototypes``.

    ``prototypes`` (K, C) are L2-normalized, and each has its own entry of ``temperatures`` (K,). Rows with the
    pseudo-label -1 are ignored.
    """

    is_step_static = True

    @full_precision
    def forward(self, features: Tensor, pseudo_labels: Tensor, prototypes: Tensor, temperatures: Tensor) -> Tensor:
        logits = F.normalize(features, dim=1) @ (prototypes / temperatures[:, None]).T
        return self.loss_weight * compute_labeled_cross_entropy(logits, pseudo_labels)
