"""Views made by any of torchvision's transforms."""

from collections.abc import Sequence

from mmcv.transforms import BaseTransform
from torchvision.transforms import v2

from ..registry import TRANSFORMS
from ..utils.torchvision_transforms import build_torchvision_transforms
from .transforms import to_image_tensor


@TRANSFORMS.register_module()
class TransformedViews(BaseTransform):
    """Make ``img`` a list of squares, one by each list of ``views`` and a resize."""

    def __init__(self, views: Sequence[Sequence[dict]], crop_size: int = 224) -> None:
        resize = v2.Resize((crop_size, crop_size), v2.InterpolationMode.BICUBIC)
        self.views = [v2.Compose([*build_torchvision_transforms(steps), resize]) for steps in views]

    def transform(self, results: dict) -> dict:
        image = to_image_tensor(results['img'])
        views = [view(image) for view in self.views]
        return results | {'img': views, 'img_shape': views[0].shape[1:]}
