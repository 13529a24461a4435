"""Rasterization of part polygons."""

import numpy as np
import scipy
import torch
from matplotlib.path import Path
from mmcv.transforms import BaseTransform

from ..registry import TRANSFORMS
from ..utils.errors import InputError

#: The number of part categories in PartImageNet, which is also the background's label.
_NUM_PARTS = 40


@TRANSFORMS.register_module()
class RasterizePartMask(BaseTransform):
    """Rasterize ``polygons``, pairs of a part label and vertices (n, 2), to ``part_mask`` (H, W), before any resize.

    A pixel receives the lowest label whose polygon contains its integer coordinates, or 40 for the background.
    The parts' centroids become ``keypoints`` (40, 3).
    """

    def transform(self, results: dict) -> dict:
        if 'polygons' not in results:
            raise InputError(
                f"RasterizePartMask requires the sample key 'polygons', got the keys {list(results)}. Use "
                'mmpartgcd.PartImageNet.'
            )
        mask = np.full(results['img'].shape[:2], _NUM_PARTS, np.uint8)
        for part, vertices in results['polygons']:
            left, top = vertices.min(axis=0).clip(min=0).astype(int)
            right, bottom = (vertices.max(axis=0) + 1).clip(min=0).astype(int)
            window = mask[top:bottom, left:right]
            coordinates = np.indices(window.shape)[::-1].reshape(2, -1).T + np.array((left, top))
            is_inside = Path(vertices).contains_points(coordinates).reshape(window.shape)
            window[is_inside & (window > part)] = part
        keypoints = np.zeros((_NUM_PARTS, 3), np.float32)
        for part in np.unique(mask[mask < _NUM_PARTS]):
            keypoints[part] = (*scipy.ndimage.center_of_mass(mask == part)[::-1], 1)
        return results | {'part_mask': torch.from_numpy(mask), 'keypoints': keypoints}
