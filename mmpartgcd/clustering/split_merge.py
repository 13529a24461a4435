"""GPC's splitting and merging of novel clusters (Zhao et al., ICCV 2023)."""

import math

import numpy as np
import scipy
import torch
from torch import Tensor

from .kmeans import Clustering, assign_to_centers, run_kmeans, sum_by_cluster

#: The pseudo-count and the scale of the normal-inverse-Wishart prior.
_KAPPA, _PSI = 1e-4, 0.005
_MIN_SUBCLUSTER_SIZE = 6
#: The probability of accepting a split or a merge that lowers the marginal likelihood.
_ACCEPTANCE_PROBABILITY = 0.1


def compute_log_evidence(points: Tensor, prior_mean: Tensor) -> float:
    """Return the log marginal likelihood of ``points`` (N, D) as one Gaussian with a normal-inverse-Wishart prior."""
    count, dimension = points.shape
    mean = points.double().mean(dim=0)
    degrees_of_freedom = dimension + 1
    scaled_offset = (mean - prior_mean) * math.sqrt(_KAPPA * count / (_KAPPA + count))
    rows = torch.cat([points - mean, scaled_offset[None]])
    gram = rows @ rows.T if len(rows) < dimension else rows.T @ rows  # both have the same non-zero eigenvalues
    log_determinant_ratio = float((gram / _PSI + torch.eye(len(gram)).to(gram)).logdet())
    return (
        scipy.special.multigammaln((degrees_of_freedom + count) / 2, dimension)
        - scipy.special.multigammaln(degrees_of_freedom / 2, dimension)
        - count * dimension / 2 * math.log(math.pi * _PSI)
        - (degrees_of_freedom + count) / 2 * log_determinant_ratio
        + dimension / 2 * math.log(_KAPPA / (_KAPPA + count))
    )


def split_and_merge_clusters(points: Tensor, labels: Tensor, clustering: Clustering, seed: int) -> Tensor:
    """Return the centers after one split and merge round on ``clustering``. Known centers come first, unchanged.

    As in the authors' code, a merge adds the midpoint and keeps both parents. With far fewer points than
    dimensions the evidence favors most merges, so removing the parents would join different classes.
    """
    rng, prior_mean, num_known = np.random.default_rng(seed), points.mean(dim=0), int(labels.max()) + 1

    def is_split_more_likely(first: Tensor, second: Tensor) -> bool:
        first_score, second_score, merged_score = (
            math.lgamma(len(group)) + compute_log_evidence(group, prior_mean)
            for group in (first, second, torch.cat([first, second]))
        )
        return first_score + second_score > merged_score

    centers, unsplit_members = list(clustering.centers[:num_known]), {}
    for cluster in clustering.clusters[clustering.clusters >= num_known].unique().tolist():
        members = points[clustering.clusters == cluster]
        if len(members) >= 2 * _MIN_SUBCLUSTER_SIZE:
            subclusters, subcenters, _ = run_kmeans(members, 2, restarts=3, seed=seed)
            if subclusters.bincount(minlength=2).min() >= _MIN_SUBCLUSTER_SIZE and (
                is_split_more_likely(members[subclusters == 0], members[subclusters == 1])
                or rng.random() < _ACCEPTANCE_PROBABILITY
            ):
                centers += subcenters
                continue
        unsplit_members[cluster] = members

    while unsplit_members:
        cluster, members = unsplit_members.popitem()
        center = clustering.centers[cluster]
        centers.append(center)
        if candidates := list(unsplit_members):
            nearest = candidates[int(assign_to_centers(center[None], clustering.centers[candidates]))]
            if not is_split_more_likely(members, unsplit_members[nearest]) or rng.random() < _ACCEPTANCE_PROBABILITY:
                centers += [clustering.centers[nearest], (center + clustering.centers[nearest]) / 2]
                del unsplit_members[nearest]
    return torch.stack(centers)


def compute_cluster_concentrations(points: Tensor, clusters: Tensor, centers: Tensor) -> Tensor:
    """Return per-cluster temperatures (K,), scaled to mean 1.

    A temperature is the mean distance of the cluster's ``points`` to its row of ``centers``, divided by log(size + 10).
    """
    distances = (points - centers[clusters]).norm(dim=1, keepdim=True)
    sums, counts = (column[:, 0] for column in sum_by_cluster(distances, clusters, len(centers)))
    temperatures = sums / counts.clamp(min=1) / (counts + 10).log()
    singleton_temperature = temperatures.where(counts > 1, 0).max()
    temperatures = temperatures.where(counts != 1, singleton_temperature)
    temperatures = temperatures.clamp(*temperatures.quantile(temperatures.new_tensor([0.1, 0.9])))
    return (temperatures / temperatures.mean().clamp(min=1e-12)).clamp(min=0.01)
