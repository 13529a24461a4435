"""PIM's linear classifier, fitted to fixed features by information maximization (Chiaroni et al., ICCV 2023)."""

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from .matching import compute_labelled_accuracy

_ENTROPY_WEIGHTS = [step / 20 for step in range(1, 21)]
_LOGIT_SCALE = 25


def compute_infomax_loss(
    weights: Tensor, points: Tensor, labels: Tensor, entropy_weight: float, supervised: bool
) -> Tensor:
    """Return ``entropy_weight`` * H(Y | X) - H(Y), plus the labelled points' cross-entropy if ``supervised``.

    H(Y | X) is the mean entropy of the predictions of ``weights`` for the unlabelled ``points``. H(Y) is the entropy
    of the mean prediction over all ``points``.
    """
    log_probabilities = (_LOGIT_SCALE * points @ weights.T).log_softmax(dim=1)
    probabilities, is_unlabelled = log_probabilities.exp(), (labels < 0).to(points)
    marginal = probabilities.mean(dim=0)
    entropies = -(probabilities * log_probabilities).sum(dim=1)
    conditional_entropy = entropies @ is_unlabelled / is_unlabelled.sum().clamp(min=1)
    loss = entropy_weight * conditional_entropy + marginal @ (marginal + 1e-12).log()
    if supervised:
        cross_entropy = F.nll_loss(log_probabilities, labels, ignore_index=-1, reduction='sum')
        loss = loss + cross_entropy / (labels >= 0).sum().clamp(min=1)
    return loss


@torch.enable_grad()
def maximize_information(
    initial_weights: Tensor,
    points: Tensor,
    labels: Tensor,
    entropy_weight: float,
    steps: int = 1000,
    supervised: bool = True,
) -> Tensor:
    """Return the weights (K, D) after ``steps`` full-batch Adam steps on :func:`compute_infomax_loss`."""
    weights = initial_weights.clone().requires_grad_()
    optimizer = torch.optim.Adam([weights], lr=1e-3, weight_decay=1e-2, fused=True)
    for _ in range(steps):
        optimizer.zero_grad()
        compute_infomax_loss(weights, points, labels, entropy_weight, supervised).backward()
        optimizer.step()
    return weights.detach()


def search_entropy_weight(initial_weights: Tensor, points: Tensor, labels: Tensor, steps: int = 1000) -> float:
    """Return the entropy weight at which an unsupervised fit has the highest accuracy on the labelled ``points``.

    As in the authors' code, each fit is initialized with the previous one, and the first weight is never selected.
    """
    weights, accuracies = initial_weights, []
    for entropy_weight in tqdm(_ENTROPY_WEIGHTS, 'PIM', delay=5, leave=False, disable=None):
        weights = maximize_information(weights, points, labels, entropy_weight, steps, supervised=False)
        predictions = (points @ weights.T).argmax(dim=1)
        accuracies.append(round(compute_labelled_accuracy(predictions, labels), 4))
    return _ENTROPY_WEIGHTS[accuracies.index(max(accuracies[1:]), 1)]
