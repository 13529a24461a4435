"""Kernel ridge regression on unit vectors, with its leave-one-out predictions in closed form."""

import torch
from torch import Tensor

from ..utils.errors import InputError


def compute_gaussian_kernel(points: Tensor, references: Tensor, gamma: float) -> Tensor:
    """Return exp(``gamma`` · (cosine - 1)) (N, M) between the unit ``points`` (N, D) and ``references`` (M, D)."""
    return (points @ references.T).sub_(1).mul_(gamma).exp_()


class KernelRidge:
    """Regression of any targets on the unit ``points`` (N, D), with one matrix inversion.

    Args:
        is_query: (N,) The points for which :meth:`predict_left_out` predicts.
        gamma: As for :func:`compute_gaussian_kernel`.
        ridge: The weight of the regularizer.
    """

    def __init__(self, points: Tensor, is_query: Tensor, gamma: float, ridge: float) -> None:
        kernel = compute_gaussian_kernel(points, points, gamma)
        kernel.diagonal().add_(ridge)
        factor, error_code = torch.linalg.cholesky_ex(kernel)
        if error_code:
            raise InputError(f'The kernel matrix is singular at ridge={ridge}. Increase ridge.')
        self._inverse = torch.cholesky_inverse(factor)
        del kernel, factor
        queries = is_query.nonzero()[:, 0]
        #: (N, Q): the weight of each point's target in the prediction for a query, from a fit without that query.
        self._weights = self._inverse.index_select(1, queries).div_(-self._inverse.diagonal()[queries])
        self._weights.scatter_(0, queries[None], 0)

    def predict_left_out(self, targets: Tensor) -> Tensor:
        """Return each query's prediction (Q, K) from the ``targets`` (N, K), mostly zeros, of all other points."""
        return (targets.T.to_sparse() @ self._weights).T.contiguous()

    def compute_coefficients(self, targets: Tensor) -> Tensor:
        """Return the matrix (N, K) that maps a new point's kernel with ``points`` to its prediction of ``targets``."""
        return self._inverse @ targets
