"""Pseudo-labels and prototypes computed from the whole training set before each epoch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...registry import MODELS
from ...structures.state import MethodState, TrainingContext
from ...utils.distributed import broadcast_tensors
from ...utils.errors import InputError
from ..builder import build_component, get_parameter_names


def build_id_table(rows: Tensor, ids: Tensor) -> Tensor:
    """Return a table whose row ``ids[i]`` is ``rows[i]``. The rows of other ids are zero."""
    return rows.new_zeros(int(ids.max()) + 1, *rows.shape[1:]).index_put_((ids,), rows)


@MODELS.register_module()
class PseudoLabels(MethodState):
    """Runs a pseudo-labeler on all training images before each epoch, and provides the outputs that it declares.

    A per-sample output is stored in a table indexed by image id, of which a step receives the rows of its batch.

    Args:
        labeler: Config of a module in ``pseudo_labelers``. The first parameter of its ``forward`` names the model
            output that it reads.
        num_classes: Passed to a labeler that takes it.
        augmented: Read one random training view of each image instead of its evaluation view.
    """

    is_step_static = True

    def __init__(self, labeler: dict, num_classes: int, augmented: bool = False) -> None:
        super().__init__()
        self.labeler = build_component(labeler, num_classes=num_classes)
        self.augmented = augmented
        self.dependencies = get_parameter_names(type(self.labeler).forward)[:1]
        self.output_shapes = self.labeler.output_shapes
        self.per_sample_names = [name for name, shape in self.output_shapes.items() if shape[:1] == ('B',)]
        for name in self.output_shapes:
            self.register_buffer(name, torch.zeros(0), persistent=False)

    def before_epoch(self, context: TrainingContext) -> None:
        views, labels, ids = context.extract_features(self.dependencies[0], self.augmented, num_views=1)
        outputs = self.labeler(views[:, 0], labels, context.epoch, context.seed)
        for name, value in broadcast_tensors(outputs).items():
            if name in self.per_sample_names:
                value = build_id_table(value, ids)
            setattr(self, name, value)

    def forward(self, ids: Tensor) -> dict[str, Tensor]:
        outputs = {name: self.get_buffer(name) for name in self.output_shapes}
        return outputs | {name: outputs[name][ids] for name in self.per_sample_names}


@MODELS.register_module()
class MomentumPrototypes(PseudoLabels):
    """:class:`PseudoLabels` with momentum updates of ``prototypes`` at each step (DCCL, Pu et al., CVPR 2023).

    After each step, each row f of ``features`` sequentially updates the prototype p of its pseudo-label:
    p ← normalize(m p + (1 - m) f / ‖f‖).

    Args:
        momentum: The weight m of the previous prototype.
    """

    is_step_static = False
    prototypes: Tensor

    def __init__(self, labeler: dict, num_classes: int, augmented: bool = False, momentum: float = 0.1) -> None:
        super().__init__(labeler, num_classes, augmented)
        if 'prototypes' not in self.output_shapes:
            raise InputError(f"MomentumPrototypes requires a labeler with 'prototypes', got {labeler['type']}.")
        self.momentum = momentum

    def update(self, features: Tensor, pseudo_labels: Tensor) -> None:
        weights = (pseudo_labels >= 0).to(self.prototypes) * (1 - self.momentum)  # 0 for outliers
        clusters = pseudo_labels.clamp(min=0)[:, None]
        for feature, cluster, weight in zip(F.normalize(features, dim=1), clusters, weights, strict=True):
            self.prototypes[cluster] = F.normalize(self.prototypes[cluster].lerp(feature, weight), dim=1)
