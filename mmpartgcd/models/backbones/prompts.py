"""SPTNet's pixel prompts (Wang et al., ICLR 2024)."""

import torch
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.errors import InputError


@MODELS.register_module()
class SpatialPrompt(nn.Module):
    """Add learned pixel offsets, shared by all images, to the border of each patch (ring) and of the image (frame).

    Both are initialized from N(0, 1) and added to the normalized images (B, 3, H, W), as in the authors' code.

    With ``is_frozen``, a training batch of two views is replaced by view 0 without and with the prompts.
    The network trains on these pairs in the phases in which the prompts are frozen.

    Args:
        img_size, patch_size: The backbone's input size and patch size, in pixels.
        ring_width: The width of the ring, in pixels.
        frame_width: The width of the frame, in pixels. 0 omits it, as SPTNet does on CIFAR.
    """

    ring_mask: Tensor
    frame_mask: Tensor

    def __init__(self, img_size: int, patch_size: int, ring_width: int = 1, frame_width: int = 30) -> None:
        super().__init__()
        if 2 * frame_width >= img_size:
            raise InputError(f'frame_width={frame_width} must be less than half of img_size={img_size}.')
        self.ring = nn.Parameter(torch.randn(3, img_size, img_size))
        self.frame = nn.Parameter(torch.randn(3, img_size, img_size))
        self.register_buffer('ring_mask', _create_border_mask(img_size, patch_size, ring_width), persistent=False)
        self.register_buffer('frame_mask', _create_border_mask(img_size, img_size, frame_width), persistent=False)

    def forward(self, images: Tensor, is_frozen: bool = False) -> Tensor:
        prompt = self.ring * self.ring_mask + self.frame * self.frame_mask
        if self.training and is_frozen:
            first_view = images[: len(images) // 2]
            return torch.cat([first_view, first_view + prompt.detach()])
        return images + prompt


def _create_border_mask(size: int, tile_size: int, width: int) -> Tensor:
    """Return a mask (``size``, ``size``) of the outer ``width`` pixels of each square tile of side ``tile_size``."""
    offset = torch.arange(size) % tile_size
    is_border = (offset < width) | (offset >= tile_size - width)
    return is_border[:, None] | is_border
