"""Discriminative clustering: a search for the clusters that a classifier predicts best for left-out points."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .kernel_ridge import KernelRidge
from .size_prior import compute_excluded_responsibilities, refine_responsibilities

#: The softmax temperature, as a fraction of the mean top score of the initial clusters.
_RELATIVE_TEMPERATURE = 0.1
#: Bounds the temperature and the scales if the classifier predicts nothing.
_MIN_MEAN_SCORE = 0.1
#: Shrinks each cluster's mean score towards the mean top score of all points.
_PSEUDO_COUNT = 2
#: At 1, the scales would equalize the clusters' mean scores completely.
_MAX_SCALE_EXPONENT = 0.7
_INITIAL_ITERATIONS = 10
_ITERATIONS_PER_MOVE = 6
#: A point's target omits the clusters below this fraction of its largest responsibility, whose sum would dilute it.
_MIN_RELATIVE_RESPONSIBILITY = 0.1
#: The fraction of the clusters that one round splits.
_SPLIT_FRACTION = 0.08
#: The standard deviation of the noise on the log sizes, so that successive rounds split different clusters.
_LOG_SIZE_NOISE = 0.15


class SearchResult(NamedTuple):
    """Found clusters. A new point's cluster is the argmax of the classifier's ``scores * scales + offsets``."""

    #: (N,)
    clusters: Tensor
    #: (K,) each.
    scales: Tensor
    offsets: Tensor


class _Solution(NamedTuple):
    #: (U, K), of the unlabelled points.
    responsibilities: Tensor
    #: (U, K), leave-one-out, and without ``log_weights``.
    logits: Tensor
    #: (K,), of the prior on cluster sizes.
    log_weights: Tensor


class DiscriminativeSearch:
    """Refines clusters of the unit ``points`` (N, D), with the ``labels`` (N,) that are not -1 held fixed.

    A point is assigned by a kernel ridge classifier of all other points' clusters. Unlike a cluster mean, it weights
    the directions that separate similar clusters.

    Reassigning single points cannot separate two classes in one cluster, nor join two clusters of one class. So each
    round of :meth:`search_clusters` splits the largest clusters and then removes the most redundant ones.

    Args:
        classifier: Fitted to ``points``, with the unlabelled ones as its queries.
        strength: The weight in [0, 1] of the prior towards equal cluster sizes.
    """

    def __init__(self, points: Tensor, labels: Tensor, classifier: KernelRidge, strength: float, seed: int) -> None:
        self._points = points
        self._labels = labels
        self._is_unlabelled = labels < 0
        self._classifier = classifier
        self._strength = strength
        self._generator = torch.Generator().manual_seed(seed)
        self._temperature = 1.0

    def search_clusters(self, clusters: Tensor, num_rounds: int) -> SearchResult:
        """Return the best refinement of ``clusters`` (N,) in ``num_rounds`` rounds.

        Known class ``c`` is cluster ``c``. The number of clusters K is unchanged, but some may become empty.
        """
        cluster_count = int(clusters.max()) + 1
        if not self._is_unlabelled.any():
            return SearchResult(clusters, self._points.new_ones(cluster_count), self._points.new_zeros(cluster_count))
        responsibilities = F.one_hot(clusters[self._is_unlabelled], cluster_count).to(self._points)
        top_scores = self._compute_scores(responsibilities)[0].amax(dim=1)
        self._temperature = _RELATIVE_TEMPERATURE * max(float(top_scores.mean()), _MIN_MEAN_SCORE)
        best = solution = self._refine_solution(responsibilities, _INITIAL_ITERATIONS)
        for _ in range(num_rounds):
            responsibilities = self._split_largest_clusters(solution, math.ceil(_SPLIT_FRACTION * cluster_count))
            solution = self._refine_solution(responsibilities, _ITERATIONS_PER_MOVE)
            responsibilities = self._remove_redundant_clusters(solution, cluster_count)
            solution = self._refine_solution(responsibilities, _ITERATIONS_PER_MOVE)
            best = min(best, solution, key=self._compute_cost)
        _, scales = self._compute_scores(best.responsibilities)
        return SearchResult(self._assign_points(best), scales, self._temperature * best.log_weights)

    def _count_labels(self, responsibilities: Tensor) -> Tensor:
        """Return the number of labelled points (K,) in each cluster of ``responsibilities`` (U, K)."""
        return self._labels[~self._is_unlabelled].bincount(minlength=responsibilities.shape[1]).to(responsibilities)

    def _compute_scores(self, responsibilities: Tensor) -> tuple[Tensor, Tensor]:
        """Return the leave-one-out scores (U, K) of a fit to ``responsibilities`` (U, K), and their scales (K,).

        Ridge regression shrinks the scores of small clusters, which then become empty without the size prior.
        So the weaker the prior, the more the scales equalize the clusters' mean scores for their own members.
        """
        is_kept = responsibilities >= _MIN_RELATIVE_RESPONSIBILITY * responsibilities.amax(dim=1, keepdim=True)
        targets = F.one_hot(self._labels.clamp(min=0), responsibilities.shape[1]).to(responsibilities)
        targets[self._is_unlabelled] = F.normalize(responsibilities * is_kept, p=1, dim=1)
        excluded = compute_excluded_responsibilities(responsibilities, self._count_labels(responsibilities))
        scores = self._classifier.predict_left_out(targets)
        # The members of a very small cluster keep some of their own target, or it would become empty.
        scores += (responsibilities - excluded) * (1 - scores)
        member_totals = (scores * responsibilities).sum(dim=0) + _PSEUDO_COUNT * scores.amax(dim=1).mean()
        member_means = (member_totals / (responsibilities.sum(dim=0) + _PSEUDO_COUNT)).clamp(min=_MIN_MEAN_SCORE)
        return scores, (member_means.mean() / member_means) ** (_MAX_SCALE_EXPONENT * (1 - self._strength))

    def _compute_logits(self, responsibilities: Tensor) -> Tensor:
        scores, scales = self._compute_scores(responsibilities)
        return scores * (scales / self._temperature)

    def _refine_solution(self, responsibilities: Tensor, iterations: int) -> _Solution:
        responsibilities, log_weights = refine_responsibilities(
            self._compute_logits, responsibilities, self._count_labels(responsibilities), self._strength, iterations
        )
        return _Solution(responsibilities, self._compute_logits(responsibilities), log_weights)

    def _assign_points(self, solution: _Solution) -> Tensor:
        return self._labels.masked_scatter(self._is_unlabelled, solution.responsibilities.argmax(dim=1))

    def _compute_cost(self, solution: _Solution) -> float:
        """Return the leave-one-out cross-entropy of ``solution``, interpolated with the imbalance of its sizes."""
        cross_entropy = F.cross_entropy(solution.logits, solution.responsibilities.argmax(dim=1), reduction='sum')
        sizes = self._assign_points(solution).bincount(minlength=len(solution.log_weights)).to(cross_entropy)
        return float(cross_entropy.lerp(sizes.xlogy(sizes / sizes.mean()).sum(), self._strength))

    def _split_largest_clusters(self, solution: _Solution, split_count: int) -> Tensor:
        """Return the responsibilities (U, K + S) after halving S ≤ ``split_count`` clusters along their main axis."""
        clusters = self._assign_points(solution)
        sizes = clusters.bincount().cpu()
        priorities = sizes.log() + _LOG_SIZE_NOISE * torch.randn(len(sizes), generator=self._generator)
        responsibilities = solution.responsibilities
        for cluster in priorities.topk(min(split_count, int(sizes.count_nonzero()))).indices.tolist():
            is_member = clusters == cluster
            members = self._points[is_member] - self._points[is_member].mean(dim=0)
            coordinates = torch.linalg.svd(members, full_matrices=False).U[:, 0]
            coordinates -= coordinates.median()
            if coordinates[~self._is_unlabelled[is_member]].sum() > 0:  # the labelled points keep their cluster
                coordinates = -coordinates
            is_moved = is_member.masked_scatter(is_member, coordinates > 0)[self._is_unlabelled, None]
            responsibilities = torch.cat([responsibilities * ~is_moved, is_moved], dim=1)
        return responsibilities

    def _remove_redundant_clusters(self, solution: _Solution, cluster_count: int) -> Tensor:
        """Return responsibilities (U, ``cluster_count``), without the novel clusters that add the least likelihood."""
        logits, known_count = solution.logits, int(self._labels.max()) + 1
        while logits.shape[1] > cluster_count:
            top_logits, top_clusters = logits.topk(2, dim=1)
            likelihood_gains = F.softplus(top_logits[:, 0] - top_logits[:, 1])
            totals = top_clusters[:, 0].bincount(likelihood_gains, minlength=logits.shape[1])
            removed = known_count + int(totals[known_count:].argmin())
            logits = torch.cat([logits[:, :removed], logits[:, removed + 1 :]], dim=1)
        return F.one_hot(logits.argmax(dim=1), cluster_count).to(logits)
