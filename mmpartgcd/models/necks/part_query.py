"""Part discovery with learned queries, as in APL (Dai et al., CVPR 2025, Eq. 3 and 4)."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...clustering import run_kmeans
from ...registry import MODELS
from ...utils.distributed import sample_gumbel_like
from ...utils.migrations import has_parameterless_pooling
from .attention_parts import AttentionPartNeck, PatchAssignment, select_attended_patches
from .base import PART_SHAPES
from .centered_patches import CenteredPatches
from .inputs import Patches, compute_saliency, read_patches
from .parts import argmax_to_one_hot, validate_num_parts
from .pooling import PatchPooling

_DEFAULT_POOLING = dict(type='mmpartgcd.ResidualPooling')


@MODELS.register_module()
class PartQueryNeck(AttentionPartNeck):
    """Assigns each patch to the nearest of ``num_parts`` learned queries, which all images share.

    The queries first attend to the image's attention priors.

    It returns ``Parts``, and also provides ``cohesion`` (B,): the mean cosine of the most salient patches with
    their nearest query. The paper's projections are fixed at the identity, since learning them degrades the parts.

    Args:
        in_channels: The backbone's width C.
        num_parts: The number of queries T.
        hard: Straight-through Gumbel argmax over the queries, without noise in evaluation. Otherwise softmax.
        straight_through_scale: The straight-through gradient's multiplier. At 1 the queries diverge from the parts.
        scale: The multiplier of the cosines. At the paper's 1/√C, the Gumbel noise would dominate the assignment.
        prior_mass: A head's prior is the mean of the patches that hold this fraction of its attention.
        prior_weight: The norm of the priors' correction to a unit query.
        pooling: Config of ``ResidualPooling``, the default, or ``ClassTokenPooling``. ``None`` is ``PatchPooling``.
    """

    output_shapes = PART_SHAPES | {'cohesion': ('B',)}
    #: The losses that a ``PartClassifier`` adds for this neck.
    default_losses = dict(
        all_min=dict(type='mmpartgcd.AllMinContrastiveLoss'),
        diversity=dict(type='mmpartgcd.PartDiversityLoss'),
        cohesion=dict(type='mmpartgcd.QueryCohesionLoss', loss_weight=10.0),
    )

    def __init__(
        self,
        in_channels: int,
        num_parts: int = 4,
        hard: bool = True,
        straight_through_scale: float = 0.05,
        scale: float = 20.0,
        prior_mass: float = 0.6,
        prior_weight: float = 0.25,
        pooling: dict | None = _DEFAULT_POOLING,
    ) -> None:
        super().__init__(in_channels, pooling, validate_num_parts(num_parts))
        if pooling is _DEFAULT_POOLING:
            self.register_load_state_dict_pre_hook(_restore_patch_pooling)
        self.hard = hard
        self.straight_through_scale = straight_through_scale
        self.scale = scale
        self.prior_mass = prior_mass
        self.prior_weight = prior_weight
        self.queries = nn.Parameter(F.normalize(torch.randn(num_parts, in_channels), dim=1))

    @property
    def num_init_images(self) -> int | None:
        """The number of images that data-dependent initialization needs, if more than the hook's default."""
        return getattr(self.pooling, 'num_init_images', None)

    @torch.no_grad()
    def init_from_data(self, batches: Iterable[tuple], seed: int = 0) -> None:
        """Initialize the queries at the k-means centers of the most salient sixth of the patches in ``batches``."""
        attended = [
            _select_salient_patches(patches, block).flatten(0, 1)
            for patches, block in self._iter_centered_patches(batches)
        ]
        self.queries.copy_(F.normalize(run_kmeans(torch.cat(attended), len(self.queries), seed=seed).centers, dim=1))

    @torch.no_grad()
    def init_pooling_from_data(self, batches: Iterable[tuple]) -> None:
        """Initialize ``pooling``, if it has ``init_from_data``, from the patch assignments of ``batches``."""
        if hasattr(self.pooling, 'init_from_data'):
            blocks = self._iter_centered_patches(batches)
            self.pooling.init_from_data(
                (block, self.assign_patches(patches, block).weights) for patches, block in blocks
            )

    def _iter_centered_patches(self, batches: Iterable[tuple]) -> Iterator[tuple[CenteredPatches, Patches]]:
        blocks = (read_patches(inputs, self.in_channels) for inputs in batches)
        return ((self.center_patches(block), block) for block in blocks)

    def assign_patches(self, patches: CenteredPatches, block: Patches) -> PatchAssignment:
        queries = F.normalize(self.queries, dim=1)
        with torch.no_grad():
            regions = select_attended_patches(block.attention, self.prior_mass)
            priors = F.normalize(patches.compute_weighted_sums(regions), dim=2, eps=1e-6)  # (B, heads, C)
            salient_patches = _select_salient_patches(patches, block)
        cohesion = (salient_patches @ queries.T).amax(dim=2).mean(dim=1)
        corrections = (self.scale * priors @ queries.T).softmax(dim=1).mT @ priors  # (B, T, C)
        queries = F.normalize(queries + self.prior_weight * F.normalize(corrections, dim=2, eps=1e-6), dim=2)
        scores = self.scale * patches.compute_cosines(queries)  # (B, T, N)
        weights = soft_weights = scores.softmax(dim=1)
        if self.hard:
            if self.training:
                scores = scores + sample_gumbel_like(scores)
            weights = argmax_to_one_hot(scores)
            if self.straight_through_scale:
                relaxed = scores.softmax(dim=1)
                weights = weights + self.straight_through_scale * (relaxed - relaxed.detach())
        return PatchAssignment(weights, soft_weights, {'cohesion': cohesion})


def _restore_patch_pooling(neck: PartQueryNeck, state_dict: dict, prefix: str, *_: Any) -> None:
    """Set ``neck.pooling`` to ``PatchPooling`` if ``state_dict`` has no pooling weights under ``prefix``.

    This applies ``migrate_default_pooling`` under mmpretrain's loaders, which only warn of missing weights.
    """
    if has_parameterless_pooling(state_dict, prefix):
        neck.pooling = PatchPooling()


def _select_salient_patches(patches: CenteredPatches, block: Patches) -> Tensor:
    saliency = compute_saliency(block)
    return patches.select_patches(saliency.topk(math.ceil(saliency.shape[1] / 6)).indices)
