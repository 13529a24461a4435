"""Loading the saliency maps or object masks that some part methods require."""

from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from PIL import Image

from ..registry import TRANSFORMS
from ..utils.errors import InputError
from .loading import LoadImage

_ASPECT_RATIO_TOLERANCE = 0.05


def find_foreground(directory: str | Path, image_path: str | Path) -> str:
    """For the ``image_path`` ``.../a/b.jpg``, return ``directory/a/b.png`` if it exists, else ``directory/b.png``."""
    file_name = f'{Path(image_path).stem}.png'
    candidates = (Path(directory, Path(image_path).absolute().parent.name, file_name), Path(directory, file_name))
    for path in candidates:
        if path.is_file():
            return str(path)
    raise InputError(
        f'{image_path} has no saliency map or mask: neither {candidates[0]} nor {candidates[1]} exists. Set '
        'foreground to a directory with one grayscale PNG per image, which tools/saliency.py can generate.'
    )


@TRANSFORMS.register_module()
class LoadForeground(BaseTransform):
    """Append the map at ``foreground_path``, 255 on the object, to ``img`` (H, W, 3) as a fourth channel.

    Geometric transforms before :class:`SplitForeground` therefore apply to both. The map is resized to the image.
    Its EXIF orientation is applied only if the image's was.
    """

    def transform(self, results: dict) -> dict:
        if 'foreground_path' not in results:
            raise InputError(
                'LoadForeground requires a saliency map or mask for each image file, but the sample with '
                f'img_path={results.get("img_path")!r} has no foreground_path. Pass the mask directory as foreground '
                'to the PartDataset or the PartInferencer.'
            )
        path, (height, width) = results['foreground_path'], results['img'].shape[:2]
        mask = Image.fromarray(LoadImage(results.get('is_upright', True))({'img_path': path})['img']).convert('L')
        if mask.getextrema() == (0, 1):
            raise InputError(f'The foreground mask {path} contains only 0 and 1, expected 255 for foreground pixels.')
        if abs(mask.width * height / (mask.height * width) - 1) > _ASPECT_RATIO_TOLERANCE:
            raise InputError(
                f'The foreground mask {path} is {mask.width} x {mask.height}, but its image is {width} x {height}. '
                f'The aspect ratios must be equal within a relative tolerance of {_ASPECT_RATIO_TOLERANCE}.'
            )
        resized_mask = np.asarray(mask.resize((width, height), Image.Resampling.BILINEAR))
        return results | {'img': np.dstack([results['img'], resized_mask])}


@TRANSFORMS.register_module()
class SplitForeground(BaseTransform):
    """Move the fourth channel of ``img`` (4, h, w) to ``foreground`` (1, h, w), scaled to [0, 1]."""

    def transform(self, results: dict) -> dict:
        if len(results['img']) != 4:
            raise InputError(
                f'SplitForeground requires img of shape (4, h, w), got {tuple(results["img"].shape)}. Add '
                'LoadForeground and a resize transform before SplitForeground in the pipeline.'
            )
        return results | {'img': results['img'][:3], 'foreground': results['img'][3:] / 255}
