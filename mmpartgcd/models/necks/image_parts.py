"""Necks that find parts independently in each image: the baselines of APL's Table 3."""

import torch
from torch import Tensor

from ...registry import MODELS
from .attention_parts import AttentionPartNeck, PatchAssignment, select_attended_patches
from .centered_patches import CenteredPatches
from .inputs import Patches, compute_saliency, read_patches
from .parts import argmax_to_one_hot


@MODELS.register_module()
class ImageKMeansNeck(AttentionPartNeck):
    """Cosine k-means on each image's patches, with farthest-point initialization from the most salient patch.

    Args:
        in_channels: The backbone's width C.
        num_parts: The number of clusters T.
        iterations: The number of Lloyd iterations.
        pooling: As for :class:`AttentionPartNeck`.
    """

    def __init__(self, in_channels: int, num_parts: int = 4, iterations: int = 5, pooling: dict | None = None) -> None:
        super().__init__(in_channels, pooling)
        self.num_parts = num_parts
        self.iterations = iterations

    @torch.no_grad()
    def assign_patches(self, patches: CenteredPatches, block: Patches) -> PatchAssignment:
        indices = compute_saliency(block).argmax(dim=1, keepdim=True)
        for _ in range(self.num_parts):
            scores = patches.compute_cosines(patches.select_patches(indices))
            farthest_indices = scores.amax(dim=1).masked_fill(block.is_outlier, torch.inf).argmin(dim=1, keepdim=True)
            indices = torch.cat([indices, farthest_indices], dim=1)
        for _ in range(self.iterations):
            assignment = argmax_to_one_hot(scores)
            centers = torch.nn.functional.normalize(patches.compute_weighted_sums(assignment), dim=2)
            scores = patches.compute_cosines(centers)
        return PatchAssignment(assignment, assignment)


@MODELS.register_module()
class AttentionPriorNeck(AttentionPartNeck):
    """Defines one part per attention head: the patches that receive the fraction ``prior_mass`` of its attention.

    As in the paper, these parts complement the class token: the feature is the mean of both.

    Args:
        in_channels: The backbone's width C.
        prior_mass: The fraction of a head's attention that its part covers.
        pooling: As for :class:`AttentionPartNeck`.
    """

    def __init__(self, in_channels: int, prior_mass: float = 0.6, pooling: dict | None = None) -> None:
        super().__init__(in_channels, pooling)
        self.prior_mass = prior_mass

    def assign_patches(self, patches: CenteredPatches, block: Patches) -> PatchAssignment:
        regions = select_attended_patches(block.attention, self.prior_mass)
        return PatchAssignment(regions, regions)

    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        outputs = super().compute_outputs(inputs)
        return outputs | {'features': (outputs['features'] + read_patches(inputs, self.in_channels).cls) / 2}
