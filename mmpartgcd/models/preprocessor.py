"""Conversion of a data loader's batch to the model's input."""

from collections.abc import Callable, Sequence

import torch
from mmengine.model import BaseDataPreprocessor
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from ..registry import MODELS
from ..structures import CachedTokens, ModelInputs
from .normalization import FROM_BACKBONE


@MODELS.register_module()
class ViewPreprocessor(BaseDataPreprocessor):
    """Concatenate a batch's views on the device, as ``[view 0 of all images; view 1 of all images]``.

    A batch holds either ``inputs``, RGB pixels (B, 3, H, W) in 0..255 for each view, or ``cache_index`` (B,) and
    ``cache_entries`` (B, views). The returned ``inputs`` are normalized pixels or :class:`CachedTokens`.

    Args:
        mean, std: Per-channel statistics for pixels in [0, 1]. ``CategoryDiscoverer`` defaults to the backbone's.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, mean: Sequence[float] = IMAGENET_DEFAULT_MEAN, std: Sequence[float] = IMAGENET_DEFAULT_STD
    ) -> None:
        super().__init__(non_blocking=True)
        self._caches: list[tuple[Callable[[Tensor], Tensor], tuple[int, int] | None]] = []
        self.register_buffer('mean', 255.0 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer('std', 255.0 * torch.tensor(std).view(3, 1, 1), persistent=False)

    def register_cache(
        self, read_entries: Callable[[Tensor], Tensor], image_size: tuple[int, int] | None = None
    ) -> int:
        """Add a feature cache of views of ``image_size`` (H, W), and return its ``cache_index``.

        ``read_entries`` maps entries (B,) to their rows (B, R, C) or, without ``image_size``, to RGB pixels.
        """
        self._caches.append((read_entries, image_size))
        return len(self._caches) - 1

    def read_cached_inputs(self, cache_index: int, entries: Tensor) -> ModelInputs:
        read_entries, image_size = self._caches[cache_index]
        values = self.cast_data(read_entries(entries))
        return self._normalize_pixels(values) if image_size is None else CachedTokens(values, image_size)

    def _normalize_pixels(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean).div_(self.std)

    def forward(self, data: dict, training: bool = False) -> dict:
        if 'cache_entries' in data:
            cache_index, entries = int(data['cache_index'][0]), data['cache_entries'].T.flatten()
            return {'inputs': self.read_cached_inputs(cache_index, entries), 'data_samples': data['data_samples']}
        views = self.cast_data(data['inputs'])
        pixels = views if isinstance(views, Tensor) else torch.cat(views)
        return {'inputs': self._normalize_pixels(pixels), 'data_samples': data.get('data_samples')}


def complete_preprocessor_config(cfg: dict | None, backbone: nn.Module) -> dict:
    """Return ``cfg`` with a discovery model's defaults: a ``ViewPreprocessor`` with the statistics of ``backbone``."""
    cfg = {'type': 'mmpartgcd.ViewPreprocessor'} | dict(cfg or {})
    preprocessor_type = MODELS.get(cfg['type']) if isinstance(cfg['type'], str) else cfg['type']
    if preprocessor_type is ViewPreprocessor and hasattr(backbone, 'input_mean'):
        return {'mean': FROM_BACKBONE, 'std': FROM_BACKBONE} | cfg
    return cfg
