"""Deep feature factorization (Collins et al., ECCV 2018)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from ...clustering.nmf import compute_nmf
from ...precision import upcast_to_float32
from ...registry import MODELS
from ...utils.errors import InputError
from .base import PartNeck
from .inputs import read_map
from .parts import pool_parts, validate_num_parts


@MODELS.register_module()
class FactorisedNeck(PartNeck):
    """Factorizes each location's feature into ``num_parts`` non-negative factors, fitted by :meth:`init_from_data`.

    A part's activation a_t is its weight divided by its maximum in the image, and its map is a_t / (Σ a +
    ``threshold``). A location is therefore background where no activation reaches ``threshold``. The neck is not
    trained.
    """

    def __init__(self, in_channels: int, num_parts: int = 4, threshold: float = 0.1) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.threshold = threshold
        self.factors = nn.Parameter(torch.randn(validate_num_parts(num_parts), in_channels).abs())

    @torch.no_grad()
    def init_from_data(self, batches: Iterable[tuple], seed: int = 0) -> None:
        """Fit ``factors`` (T, C) by NMF to the backbone outputs in ``batches``.

        ``seed`` is unused: the initialization samples from torch's global generator, which the run has seeded.
        """
        points = torch.cat([self._read_nonnegative_map(inputs).flatten(2).mT.flatten(0, 1) for inputs in batches])
        scale = (points.mean() / len(self.factors)).sqrt()
        weights, factors = torch.randn(len(points), len(self.factors)), torch.randn(self.factors.shape)
        result = compute_nmf(points, scale * weights.abs().to(points), scale * factors.abs().to(points))
        self.factors.copy_(result.factors)

    @torch.no_grad()
    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        feature_map = self._read_nonnegative_map(inputs)
        with torch.autocast(feature_map.device.type, enabled=False):
            activations = torch.stack([self._compute_weights(image.T).T for image in feature_map.flatten(2)])
            activations = activations / activations.amax(dim=2, keepdim=True).clamp(min=1e-12)
            maps = activations / (activations.sum(dim=1, keepdim=True) + self.threshold).clamp(min=1e-12)
            return pool_parts(maps.unflatten(2, feature_map.shape[2:]), feature_map)._asdict()

    def _compute_weights(self, points: Tensor) -> Tensor:
        """Return the NMF weights (h·w, T) of one image's features ``points`` (h·w, C), with ``factors`` fixed.

        The weights are initialized to a constant, so they depend only on the image.
        """
        initial_weights = (points.mean() / len(self.factors)).sqrt().expand(len(points), len(self.factors))
        return compute_nmf(points, initial_weights, self.factors, fixed_factors=True).weights

    def _read_nonnegative_map(self, inputs: tuple) -> Tensor:
        feature_map = upcast_to_float32(read_map(inputs, self.in_channels))
        if feature_map.min() < 0:
            raise InputError(
                f'NMF requires non-negative features, got a minimum of {float(feature_map.min()):.3g}. '
                'Set model.backbone.layers to ReLU outputs.'
            )
        return feature_map
