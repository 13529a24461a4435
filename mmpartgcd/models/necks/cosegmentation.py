"""Part co-segmentation by k-means on a ViT's keys (Amir et al., 2021)."""

import math
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...clustering import assign_to_centers, compute_cluster_means, run_kmeans
from ...precision import upcast_to_float32
from ...registry import MODELS
from ...utils.errors import InputError
from .base import PART_SHAPES, PartNeck
from .inputs import read_map
from .parts import compute_hard_part_maps, pool_parts, validate_num_parts

_MAX_CLUSTERS = 14


@MODELS.register_module()
class CosegmentationNeck(PartNeck):
    """Assigns each location to the nearest of the centers that :meth:`init_from_data` fits. It is not trained.

    A coarse k-means clusters all features, and the images vote on which clusters are foreground. A second k-means
    divides those into parts. It also provides ``part_logits`` (B, T + 1, h, w): the negative squared distances, with
    the background last.

    Args:
        sample_stride: k-means uses every ``sample_stride``-th location.
        elbow_ratio: The coarse k-means adds clusters until the ratio of successive errors exceeds this value.
        min_saliency: An image votes for the clusters in which its mean saliency exceeds this.
        min_vote_fraction: The fraction of the images that must vote for a foreground cluster.
    """

    output_shapes = PART_SHAPES | {'part_logits': ('B', 'K', 'h', 'w')}
    coarse_centers: Tensor
    is_background: Tensor

    def __init__(
        self,
        in_channels: int,
        num_parts: int = 4,
        sample_stride: int = 100,
        elbow_ratio: float = 0.975,
        min_saliency: float = 0.065,
        min_vote_fraction: float = 0.75,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.sample_stride = sample_stride
        self.elbow_ratio = elbow_ratio
        self.min_saliency = min_saliency
        self.min_vote_fraction = min_vote_fraction
        self.centers = nn.Parameter(F.normalize(torch.randn(validate_num_parts(num_parts), in_channels), dim=1))
        self.register_buffer('coarse_centers', torch.zeros(_MAX_CLUSTERS, in_channels))
        self.register_buffer('is_background', torch.zeros(_MAX_CLUSTERS, dtype=torch.bool))

    @torch.no_grad()
    def init_from_data(self, batches: Iterable[tuple], seed: int = 0) -> None:
        images: list[Tensor] = []
        saliencies: list[Tensor] = []
        for inputs in batches:
            if len(inputs) != 2 or inputs[0].shape[1] != 1:
                raise InputError(
                    'CosegmentationNeck requires 2 backbone outputs, a saliency map (B, 1, h, w) and a feature map, '
                    f'got {[getattr(stage, "shape", type(stage).__name__) for stage in inputs]}. Set '
                    'model.backbone.type to mmpartgcd.ViTKeys.'
                )
            images += read_map(inputs, self.in_channels).flatten(2).mT.half()  # halves the memory of all images
            saliencies += upcast_to_float32(inputs[0]).flatten(1)
        coarse_centers = self._fit_coarse_centers(images, seed)
        assignments = [assign_to_centers(image.float(), coarse_centers) for image in images]
        votes = torch.zeros_like(coarse_centers[:, 0])
        for clusters, saliency in zip(assignments, saliencies, strict=True):
            mean_saliency = compute_cluster_means(saliency[:, None], clusters, len(coarse_centers))[:, 0]
            votes += mean_saliency > self.min_saliency
        is_object = votes >= math.ceil(self.min_vote_fraction * len(images))
        object_features = self._subsample_features(
            [image[is_object[clusters]] for image, clusters in zip(images, assignments, strict=True)]
        )
        if len(object_features) < len(self.centers):
            raise InputError(
                f'{int(is_object.sum())} of {len(coarse_centers)} clusters are salient, with {len(object_features)} '
                f"sampled features for num_parts={len(self.centers)}. Lower the neck's min_vote_fraction, "
                'min_saliency or sample_stride.'
            )
        self.centers.copy_(run_kmeans(object_features, len(self.centers), seed=seed).centers)
        self.coarse_centers[: len(coarse_centers)] = coarse_centers
        self.is_background.copy_(F.pad(~is_object, (0, _MAX_CLUSTERS - len(coarse_centers))))

    def _subsample_features(self, images: list[Tensor]) -> Tensor:
        return torch.cat([image[:: self.sample_stride] for image in images]).float()

    def _fit_coarse_centers(self, images: list[Tensor], seed: int) -> Tensor:
        sample, previous_error = self._subsample_features(images), math.inf
        for count in range(1, min(_MAX_CLUSTERS, len(sample)) + 1):
            centers = run_kmeans(sample, count, seed=seed).centers
            error = sum(float(torch.cdist(image.float(), centers).amin(dim=1).square().sum()) for image in images)
            if error > self.elbow_ratio * previous_error:
                break
            previous_error = error
        return centers

    @torch.no_grad()
    def compute_outputs(self, inputs: tuple) -> dict[str, Tensor]:
        feature_map = upcast_to_float32(read_map(inputs, self.in_channels))
        with torch.autocast(feature_map.device.type, enabled=False):
            points = feature_map.flatten(2).mT
            part_distances = torch.cdist(self.centers[None], points).square()
            coarse_distances = torch.cdist(self.coarse_centers[None], points).square()
            # Without a background cluster, the background is further away than any part.
            background_distances = coarse_distances.where(self.is_background[:, None], 1e3).amin(dim=1, keepdim=True)
            logits = -torch.cat([part_distances, background_distances], dim=1).unflatten(2, feature_map.shape[2:])
            return pool_parts(compute_hard_part_maps(logits), feature_map)._asdict() | {'part_logits': logits}
