"""The feature distillation and contrastive affinity losses of PromptCAL (Zhang et al., CVPR 2023)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...clustering.chunked_distance import find_knn_of_each_point
from ...precision import full_precision
from ...registry import MODELS
from . import pairs
from .base import WeightedLoss, compute_masked_mean
from .contrastive import compute_contrastive_loss, compute_supervised_contrastive_loss, compute_view_contrastive_loss


@MODELS.register_module()
class FeatureDistillationLoss(WeightedLoss):
    """The mean squared error between the L2-normalized ``side_features`` and ``side_targets`` (B, C)."""

    @full_precision
    def forward(self, side_features: Tensor, side_targets: Tensor) -> Tensor:
        return self.loss_weight * F.mse_loss(F.normalize(side_features, dim=1), F.normalize(side_targets, dim=1))


def compute_diffused_affinity(nodes: Tensor, num_neighbors: int) -> Tensor:
    """Return the affinities (N, N) of the L2-normalized ``nodes`` (N, C).

    They result from one diffusion step on the consensus k-NN graph, with k = ``num_neighbors``.
    """
    graph = nodes.new_zeros(len(nodes), len(nodes)).scatter_(1, find_knn_of_each_point(nodes, num_neighbors), 1)
    consensus = (graph.T @ graph).fill_diagonal_(0) + graph + graph.T
    transitions = consensus / (consensus.sum(dim=1, keepdim=True) + 1e-10)
    affinity = transitions @ transitions @ transitions.T
    affinity.diagonal().add_(1)
    return affinity


@MODELS.register_module()
class AffinityLoss(WeightedLoss):
    """One branch of PromptCAL's second stage: 0.35 L_sup + 0.65 ((1 - β) L_views + β L_queue).

    L_sup and L_views are GCD's losses between ``embeddings`` and ``teacher_embeddings`` (R, D). L_queue contrasts
    ``features`` (R, C) with ``teacher_features`` (R, C) and a ``FeatureQueue``'s ``queue`` (Q, C). Its positives are
    the entries of highest affinity, or of the same class where ``labels`` and ``queue_labels`` are both visible.

    Args:
        num_neighbors: The number of nearest neighbors per node in the affinity graph.
        quantile: The quantile of the above-average affinities that a positive must exceed.
        num_compared: The number of positives plus random negatives for each row.
        swap_views: Use the teacher's other view, instead of the same view, as a row's own positive.
        ramp_epochs: β rises linearly from 0 to 0.6 over this many epochs.
    """

    def __init__(
        self,
        num_neighbors: int = 5,
        quantile: float = 0.8,
        num_compared: int = 1024,
        swap_views: bool = False,
        ramp_epochs: float = 2.0,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(loss_weight)
        self.num_neighbors = num_neighbors
        self.quantile = quantile
        self.num_compared = num_compared
        self.swap_views = swap_views
        self.ramp_epochs = ramp_epochs

    def mine_positives(self, keys: Tensor, queue: Tensor) -> Tensor:
        """Return the mask (R, Q) of the ``queue`` entries with high affinity to each row's other view in ``keys``."""
        affinity = compute_diffused_affinity(torch.cat([pairs.swap_views(keys), queue]), self.num_neighbors)
        above_average = affinity[affinity > compute_masked_mean(affinity, affinity > 0)]
        return affinity[: len(keys), len(keys) :] > np.quantile(above_average.cpu().numpy(), self.quantile)

    def sample_negatives(self, positive: Tensor) -> Tensor:
        """Return a random mask (R, Q) of entries outside ``positive`` (R, Q).

        Together with its positives, each row has up to ``num_compared`` entries.
        """
        ranks = torch.rand(positive.shape, device=positive.device).masked_fill(positive, -1).argsort().argsort()
        return (ranks < self.num_compared) & ~positive

    def compute_queue_loss(
        self, queries: Tensor, keys: Tensor, labels: Tensor, queue: Tensor, queue_labels: Tensor
    ) -> Tensor:
        """Return the contrastive loss of the student ``queries`` against the teacher ``keys`` and ``queue`` (Q, C).

        ``queries`` and ``keys`` (R, C) are L2-normalized. Where both ``labels`` (R,) and ``queue_labels`` (Q,) are
        visible, they determine the positives.
        """
        positive = self.mine_positives(keys, queue)
        compared = positive | self.sample_negatives(positive)
        both_labeled = (labels >= 0)[:, None] & (queue_labels >= 0)
        positive = (labels[:, None] == queue_labels).where(both_labeled, positive)
        own_scores = (queries * (pairs.swap_views(keys) if self.swap_views else keys)).sum(dim=1, keepdim=True)
        scores = torch.cat([own_scores, queries @ queue.T], dim=1) / 0.07
        return compute_contrastive_loss(
            scores, F.pad(positive, (1, 0), value=True), F.pad(compared | positive, (1, 0), value=True)
        )

    @full_precision
    def forward(
        self,
        features: Tensor,
        embeddings: Tensor,
        teacher_features: Tensor,
        teacher_embeddings: Tensor,
        labels: Tensor,
        queue: Tensor,
        queue_labels: Tensor,
        elapsed: float,
    ) -> Tensor:
        scores = F.normalize(embeddings, dim=1) @ F.normalize(teacher_embeddings, dim=1).T
        queue_weight = 0.6 * min(elapsed / self.ramp_epochs, 1)
        loss = 0.35 * compute_supervised_contrastive_loss(scores / 0.07, labels)
        loss = loss + 0.65 * (1 - queue_weight) * compute_view_contrastive_loss(scores)
        if len(queue):
            queries, keys = F.normalize(features, dim=1), F.normalize(teacher_features, dim=1)
            loss = loss + 0.65 * queue_weight * self.compute_queue_loss(queries, keys, labels, queue, queue_labels)
        return self.loss_weight * loss
