"""The base class of part necks, and access by name to the outputs of any neck."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from ...structures.outputs import Shape
from ...structures.parts import Parts

PART_SHAPES: dict[str, Shape] = {
    'parts': ('B', 'T', 'C'),
    'present': ('B', 'T'),
    'maps': ('B', 'T', 'h', 'w'),
    'features': ('B', 'C'),
}


class PartNeck(nn.Module):
    """A neck that finds T parts. A subclass implements :meth:`compute_outputs` and declares any extra outputs.

    ``forward`` returns the :class:`Parts` tuple that stock mmpretrain models expect.
    """

    output_shapes: Mapping[str, Shape] = PART_SHAPES

    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        """Map the backbone's stage outputs ``inputs`` to the tensors declared in ``output_shapes``."""
        raise NotImplementedError

    def forward(self, inputs: tuple) -> Parts:
        return Parts.from_outputs(self.compute_outputs(inputs))


def get_neck_output_shapes(neck: nn.Module | None) -> Mapping[str, Shape]:
    """Return the ``output_shapes`` of ``neck`` if it is a :class:`PartNeck`, else only the shape of ``features``."""
    return neck.output_shapes if isinstance(neck, PartNeck) else {'features': PART_SHAPES['features']}


def compute_neck_outputs(neck: nn.Module, stages: tuple) -> dict[str, Tensor]:
    """Run ``neck`` on the backbone's ``stages``, and return its outputs keyed by name."""
    return neck.compute_outputs(stages) if isinstance(neck, PartNeck) else get_named_outputs(neck(stages))


def get_named_outputs(neck_output: Any) -> dict[str, Tensor]:
    """Convert ``neck_output``, the return value of a neck's ``forward``, to a dict keyed by output name."""
    if isinstance(neck_output, Parts):
        return neck_output._asdict()
    return {'features': neck_output if isinstance(neck_output, Tensor) else neck_output[-1]}
