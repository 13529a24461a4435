"""Self-training on the confident members of an assigner's clusters."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...clustering.kmeans import rank_within_clusters
from ...registry import MODELS
from ...structures.state import MethodState, TrainingContext
from ...utils.distributed import broadcast_module_state, broadcast_tensors
from ...utils.errors import InputError
from ...utils.seeding import derive_seed
from ..builder import build_component
from .pseudo_labels import build_id_table


@MODELS.register_module()
class ClusterPseudoLabels(MethodState):
    """Before each epoch, cluster the training images' ``features`` and reset the head's prototypes to the clusters.

    Provides ``pseudo_labels`` (B,): a labelled image's label, the cluster of a confident unlabelled image, or -1.
    Confidence is the margin between the two highest cluster scores. It is ranked within each cluster, so that every
    cluster contributes the same fraction of its members.

    Args:
        assigner: Config of the assigner that finds the clusters.
        num_classes: The number of clusters.
        keep_schedule: (progress, fraction) points of the piecewise linear fraction of unlabelled images that keep
            their cluster, where progress runs from 0 at the first epoch to 1 at the last.
    """

    output_shapes = {'pseudo_labels': ('B',)}
    dependencies = ('features',)
    is_step_static = True
    pseudo_labels: Tensor

    def __init__(
        self, assigner: dict, num_classes: int, keep_schedule: Sequence[tuple[float, float]] = ((0, 0.3), (1, 0.9))
    ) -> None:
        super().__init__()
        if not keep_schedule or not all(0 <= value <= 1 for point in keep_schedule for value in point):
            raise InputError(f'keep_schedule must list (progress, fraction) points in [0, 1], got {keep_schedule}.')
        self.assigner_cfg = dict(assigner, num_classes=num_classes)
        self.keep_schedule = np.array(keep_schedule).T
        self.register_buffer('pseudo_labels', torch.zeros(0, dtype=torch.long), persistent=False)

    def before_train(self, context: TrainingContext) -> None:
        if self.assigner_cfg.get('estimate_up_to') or getattr(context.model.assigner, 'estimate_up_to', None):
            raise InputError(
                f'Self-training uses model.num_classes={self.assigner_cfg["num_classes"]} clusters, so estimate_up_to '
                'must be None. Estimate the count with a frozen config, and set model.num_classes to it.'
            )

    @torch.no_grad()
    def before_epoch(self, context: TrainingContext) -> None:
        views, labels, ids = context.extract_features('features', augmented=False, num_views=1)
        features, assigner = views[:, 0], build_component(self.assigner_cfg).to(views.device)
        assigner.fit(features, labels, derive_seed(context.seed, context.epoch))
        scores = assigner(features)
        context.model.head.init_from_data(features, labels.where(labels >= 0, scores.argmax(dim=1)))
        broadcast_module_state(context.model.head)

        keep_fraction = float(np.interp(context.epoch / max(context.num_epochs - 1, 1), *self.keep_schedule))
        table = build_id_table(select_confident_labels(scores, labels, keep_fraction), ids)
        self.pseudo_labels = broadcast_tensors({'table': table})['table']

    def forward(self, ids: Tensor) -> dict[str, Tensor]:
        return {'pseudo_labels': self.pseudo_labels[ids]}


def select_confident_labels(scores: Tensor, labels: Tensor, keep_fraction: float) -> Tensor:
    """Replace -1 in ``labels`` (N,) with the argmax of ``scores`` (N, K) for the most confident rows.

    These are the ``keep_fraction`` of each cluster's unlabelled rows with the largest score margin.
    """
    top_scores, top_clusters = scores[labels < 0].topk(min(2, scores.shape[1]), dim=1)
    clusters, margins = top_clusters[:, 0], top_scores[:, 0] - top_scores[:, -1]
    is_kept = rank_within_clusters(-margins, clusters) < keep_fraction * clusters.bincount()[clusters]
    return labels.masked_scatter(labels < 0, clusters.where(is_kept, -1))
