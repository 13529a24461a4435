"""The base class of the losses, and masked reductions."""

import torch
from torch import Tensor, nn


class WeightedLoss(nn.Module):
    """Base class of the losses, whose ``forward`` returns a scalar multiplied by ``loss_weight``.

    The parameter names of ``forward`` select its inputs from the outputs that the model declares. In category
    discovery, a tensor has R = 2B rows, ``[view 0 of all images; view 1 of all images]``, and ``labels`` (R,) is -1 in
    unlabeled rows. A loss changes neither its inputs nor itself: state belongs in a ``MethodState``.
    """

    #: Whether ``forward`` launches the same kernels in every step, without host reads or host-to-device copies.
    is_step_static = False
    #: Whether ``forward`` depends on ``embeddings`` only through the inner products of its rows. Not inherited.
    is_isometry_invariant = False

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight


def compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of ``values`` where ``mask`` is true. An empty mask gives a differentiable zero."""
    return values.where(mask, 0).sum() / mask.sum().clamp(min=1)


def compute_masked_logsumexp(values: Tensor, mask: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Return the log-sum-exp of ``values`` where ``mask`` is true. An empty mask gives a finite constant."""
    maximum = values.detach().where(mask, torch.finfo(values.dtype).min / 4).amax(dim, keepdim=True)
    # The masked exponents are 0, since MKL's exp is 40 times as slow where its result underflows.
    total = (values - maximum).where(mask, 0).exp().where(mask, 0).sum(dim)
    return total.masked_fill(total == 0, 1).log() + maximum.squeeze(dim)
