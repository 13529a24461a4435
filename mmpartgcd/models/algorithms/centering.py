"""Subtraction of the training-set mean from image and part features."""

import torch
from torch import Tensor

from ..buffers import ResizableBuffers


class Centering(ResizableBuffers):
    """Subtracts ``mean`` (C,) from a neck's ``features`` and ``parts``. The identity until :meth:`init_from_data`."""

    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer('mean', torch.empty(0))

    def init_from_data(self, features: Tensor) -> None:
        """Set ``mean`` from ``features`` (N, C)."""
        self.mean = features.mean(dim=0)

    def forward(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        if not len(self.mean):
            return outputs
        centered = {'features': outputs['features'] - self.mean}
        if (parts := outputs.get('parts')) is not None:
            centered['parts'] = parts - self.mean * parts.any(dim=2, keepdim=True)  # an absent part stays zero
        return outputs | centered
