"""The output of a part neck."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from torch import Tensor


class Parts(NamedTuple):
    """The output of a part neck for B images, with T parts of C channels each.

    ``features`` is the last field, so that a standard mmpretrain head can follow any part neck.
    """

    #: (B, T, C), one vector for each part.
    parts: Tensor
    #: (B, T), boolean.
    present: Tensor
    #: (B, T, h, w), the weight of each part at each spatial location. 1 minus their sum is the background's.
    maps: Tensor
    #: (B, C), the image feature: a weighted mean of the parts.
    features: Tensor

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, Tensor]) -> Self:
        """Select the four fields from a neck's named ``outputs``."""
        return cls(*(outputs[name] for name in cls._fields))
