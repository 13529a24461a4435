"""JPEG previews and part overlays for the review page and the report. This module does not import torch."""

import io

import numpy as np
from PIL import Image, ImageColor

_PART_COLORS = ('#1f77b4', '#ff7f0e', '#2ca02c', '#d62728', '#9467bd', '#8c564b', '#e377c2', '#bcbd22', '#17becf')


def get_part_color(part_index: int) -> str:
    """Return the CSS color of the part ``part_index``."""
    return _PART_COLORS[part_index % len(_PART_COLORS)]


def tint_parts(image: Image.Image, part_maps: np.ndarray) -> Image.Image:
    """Return ``image`` in grayscale, with each pixel tinted by the argmax of ``part_maps`` (T, h, w)."""
    maps = _resize_maps(part_maps, image.size)
    palette = np.array([ImageColor.getrgb(get_part_color(index)) for index in range(len(maps))], np.uint8)
    colors = Image.fromarray(palette[maps.argmax(axis=0)])
    opacity = 0.6 * maps.sum(axis=0).clip(0, 1) ** 2
    return Image.composite(colors, image.convert('L').convert('RGB'), _convert_to_mask(opacity))


def highlight_part(image: Image.Image, part_maps: np.ndarray, part_index: int) -> Image.Image:
    """Return ``image`` darkened outside the part ``part_maps[part_index]``."""
    (part_map,) = _resize_maps(part_maps[part_index, None], image.size)
    # Weak maps are amplified at most fourfold, so that an absent part stays dark.
    opacity = (2 * part_map / max(part_map.max(), 0.5)).clip(0, 1)
    background = image.convert('L').point(lambda value: 20 + value // 3).convert('RGB')
    return Image.composite(image, background, _convert_to_mask(opacity))


def encode_jpeg(image: Image.Image, quality: int = 88) -> bytes:
    """Return ``image`` as a JPEG file without EXIF metadata."""
    buffer = io.BytesIO()
    image.save(buffer, 'JPEG', quality=quality)
    return buffer.getvalue()


def _resize_maps(part_maps: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    planes = map(Image.fromarray, part_maps.astype(np.float32))
    return np.stack([np.asarray(plane.resize(size, Image.Resampling.BICUBIC)) for plane in planes])


def _convert_to_mask(opacity: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * opacity).astype(np.uint8))
