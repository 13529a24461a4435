"""Gram matrices."""

from torch import Tensor


def compute_gram_matrix(rows: Tensor) -> Tensor:
    """Return ``rows @ rows.mT`` (..., R, R) for ``rows`` (..., R, C). Its backward pass takes one product, not two.

    Only first derivatives are exact.
    """
    products = rows @ rows.detach().mT
    return products + (products - products.detach()).mT
