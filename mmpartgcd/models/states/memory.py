"""Stored features that a loss compares the batch with."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...registry import MODELS
from ...structures.state import MethodState, TrainingContext
from ...utils.errors import InputError
from ..buffers import ResizableBuffers


@MODELS.register_module()
class MemoryBank(MethodState):
    """CMS's memory bank (Choi et al., CVPR 2024), recomputed before each epoch.

    Provides ``memory`` (2N, D): the L2-normalized ``embeddings`` of two random views of the N training images.
    """

    output_shapes = {'memory': ('M', 'D')}
    dependencies = ('embeddings',)
    is_step_static = True
    memory: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer('memory', torch.zeros(0, 0), persistent=False)

    def before_epoch(self, context: TrainingContext) -> None:
        embeddings, _, _ = context.extract_features('embeddings', augmented=True)
        self.memory = F.normalize(embeddings.flatten(0, 1), dim=1)

    def forward(self) -> dict[str, Tensor]:
        return {'memory': self.memory}


@MODELS.register_module()
class FeatureQueue(MethodState, ResizableBuffers):
    """A first-in, first-out queue of the L2-normalized ``features`` and the ``labels`` of earlier steps.

    Provides ``<name>`` (Q, C) and ``<name>_labels`` (Q,), oldest first. Q grows from 0 to ``size``.

    Args:
        name: The key in ``model.states``.
        in_channels: The feature dimension C.
        size: The maximum number of entries.
    """

    features: Tensor
    labels: Tensor

    def __init__(self, name: str, in_channels: int, size: int = 4096) -> None:
        super().__init__()
        if size < 1:
            raise InputError(f'model.states.{name}.size must be at least 1, got {size}.')
        self.size = size
        self.output_shapes = {name: ('Q', in_channels), f'{name}_labels': ('Q',)}
        self.register_buffer('features', torch.zeros(0, in_channels))
        self.register_buffer('labels', torch.zeros(0, dtype=torch.long))

    def forward(self) -> dict[str, Tensor]:
        return dict(zip(self.output_shapes, (self.features, self.labels), strict=True))

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.features = torch.cat([self.features, F.normalize(features, dim=1)])[-self.size :]
        self.labels = torch.cat([self.labels, labels])[-self.size :]
