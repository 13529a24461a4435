"""The part occurrence regularizer of Huang and Li (CVPR 2020)."""

import numpy as np
import scipy
import torch
from torch import Tensor
from torchvision.transforms.v2.functional import gaussian_blur

from ...precision import full_precision
from ...registry import MODELS
from ...utils.errors import InputError
from .base import WeightedLoss


@MODELS.register_module()
class OccurrenceLoss(WeightedLoss):
    """Matches the batch distribution of each part's occurrence to a Beta prior.

    A part's occurrence is the maximum of its Gaussian-blurred map in ``maps`` (B, T, h, w). The loss is the mean
    absolute log ratio between the sorted occurrences and the prior's quantiles.

    Args:
        radius, sigma: The radius and the standard deviation of the blur kernel.
        alpha, beta: The prior's parameters. The defaults put nearly all mass at 1.
    """

    def __init__(
        self, radius: int = 2, sigma: float = 0.4, alpha: float = 1.0, beta: float = 0.001, loss_weight: float = 1.0
    ) -> None:
        super().__init__(loss_weight)
        if min(sigma, alpha, beta) <= 0:
            raise InputError(f'sigma, alpha and beta must be positive, got {sigma=}, {alpha=} and {beta=}.')
        self.radius, self.sigma, self.alpha, self.beta = radius, sigma, alpha, beta

    @full_precision
    def forward(self, maps: Tensor) -> Tensor:
        radius, (height, width) = self.radius, maps.shape[2:]
        if min(height, width) <= 2 * radius:
            raise InputError(
                f'radius={radius} requires maps larger than {2 * radius} x {2 * radius}, got {height} x {width}.'
            )
        blurred = gaussian_blur(maps, [2 * radius + 1] * 2, [self.sigma] * 2)
        peaks = blurred[:, :, radius : height - radius, radius : width - radius].flatten(2).max(dim=2).values
        quantile_levels = (np.arange(len(maps)) + 0.5) / len(maps)
        prior = torch.from_numpy(scipy.stats.beta.ppf(quantile_levels, self.alpha, self.beta))
        ratios = (peaks.sort(dim=0).values + 1e-5) / (prior.to(maps)[:, None] + 1e-5)
        return self.loss_weight * ratios.log().abs().mean()
