"""The base class of the necks that assign patches to parts under the guidance of attention."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...structures.parts import Parts
from ..builder import build_component
from .base import PartNeck
from .centered_patches import CenteredPatches
from .inputs import Patches, compute_saliency, read_patches
from .pooling import compute_assignment_presence


class PatchAssignment(NamedTuple):
    #: (B, T, N): each patch's weight in each part, for pooling.
    weights: Tensor
    #: (B, T, N): a soft version, for the part maps.
    soft_weights: Tensor
    aux_outputs: dict[str, Tensor] = {}


class AttentionPartNeck(PartNeck):
    """Assign patches to parts, pool each part, and average the present parts into ``features``.

    Args:
        in_channels: The backbone's width C.
        pooling: Config of ``ClassTokenPooling`` or ``ResidualPooling``. ``None`` is ``PatchPooling``.
        num_parts: The number of parts T, or ``None`` if parts do not correspond across images.
    """

    is_step_static = True

    def __init__(self, in_channels: int, pooling: dict | None = None, num_parts: int | None = None) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.pooling = build_component(
            pooling or dict(type='mmpartgcd.PatchPooling'), in_channels=in_channels, num_parts=num_parts
        )

    def assign_patches(self, patches: CenteredPatches, block: Patches) -> PatchAssignment:
        raise NotImplementedError

    def center_patches(self, block: Patches) -> CenteredPatches:
        return CenteredPatches(self.pooling.get_patches(block), compute_saliency(block))

    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        block = read_patches(inputs, self.in_channels)
        with torch.autocast(block.attention.device.type, enabled=False):
            assignment, soft_assignment, aux_outputs = self.assign_patches(self.center_patches(block), block)
            assignment = assignment.masked_fill(block.is_outlier[:, None], 0)
            present = compute_assignment_presence(assignment)
            # Cosines of an empty part's zero vector have gradients near 1e12, which the straight-through
            # assignment would carry to the queries. Selecting by `present` cuts them off here.
            parts = self.pooling(block, assignment).where(present[:, :, None], 0)
            features = parts.sum(dim=1) / present.sum(dim=1, keepdim=True).clamp(min=1)
            foreground = (compute_saliency(block) * soft_assignment.shape[2]).clamp(max=1)
            maps = (soft_assignment * foreground[:, None]).unflatten(2, block.grid)
        return Parts(parts, present, maps, features)._asdict() | aux_outputs


def select_attended_patches(attention: Tensor, mass: float) -> Tensor:
    """Return a 0/1 mask of the fewest patches whose ``attention`` (B, heads, N) sums to the fraction ``mass``.

    Each head is processed separately.
    """
    ranked, order = attention.sort(dim=2, descending=True)
    preceding_mass = ranked.cumsum(dim=2) - ranked
    is_selected = preceding_mass <= mass * ranked.sum(dim=2, keepdim=True)
    return torch.zeros_like(attention).scatter(2, order, is_selected.to(attention))
