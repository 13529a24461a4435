"""Replay of a training step's forward and backward pass as one CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

type LossFunction = Callable[[Tensor], tuple[Tensor, dict[str, Tensor]]]


class GraphedLoss:
    """A replacement for ``compute_loss`` that launches all its kernels, and those of its gradients, at once.

    The returned loss supports ``backward``, which passes the precomputed gradients to ``parameters``. The optimizer
    thus runs as usual, outside the graph. Python values and tensor addresses are fixed when the graph is captured,
    which is at the first call and after each :meth:`invalidate_graph`.

    Args:
        compute_loss: Maps a batch tensor to the total loss and the scalars to log, without a device sync.
        parameters: The trainable parameters.
    """

    def __init__(self, compute_loss: LossFunction, parameters: list[nn.Parameter]) -> None:
        self._compute_loss = compute_loss
        self._parameters = parameters
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._is_current = False

    def invalidate_graph(self) -> None:
        self._is_current = False

    def _run_step(self) -> None:
        loss, logged = self._compute_loss(self._batch)
        self._gradients = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        self._logged_names = list(logged)
        self._scalars = torch.stack([loss, *logged.values()]).detach()

    def _capture_graph(self, batch: Tensor) -> None:
        """Capture the step on ``batch`` without ``torch.cuda.graph``, which synchronizes and empties the CUDA cache."""
        self._batch, graph = batch.clone(), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            if self._graph is None:
                with torch.random.fork_rng([batch.device]):
                    self._run_step()  # libraries allocate their workspaces on first use, which cannot be captured
            graph.capture_begin(None if self._graph is None else self._graph.pool(), capture_error_mode='thread_local')
            try:
                self._run_step()
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        self._graph, self._is_current = graph, True

    def __call__(self, batch: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        if not self._is_current:
            self._capture_graph(batch)
        assert self._graph is not None
        self._batch.copy_(batch)
        self._graph.replay()
        loss, *logged = self._scalars.clone()
        return (
            _PrecomputedGradients.apply(loss, self._gradients, *self._parameters),
            dict(zip(self._logged_names, logged, strict=True)),
        )


class _PrecomputedGradients(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: tuple[Tensor | None, ...], *parameters: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        scaled = iter(torch._foreach_mul([gradient for gradient in ctx.gradients if gradient is not None], upstream))
        return None, None, *(None if gradient is None else next(scaled) for gradient in ctx.gradients)
