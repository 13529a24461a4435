"""Operations on the global batch, whose row ``i * world_size + r`` is row ``i`` of rank ``r``."""

import torch
from mmengine.dist import all_gather, broadcast_object_list, get_dist_info
from torch import Tensor, nn
from torch.distributed.nn import functional as differentiable


def gather_rows(rows: Tensor) -> Tensor:
    """Return the differentiable ``rows`` of all ranks, in the order of a single-process batch.

    Every rank then computes the same loss, so the backward pass needs no communication: a rank keeps the gradient of
    its own rows, multiplied by the world size to cancel DDP's averaging.
    """
    rank, world_size = get_dist_info()
    if world_size == 1:
        return rows
    rank_rows = all_gather(rows.detach().contiguous())
    if rows.requires_grad:
        rank_rows[rank] = rows.detach() + world_size * (rows - rows.detach())
    return torch.stack(rank_rows, dim=1).flatten(0, 1)


def sample_uniform_like(rows: Tensor) -> Tensor:
    """Sample U[0, 1) noise for the global batch, and return this rank's shard, shaped like ``rows``.

    All ranks must have the same seed.
    """
    rank, world_size = get_dist_info()
    shape = (len(rows), world_size, *rows.shape[1:])
    return torch.rand(shape, device=rows.device, dtype=rows.dtype)[:, rank]


def sample_gumbel_like(rows: Tensor) -> Tensor:
    """Sample standard Gumbel noise for the global batch, and return this rank's shard, shaped like ``rows``."""
    return -(-sample_uniform_like(rows).clamp(1e-7, 1 - 1e-7).log()).log()


def broadcast_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return rank 0's ``tensors`` on every rank, since different devices can round differently."""
    if get_dist_info()[1] == 1:
        return tensors
    payload = [{name: value.cpu() for name, value in tensors.items()}]
    broadcast_object_list(payload)
    return {name: value.to(tensors[name].device) for name, value in payload[0].items()}


def broadcast_module_state(module: nn.Module) -> None:
    """Load rank 0's state dict of ``module`` on every rank."""
    module.load_state_dict(broadcast_tensors(module.state_dict()))


class GlobalBatchNorm(nn.BatchNorm1d):
    """Batch normalization of (batch, channels) inputs over all ranks. Unlike ``SyncBatchNorm``, it runs on CPUs."""

    def forward(self, rows: Tensor) -> Tensor:
        rank, world_size = get_dist_info()
        if world_size == 1 or not self.training:
            return super().forward(rows)
        # Ranks use different rows of the result, so unlike gather_rows this must exchange gradients.
        global_rows = torch.stack(differentiable.all_gather(rows), dim=1).flatten(0, 1)
        return super().forward(global_rows)[rank::world_size]
