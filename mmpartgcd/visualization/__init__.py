"""Part overlays and feature plots."""

from .overlays import build_image_grid, get_part_colors, overlay_parts

__all__ = ['build_image_grid', 'get_part_colors', 'overlay_parts']
