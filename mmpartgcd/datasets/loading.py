"""The pipeline transform that loads an image file."""

from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from PIL import Image

from ..registry import TRANSFORMS
from ..utils.image_decoding import ImageDecodeError, decode_image, scale_to_uint8


@TRANSFORMS.register_module()
class LoadImage(BaseTransform):
    """Decode ``img_path`` into ``img`` (H, W, 3), as uint8 RGB. An ``img`` set by the dataset is kept.

    Args:
        upright: Whether to apply the EXIF orientation and the ICC profile. ``False`` is the
            benchmarks' protocol: Pillow's pixels, with all metadata ignored.
    """

    def __init__(self, upright: bool = True) -> None:
        self.upright = upright

    def transform(self, results: dict) -> dict:
        if 'img' not in results:
            decode = decode_image if self.upright else _decode_without_metadata
            results.update(img=np.array(decode(results['img_path'])), is_upright=self.upright)
        elif 'ori_shape' in results:  # only mmpretrain's inferencers set it this early, and they decode to BGR
            results['img'] = np.ascontiguousarray(results['img'][:, :, ::-1])
        return results


def _decode_without_metadata(path: str | Path) -> Image.Image:
    """Decode as ``Image.open(path).convert('RGB')``, but scale high bit depths and composite alpha over white."""
    try:
        with Image.open(path) as image:
            image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ImageDecodeError(f'Cannot decode the image {path}: {error}') from error
    if image.mode.startswith(('I', 'F')):
        return Image.fromarray(scale_to_uint8(np.asarray(image))).convert('RGB')
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new('RGBA', image.size, 'white'), image.convert('RGBA')).convert('RGB')
    return image if image.mode == 'RGB' else image.convert('RGB')
