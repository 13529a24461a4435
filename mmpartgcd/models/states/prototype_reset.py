"""Periodic reinitialization of a classifier from Ward's clusters, as in CURE."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...clustering import build_ward_tree, remap_clusters_to_known_classes
from ...registry import MODELS
from ...structures.state import MethodState, TrainingContext
from ...utils.distributed import broadcast_module_state
from ...utils.errors import InputError


@MODELS.register_module()
class WardPrototypeReset(MethodState):
    """Every ``period`` epochs, set the head's prototypes to the Ward clusters of one augmented view of each image.

    Provides ``log_prior`` (``num_classes``,): the log of each known class's label count, relative to the mean count,
    and 0 for the novel classes.
    """

    dependencies = ('features',)
    is_step_static = True
    log_prior: Tensor

    def __init__(self, num_classes: int, period: int = 2) -> None:
        super().__init__()
        if period < 1:
            raise InputError(f'period must be at least 1, got {period}.')
        self.period = period
        self.output_shapes = {'log_prior': (num_classes,)}
        self.register_buffer('log_prior', torch.zeros(num_classes))

    @torch.no_grad()
    def before_epoch(self, context: TrainingContext) -> None:
        if context.epoch % self.period:
            return
        views, labels, _ = context.extract_features('features', augmented=True, num_views=1)
        points, class_count = F.normalize(views[:, 0], dim=1), len(self.log_prior)
        clusters = build_ward_tree(points).cut_tree(class_count).to(labels.device)
        categories = remap_clusters_to_known_classes(clusters, labels, class_count)[clusters]
        context.model.head.init_from_data(points, categories)
        broadcast_module_state(context.model.head)
        label_counts = labels[labels >= 0].bincount().clamp(min=1).float()
        self.log_prior[: len(label_counts)] = (label_counts / label_counts.mean()).log()

    def forward(self) -> dict[str, Tensor]:
        return {'log_prior': self.log_prior}
