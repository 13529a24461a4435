"""Non-negative matrix factorization by multiplicative updates (Lee and Seung, 2001)."""

from typing import NamedTuple

from torch import Tensor


class NMFResult(NamedTuple):
    """The ``weights`` (N, K), the ``factors`` (K, D) and the number of iterations that were run."""

    weights: Tensor
    factors: Tensor
    iterations: int


def compute_nmf(
    points: Tensor,
    weights: Tensor,
    factors: Tensor,
    fixed_factors: bool = False,
    max_iter: int = 200,
    tolerance: float = 1e-4,
) -> NMFResult:
    """Minimize the Frobenius norm of ``points`` (N, D) - ``weights`` (N, K) @ ``factors`` (K, D).

    Iteration stops when ten updates reduce the error by less than ``tolerance`` times the initial error. Unlike
    scikit-learn's NMF, this runs on any device and accepts initial weights with ``fixed_factors``.
    """
    initial_error = previous_error = (points - weights @ factors).norm()
    projections = points @ factors.T
    for iteration in range(1, max_iter + 1):
        weights = weights * _divide_safely(projections, weights @ (factors @ factors.T))
        if not fixed_factors:
            factors = factors * _divide_safely(weights.T @ points, weights.T @ weights @ factors)
            projections = points @ factors.T
        if iteration % 10 == 1:
            error = (points - weights @ factors).norm()
            if previous_error - error < tolerance * initial_error:
                break
            previous_error = error
    return NMFResult(weights, factors, iteration)


def _divide_safely(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / denominator.where(denominator != 0, 1e-7)
