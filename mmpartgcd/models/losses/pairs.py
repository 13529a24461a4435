"""Row selections and pair masks for a batch of R = 2B rows: view 0 of all B images, then view 1."""

import torch
from torch import Tensor


def swap_views(rows: Tensor) -> Tensor:
    """Return ``rows`` (R, ...) with each row replaced by the other view of its image."""
    return rows.roll(len(rows) // 2, dims=0)


def select_first_view(rows: Tensor) -> Tensor:
    """Return the first half (B, ...) of ``rows`` (R, ...), which is view 0 of each image."""
    return rows[: len(rows) // 2]


def build_off_diagonal_mask(rows: Tensor) -> Tensor:
    """Return the boolean mask (R, R) that is false only on the diagonal, where R is ``len(rows)``."""
    return ~torch.eye(len(rows), dtype=torch.bool, device=rows.device)


def build_other_view_mask(rows: Tensor) -> Tensor:
    """Return the mask (R, R) of the pairs of ``rows`` (R, ...) that are the two views of one image."""
    return swap_views(~build_off_diagonal_mask(rows))


def build_labeled_pair_mask(labels: Tensor) -> Tensor:
    """Return the mask (R, R) of the pairs of different rows whose ``labels`` are both visible."""
    return (labels >= 0)[:, None] & (labels >= 0) & build_off_diagonal_mask(labels)


def build_same_class_mask(labels: Tensor) -> Tensor:
    """Return the mask (R, R) of the pairs of different rows whose ``labels`` (R,) are visible and equal."""
    return build_labeled_pair_mask(labels) & (labels[:, None] == labels)
