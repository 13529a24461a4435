"""Category assignment by information maximization, as in PIM."""

from typing import Any

import torch
from torch import Tensor

from ...clustering import maximize_information, search_entropy_weight
from ...registry import MODELS
from .kmeans import KMeansAssigner, fit_unsupervised_centers


@MODELS.register_module()
class InfoMaxAssigner(KMeansAssigner):
    """A linear classifier fitted by information maximization (Chiaroni et al., ICCV 2023).

    The anchors are its weights (K, D), initialized with the centers of semi-supervised k-means.

    Args:
        certainty: The weight of the conditional entropy term. By default it is selected on the labelled images,
            which takes 20 additional fits.
        steps: The number of full-batch Adam steps per fit.
    """

    def __init__(self, num_classes: int, certainty: float | None = None, steps: int = 1000, **kwargs: Any) -> None:
        super().__init__(num_classes, **kwargs)
        self.entropy_weight = certainty
        self.steps = steps
        self.register_buffer('fitted_entropy_weight', torch.zeros(0))

    @property
    def is_fitted(self) -> bool:
        """Whether :meth:`fit` has run. ``anchors`` is insufficient: a GCD checkpoint stores k-means centers there."""
        return super().is_fitted and len(self.fitted_entropy_weight) > 0

    def compute_similarity(self, points: Tensor, anchors: Tensor) -> Tensor:
        return points @ anchors.T

    def compute_anchors(self, points: Tensor, labels: Tensor, num_clusters: int, seed: int) -> tuple[Tensor, Tensor]:
        centers, categories = super().compute_anchors(points, labels, num_clusters, seed)
        entropy_weight = self.entropy_weight
        if entropy_weight is None:
            unsupervised_centers = fit_unsupervised_centers(points, num_clusters, 10, seed)
            entropy_weight = search_entropy_weight(unsupervised_centers, points, labels, self.steps)
        self.fitted_entropy_weight = points.new_tensor([entropy_weight])
        return maximize_information(centers, points, labels, entropy_weight, self.steps), categories
