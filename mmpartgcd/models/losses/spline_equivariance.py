"""The thin-plate spline equivariance losses of SCOPS (Hung et al., CVPR 2019) and Choudhury et al. (NeurIPS 2021)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ...precision import full_precision
from ...registry import MODELS
from ..necks import downsample_mask
from .base import WeightedLoss
from .scops_concentration import compute_spatial_moments
from .spline import compute_spline_grid, sample_control_points, warp_by_grid


class _SplineLoss(WeightedLoss):
    """Provides ``warped_logits`` and ``warp_grid`` from a second forward pass on randomly warped images.

    Args:
        max_angle: The maximum rotation in degrees.
        scale: The range of the scale factor.
        shift: The maximum translation, where the image spans [-1, 1].
        control_point_jitter: The maximum displacement of each control point, in the same unit.
    """

    output_shapes = {'warped_logits': ('B', 'K', 'h', 'w'), 'warp_grid': ('B', 'h', 'w', 2)}

    def __init__(
        self,
        max_angle: float = 60.0,
        scale: tuple[float, float] = (0.5, 1 / 0.7),
        shift: float = 0.1,
        control_point_jitter: float = 0.01,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(loss_weight)
        self.ranges = (max_angle, scale, shift, control_point_jitter)

    def run_second_pass(
        self, inputs: Tensor, extract_outputs: Callable[[Tensor], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        with torch.autocast(inputs.device.type, enabled=False):
            sources = sample_control_points(inputs, *self.ranges)
            warped = warp_by_grid(inputs, compute_spline_grid(sources, inputs.shape[2:]))
        logits = extract_outputs(warped)['part_logits']
        with torch.autocast(inputs.device.type, enabled=False):
            return {'warped_logits': logits, 'warp_grid': compute_spline_grid(sources, logits.shape[2:])}


def _compute_divergence(part_logits: Tensor, warped_logits: Tensor, warp_grid: Tensor) -> Tensor:
    """Return each channel's term (B, K, h, w) of KL(target ‖ softmax(``warped_logits``)).

    The target is the softmax of ``part_logits`` sampled at ``warp_grid``. It is uniform outside the image.
    """
    target = warp_by_grid(part_logits.detach(), warp_grid).log_softmax(dim=1)
    return F.kl_div(warped_logits.log_softmax(dim=1), target, reduction='none', log_target=True)


@MODELS.register_module()
class SplineEquivarianceLoss(_SplineLoss):
    """The KL divergence from the warped ``part_logits`` (B, K, h, w) to those of the warped image (SCOPS).

    It is averaged over locations and channels, and costs a second forward pass.
    """

    @full_precision
    def forward(self, part_logits: Tensor, warped_logits: Tensor, warp_grid: Tensor) -> Tensor:
        return self.loss_weight * _compute_divergence(part_logits, warped_logits, warp_grid).mean()


@MODELS.register_module()
class MaskedEquivarianceLoss(_SplineLoss):
    """The divergence of :class:`SplineEquivarianceLoss`, averaged over each image's warped ``foreground``.

    It costs a second forward pass.
    """

    @full_precision
    def forward(self, part_logits: Tensor, warped_logits: Tensor, warp_grid: Tensor, foreground: Tensor) -> Tensor:
        mask = warp_by_grid(downsample_mask(foreground, part_logits), warp_grid)
        totals = (mask * _compute_divergence(part_logits, warped_logits, warp_grid)).sum(dim=(1, 2, 3))
        return self.loss_weight * (totals / (mask.sum(dim=(1, 2, 3)) + 1e-7)).mean()


@MODELS.register_module()
class CenterEquivarianceLoss(WeightedLoss):
    """The mean squared error between the part centroids of the warped ``part_logits`` and of ``warped_logits``.

    It reads the second pass of a :class:`SplineEquivarianceLoss` or :class:`MaskedEquivarianceLoss`.
    """

    @full_precision
    def forward(self, maps: Tensor, part_logits: Tensor, warped_logits: Tensor, warp_grid: Tensor) -> Tensor:
        actual, expected = (
            compute_spatial_moments(logits.softmax(dim=1)[:, : maps.shape[1]])[0]
            for logits in (warped_logits, warp_by_grid(part_logits, warp_grid))
        )
        return self.loss_weight * F.mse_loss(actual, expected)
