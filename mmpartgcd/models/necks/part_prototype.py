"""The neck of PDiscoNet (van der Klis et al., ICCV 2023) and PDiscoFormer (Aniraj et al., ECCV 2024)."""

import math
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...precision import upcast_to_float32
from ...registry import MODELS
from ...structures.parts import Parts
from ...utils.distributed import sample_gumbel_like, sample_uniform_like
from ...utils.errors import InputError
from .base import PART_SHAPES, PartNeck
from .inputs import select_stage_feature_maps
from .parts import compute_presence
from .prototype_init import fit_prototypes
from .resizing import compute_weighted_sums, resize_maps


@MODELS.register_module()
class PartPrototypeNeck(PartNeck):
    """Softly assigns each location to ``num_parts`` parts and the background, and average-pools each region.

    The assignment is softmax(-‖z - p‖²) over the rows p of ``prototypes``, where z is the location's feature.

    z concatenates the backbone's last stages, last first, whose widths sum to ``in_channels``, at the size of the
    largest. It is never materialized: each stage is projected and pooled at its own size, and only the maps are
    resized. A part is present if its map exceeds 0.5 anywhere. The neck also provides ``regions`` (B, T + 1, C), the
    pooled vectors with the background last.

    Args:
        dropout: The probability, in training, that a part is dropped from the image feature.
        modulate: Learn a scale for each part and channel.
        layer_norm: Normalize an image's part vectors jointly first, and also learn a shift (PDiscoFormer).
        gumbel: In training, add Gumbel noise before the softmax (PDiscoFormer).
    """

    output_shapes = PART_SHAPES | {'regions': ('B', 'T + 1', 'C')}
    #: The losses that a ``PartClassifier`` uses unless ``model.losses`` overrides them.
    default_losses = dict(
        concentration=dict(type='mmpartgcd.ConcentrationLoss', loss_weight=1000.0),
        orthogonality=dict(type='mmpartgcd.OrthogonalityLoss'),
        equivariance=dict(type='mmpartgcd.EquivarianceLoss'),
        presence=dict(type='mmpartgcd.PresenceLoss'),
    )

    def __init__(
        self,
        in_channels: int,
        num_parts: int = 4,
        dropout: float = 0.3,
        modulate: bool = True,
        layer_norm: bool = False,
        gumbel: bool = False,
    ) -> None:
        super().__init__()
        if num_parts < 1 or not 0 <= dropout < 1:
            raise InputError(f'num_parts must be at least 1 and dropout in [0, 1), got {num_parts=} and {dropout=}.')
        self.in_channels = in_channels
        self.dropout = dropout
        self.gumbel = gumbel
        shape, bound = (num_parts + 1, in_channels), 1 / math.sqrt(in_channels)
        self.prototypes = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.modulation = nn.Parameter(torch.ones(shape), requires_grad=modulate)
        self.modulation_shift = nn.Parameter(torch.zeros(shape), requires_grad=modulate) if layer_norm else None

    @torch.no_grad()
    def init_from_data(self, batches: Iterable[tuple], seed: int = 0) -> None:
        """Initialize ``prototypes`` by k-means, seeded with ``seed``, on the estimated foreground of ``batches``.

        The papers initialize them randomly.
        """
        batch_stages = (select_stage_feature_maps(inputs, self.in_channels) for inputs in batches)
        stages = [upcast_to_float32(torch.cat(outputs)) for outputs in zip(*batch_stages, strict=True)]
        resized = [resize_maps(stage, _get_largest_size(stages)) for stage in stages]
        self.prototypes.copy_(fit_prototypes(resized, len(self.prototypes) - 1, seed))

    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        stages = [upcast_to_float32(stage) for stage in select_stage_feature_maps(inputs, self.in_channels)]
        with torch.autocast(stages[0].device.type, enabled=False):
            maps = self._compute_maps(stages)
            pooled = [compute_weighted_sums(maps, stage) for stage in stages]
            regions = torch.cat(pooled, dim=2) / maps.shape[2:].numel()
            if self.modulation_shift is None:
                parts = (regions * self.modulation)[:, :-1]
            else:
                regions = F.layer_norm(regions, self.modulation.shape, self.modulation, self.modulation_shift)
                parts = regions[:, :-1]
            dropped_out_parts = parts
            if self.training:
                dropped_out_parts = parts * (sample_uniform_like(parts[:, :, :1]) >= self.dropout) / (1 - self.dropout)
        outputs = Parts(parts, compute_presence(maps[:, :-1]), maps[:, :-1], dropped_out_parts.mean(dim=1))
        return outputs._asdict() | {'regions': regions}

    def _compute_maps(self, stages: list[Tensor]) -> Tensor:
        """Return the maps (B, T + 1, h, w), softmax(-‖z - p‖²), for features z of ``stages`` and ``prototypes`` p.

        ‖z‖² cancels in the softmax, so only 2 p·z - ‖p‖² is computed.
        """
        size = _get_largest_size(stages)
        scores = -self.prototypes.square().sum(dim=1)[:, None, None]
        for stage, prototypes in zip(stages, self.prototypes.split([s.shape[1] for s in stages], dim=1), strict=True):
            scores = scores + resize_maps(torch.einsum('bchw,tc->bthw', stage, 2 * prototypes), size)
        if self.gumbel and self.training:
            scores = scores + sample_gumbel_like(scores)
        return scores.softmax(dim=1)


def _get_largest_size(stages: list[Tensor]) -> torch.Size:
    return max((stage.shape[2:] for stage in stages), key=math.prod)
