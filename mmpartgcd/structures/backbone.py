"""The interface between a discovery model and its backbone."""

from typing import Protocol, runtime_checkable

from torch import Tensor

from .batch import ModelInputs


@runtime_checkable
class Backbone(Protocol):
    """A frozen trunk, whose output can be cached, followed by a trainable tail."""

    #: The side of the square input images and of one patch, in pixels.
    img_size: int
    patch_size: int
    #: The width C of the output tokens.
    out_channels: int
    #: The number of frozen blocks. At 0, nothing is cached.
    trunk_depth: int
    #: The per-channel normalization of pixels in [0, 1] that the pretrained weights expect.
    input_mean: tuple[float, ...]
    input_std: tuple[float, ...]

    def get_cache_entry_shape(self, image_size: tuple[int, int]) -> tuple[int, int]:
        """Return the (rows, channels) that :meth:`encode_for_cache` outputs for one view of ``image_size`` (H, W)."""

    def encode_for_cache(self, images: Tensor) -> Tensor:
        """Return the frozen trunk's output (batch, rows, channels) for normalized ``images`` (batch, 3, H, W)."""

    def compute_trunk_digest(self) -> str:
        """Hash the weights and settings that determine the result of :meth:`encode_for_cache`."""

    def __call__(self, inputs: ModelInputs) -> tuple:
        """Return the stage outputs for ``inputs``, which are equal for pixels and for their cached tokens."""
