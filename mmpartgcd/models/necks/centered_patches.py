"""The patch features by which attention-guided necks assign patches to parts."""

import torch
from torch import Tensor

from ...precision import upcast_to_float32


def multiply_patches(coefficients: Tensor, patches: Tensor) -> Tensor:
    """Return ``coefficients @ patches`` in at least fp32, without an upcast copy of half-precision ``patches``."""
    return upcast_to_float32(coefficients.to(patches.dtype) @ patches)


class CenteredPatches:
    """Patch features minus the object's mean feature, which encodes the class rather than the part, L2-normalized.

    The normalization is applied to the small result of each product, and never to the (B, N, C) tensor.

    Args:
        patches: The patch features (B, N, C).
        saliency: The weight (B, N) of each patch in the mean.
    """

    def __init__(self, patches: Tensor, saliency: Tensor) -> None:
        self._offsets = patches - saliency.to(patches.dtype)[:, None] @ patches
        self._norms = upcast_to_float32(torch.linalg.vector_norm(self._offsets, dim=2)).clamp(min=1e-6)[:, None]

    def compute_cosines(self, directions: Tensor) -> Tensor:
        """Return the cosine (B, T, N) of each of the unit ``directions`` (B, T, C) with each patch."""
        return multiply_patches(directions, self._offsets.mT) / self._norms

    def compute_weighted_sums(self, weights: Tensor) -> Tensor:
        """Return the sums (B, T, C) of the centered, L2-normalized patches, weighted by ``weights`` (B, T, N)."""
        return multiply_patches(weights / self._norms, self._offsets)

    def select_patches(self, indices: Tensor) -> Tensor:
        """Return the centered, L2-normalized patches (B, M, C) at each image's ``indices`` (B, M)."""
        images = torch.arange(indices.shape[0], device=indices.device)[:, None]
        return self._offsets[images, indices] / self._norms.mT[images, indices]
