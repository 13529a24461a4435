"""A ViT combined with a second, frozen image encoder."""

import math
from typing import Any

from torch import Tensor

from ...precision import upcast_to_float32
from ...registry import MODELS
from ...structures import CachedTokens, ModelInputs
from ..builder import build_component
from ..normalization import Renormalization
from .last_block import LastBlock, append_rows
from .vit import SplitViT


@MODELS.register_module()
class DualEncoderViT(SplitViT):
    """A :class:`SplitViT` that also provides ``description`` (B, D), the output of a second, frozen image encoder.

    Args:
        describer: Config of that encoder, such as ``SigLIP``. Its output is cached with the trunk's. If it has
            ``input_mean`` and ``input_std``, its input is converted to that normalization.
        merge_blocks: As for :class:`SplitViT`, and also the default of ``describer``.
        kwargs: As for :class:`SplitViT`.
    """

    output_shapes = {'description': ('B', 'D')}

    def __init__(
        self,
        model_name: str,
        describer: dict,
        pretrained: bool | str = True,
        img_size: int = 224,
        precision: str = 'auto',
        merge_blocks: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model_name, pretrained, img_size, precision=precision, merge_blocks=merge_blocks, **kwargs)
        self.describer = build_component(
            describer, pretrained=bool(pretrained), img_size=img_size, merge_blocks=merge_blocks
        )
        self.renormalization = Renormalization(
            getattr(self.describer, 'input_mean', self.input_mean), getattr(self.describer, 'input_std', self.input_std)
        )
        self.renormalization.set_source(self.input_mean, self.input_std)
        self._num_aux_rows = math.ceil(self.describer.out_channels / self.out_channels)

    def get_cache_entry_shape(self, image_size: tuple[int, int]) -> tuple[int, int]:
        return super().get_cache_entry_shape(image_size)[0] + self._num_aux_rows, self.out_channels

    def get_frozen_layers(self) -> tuple:
        return (*super().get_frozen_layers(), self.describer)

    def encode_for_cache(self, images: Tensor) -> Tensor:
        return append_rows(super().encode_for_cache(images), self._compute_aux_features(images))

    def _compute_aux_features(self, images: Tensor) -> Tensor:
        return self.run_frozen_layers(self.describer, self.renormalization(images))

    def forward(self, inputs: ModelInputs) -> tuple[LastBlock]:
        if isinstance(inputs, CachedTokens):
            rows, aux_rows = inputs.rows.tensor_split([-self._num_aux_rows], dim=1)
            (block,) = super().forward(CachedTokens(rows, inputs.image_size))
            aux_features = upcast_to_float32(aux_rows.flatten(1)[:, : self.describer.out_channels])
        else:
            (block,) = super().forward(inputs)
            aux_features = self._compute_aux_features(inputs)
        block.aux_outputs['description'] = aux_features
        return (block,)
