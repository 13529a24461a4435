"""Applying a config's test pipeline to images that no dataset has loaded."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmpretrain.datasets.transforms import EfficientNetCenterCrop
from mmpretrain.structures import DataSample
from PIL import Image
from torchvision.transforms import Resize

from ..datasets import LoadImage
from ..datasets.foreground import find_foreground
from ..utils.errors import InputError
from ..utils.image_decoding import convert_pil_image

ImageSource = str | Path | np.ndarray | Image.Image
_BGR_LOADER = 'LoadImageFromFile'
_LOADING_TRANSFORMS = (_BGR_LOADER, 'mmpartgcd.LoadImage', 'mmpartgcd.RasterizePartMask')


def is_rgb_pipeline(pipeline: Sequence[dict]) -> bool:
    """Return whether ``pipeline`` works on RGB. mmpretrain's loader decodes to BGR, and its CIFAR datasets hold RGB."""
    return all(config['type'] != _BGR_LOADER for config in pipeline)


def build_transforms(pipeline: Sequence[dict]) -> Compose:
    """Build ``pipeline`` without the transforms that read an image or its annotations from disk."""
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        return Compose([config for config in pipeline if config['type'] not in _LOADING_TRANSFORMS])


class ImagePipeline:
    """Converts an image to a packed sample, with the transforms of ``pipeline``.

    Args:
        foreground: The directory of the image files' foreground masks.
    """

    def __init__(self, pipeline: Sequence[dict], foreground: Path | None = None) -> None:
        self.transforms = build_transforms(pipeline)
        self.foreground = foreground
        self.is_rgb = is_rgb_pipeline(pipeline)
        self.is_grayscale = any(config.get('color_type') == 'grayscale' for config in pipeline)

    def __call__(self, source: ImageSource) -> dict:
        pixels = load_rgb(source)
        if self.is_grayscale:
            pixels = np.array(Image.fromarray(pixels).convert('L'))
        elif not self.is_rgb:
            pixels = np.ascontiguousarray(pixels[:, :, ::-1])
        path = str(source) if isinstance(source, str | Path) else None
        results = dict(img=pixels, img_path=path, ori_shape=pixels.shape[:2], img_shape=pixels.shape[:2])
        if self.foreground and path:
            results['foreground_path'] = find_foreground(self.foreground, path)
        for transform in self.transforms.transforms:
            if scale := _compute_unrecorded_scale(transform, *pixels.shape[:2]):
                results['scale_factor'] = scale
        return self.transforms(results)  # type: ignore[return-value]


def _compute_unrecorded_scale(transform: object, height: int, width: int) -> tuple[float, float] | None:
    """Return the x and y scale of a ``transform`` that resizes the image without recording ``scale_factor``."""
    if isinstance(transform, EfficientNetCenterCrop):
        size = transform.crop_size + transform.crop_padding
    elif isinstance(resize := getattr(transform, 't', None), Resize):  # mmpretrain's wrapper of torchvision
        size = resize.size
    else:
        return None
    if np.size(size) == 2:
        return size[1] / width, size[0] / height
    scale = np.asarray(size).item() / min(height, width)
    return scale, scale


def load_rgb(source: ImageSource) -> np.ndarray:
    """Return the RGB pixels (H, W, 3) of a path, a PIL image or a BGR array."""
    if isinstance(source, Image.Image):
        return np.array(convert_pil_image(source))
    if not isinstance(source, np.ndarray):
        return LoadImage()({'img_path': source})['img']
    if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] != 3 or source.size == 0:
        raise InputError(f'An array must be uint8 BGR of shape (H, W, 3), not {source.dtype} of shape {source.shape}.')
    return np.ascontiguousarray(source[:, :, ::-1])


def compute_visible_region(sample: DataSample, input_shape: tuple[int, int]) -> np.ndarray:
    """Return the box (x, y, width, height) of the original image of ``sample`` that the model receives.

    The pipeline is assumed to resize the image and center-crop it to ``input_shape`` (H, W).
    """
    size = np.divide(input_shape[::-1], sample.get('scale_factor', (1, 1)))
    return np.r_[(np.array(sample.ori_shape[::-1]) - size) / 2, size]
