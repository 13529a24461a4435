"""Part maps rendered over their image."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib import colormaps
from PIL import Image, ImageOps
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image
from torchvision.utils import make_grid


def get_part_colors(num_parts: int) -> np.ndarray:
    """Return one RGB color per part, (T, 3) in [0, 1]."""
    if num_parts <= 10:
        return colormaps['tab10'](np.arange(num_parts))[:, :3]
    return colormaps['hsv'](np.arange(num_parts) / num_parts)[:, :3]


def overlay_parts(pixels: Tensor, maps: Tensor) -> Image.Image:
    """Return RGB ``pixels`` (3, H, W) beside a grayscale copy colored by the argmax of ``maps`` (T, h, w)."""
    image = pixels.permute(1, 2, 0).float()
    maps = F.interpolate(maps[None].float().cpu(), image.shape[:2], mode='bilinear')[0]
    colors = 255 * torch.from_numpy(get_part_colors(len(maps))).float()[maps.argmax(dim=0)]
    opacity = 0.75 * maps.sum(dim=0).clamp(max=1).square()[:, :, None]
    grayscale = image.mean(dim=2, keepdim=True).expand_as(image)
    overlay = grayscale.lerp(colors, opacity)
    return Image.fromarray(torch.cat([image, overlay], dim=1).round().byte().numpy())


def build_image_grid(images: Sequence[Image.Image], column_count: int = 4) -> Image.Image:
    """Tile RGB ``images`` in row-major order, each resized and padded to the size of the first."""
    tiles = [pil_to_tensor(ImageOps.pad(image, images[0].size, color='white')) for image in images]
    return to_pil_image(make_grid(tiles, nrow=column_count, padding=0, pad_value=255))
