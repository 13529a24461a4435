"""Pooling of the patches assigned to a part into the part's vector."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.errors import InputError
from ..backbones import LastBlock
from .centered_patches import multiply_patches
from .inputs import Patches, compute_saliency


@MODELS.register_module()
class PatchPooling(nn.Module):
    """The saliency-weighted mean of a part's output patch tokens (APL, Eq. 4).

    With the paper's sum, the mean of the parts would be the same for every assignment. The weight of one average
    patch is added to the divisor, so a part's vector shrinks to zero as its patch count decreases.

    Every pooling maps the backbone's output and an ``assignment`` (B, T, N) to part vectors (B, T, C).
    """

    def get_patches(self, block: Patches) -> Tensor:
        """Return the patch features (B, N, C) of ``block`` that are used to assign patches to parts."""
        return block.patches

    def forward(self, block: Patches, assignment: Tensor) -> Tensor:
        sums, masses = _sum_patches(block.patches, assignment, compute_saliency(block))
        return sums / (masses + 1 / assignment.shape[2])


@MODELS.register_module()
class ClassTokenPooling(nn.Module):
    """The class token (B, T, C) that the last block outputs when it attends only to each part's patches.

    Pooling inside the block's attention keeps the parts in the space that pretraining made discriminative, and runs
    the block on T tokens instead of all N.
    """

    def get_patches(self, block: Patches) -> Tensor:
        if not isinstance(block, LastBlock):
            raise InputError(
                f'{type(self).__name__} requires the LastBlock output of mmpartgcd.SplitViT, got '
                f'{type(block).__name__}. Set model.backbone.type to mmpartgcd.SplitViT, or use ResidualPooling.'
            )
        return block.patch_inputs

    def forward(self, block: LastBlock, assignment: Tensor) -> Tensor:
        return block.compute_masked_cls_token(assignment)


@MODELS.register_module()
class ResidualPooling(nn.Module):
    """The class token, plus a linear map of each part's residual from that part's mean over the training set.

    With r_t the unit residual of part t, scaled by the root of its saliency mass, the mean of the returned parts
    (B, T, C) is cls + ``residual_scale`` · ‖cls‖ · Σ_t r_t W_t. Separate maps W_t preserve the detail that averaging
    the parts would blur. They are zero until :meth:`init_from_data`. This pooling is not in APL's paper.

    On a feature map, the spatial mean replaces the class token.

    Args:
        in_channels: The backbone's channel count C.
        num_parts: The number of parts T.
        residual_scale: The multiplier of the maps W_t in ``weight``. Its square scales their effective learning rate.
        init_scale: The weight of the residuals relative to the class token, after :meth:`init_from_data`.
        saliency_exponent: A part weights its patches by this power of their saliency. A feature map's saliency is
            already a squared distance, so there the exponent is halved.
    """

    #: Each image adds at most one principal direction, so initialization needs several times ``in_channels``.
    num_init_images = 2048
    part_means: Tensor

    def __init__(
        self,
        in_channels: int,
        num_parts: int | None,
        residual_scale: float = 3.0,
        init_scale: float = 2.0,
        saliency_exponent: float = 2.0,
    ) -> None:
        super().__init__()
        if num_parts is None:
            raise InputError(
                'ResidualPooling requires a fixed integer num_parts, got num_parts=None. Set model.neck.type to '
                'mmpartgcd.PartQueryNeck.'
            )
        self.residual_scale = residual_scale
        self.init_scale = init_scale
        self.saliency_exponent = saliency_exponent
        self.weight = nn.Parameter(torch.zeros(num_parts, in_channels, in_channels))
        self.register_buffer('part_means', torch.zeros(num_parts, in_channels))

    def get_patches(self, block: Patches) -> Tensor:
        return block.patch_inputs

    @torch.no_grad()
    def init_from_data(self, batches: Iterable[tuple[Patches, Tensor]]) -> None:
        """Set ``part_means`` (T, C) to the mean parts of ``batches``, and ``weight`` from the residuals' PCA."""
        totals = [self._sum_parts(block, assignment) for block, assignment in batches]
        sums, masses = map(torch.cat, zip(*totals, strict=True))
        self.part_means.copy_(sums.sum(dim=0) / masses.sum(dim=0).clamp(min=1e-6))
        residuals = self._compute_residuals(sums, masses).flatten(1)  # (images, T·C)
        directions = torch.linalg.svd(residuals, full_matrices=False).Vh[: self.weight.shape[2]].T
        self.weight.zero_().flatten(0, 1)[:, : directions.shape[1]] = self.init_scale / self.residual_scale * directions

    def forward(self, block: Patches, assignment: Tensor) -> Tensor:
        residuals = self._compute_residuals(*self._sum_parts(block, assignment))
        projected = torch.einsum('btc,tcd->btd', residuals, self.weight)
        present_count = compute_assignment_presence(assignment).sum(dim=1)  # which the neck's mean divides by
        scale = self.residual_scale * present_count * block.cls.detach().norm(dim=1)
        return block.cls[:, None] + scale[:, None, None] * projected

    def _sum_parts(self, block: Patches, assignment: Tensor) -> tuple[Tensor, Tensor]:
        exponent = self.saliency_exponent if isinstance(block, LastBlock) else self.saliency_exponent / 2
        patch_weights = F.normalize(compute_saliency(block) ** exponent, p=1, dim=1)
        return _sum_patches(block.patch_inputs, assignment, patch_weights)

    def _compute_residuals(self, sums: Tensor, masses: Tensor) -> Tensor:
        """Return the residuals (B, T, C) of the part ``sums`` (B, T, C) from ``masses`` (B, T, 1) · ``part_means``.

        Each is L2-normalized and scaled by the square root of its mass, so an image's residuals have unit joint norm.
        """
        return F.normalize(sums - masses * self.part_means, dim=2, eps=1e-6) * masses.detach().sqrt()


def compute_assignment_presence(assignment: Tensor) -> Tensor:
    """Return whether each part (B, T) has a total weight of at least half a patch in ``assignment`` (B, T, N)."""
    return assignment.detach().sum(dim=2) >= 0.5


def _sum_patches(patches: Tensor, assignment: Tensor, patch_weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return each part's weighted sum (B, T, C) of ``patches``, and its sum (B, T, 1) of ``patch_weights`` (B, N)."""
    weights = assignment * patch_weights[:, None]
    return multiply_patches(weights, patches), weights.sum(dim=2, keepdim=True)
