"""The gradient descent loop of every network that this package trains."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from fa_eg2._runtime.progress import track_progress
from fa_eg2.training.engine.distributed import ProcessGroup


def minimize_losses(
    network: nn.Module,
    losses: Iterable[Tensor | None],
    optimizers: Sequence[Optimizer],
    *,
    description: str,
    step_count: int,
    scheduler: LRScheduler | None = None,
    clip_norm: float | None = None,
    process_group: ProcessGroup | None = None,
) -> float:
    """Take one optimizer step for each loss, report the progress, and return the sum of the losses.

    Args:
        losses: A lazy iterable, so that each loss is computed after the previous step. None stands for a
            batch that has no rows on this rank.
        step_count: The number of losses, for the progress report.
        clip_norm: The maximum gradient norm.
        process_group: The ranks over which gradients and losses are summed.
    """
    total_loss = torch.zeros(1, device=next(network.parameters()).device)
    for loss in track_progress(losses, description, step_count):
        network.zero_grad()
        if loss is not None:
            torch.autograd.backward(loss)
            total_loss += loss.detach()
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        for parameter in parameters:
            if parameter.grad is None:  # every rank must reduce the same tensors
                parameter.grad = torch.zeros_like(parameter)
        if process_group:
            process_group.all_reduce([p.grad for p in parameters if p.grad is not None])
        if clip_norm is not None:
            nn.utils.clip_grad_norm_(parameters, clip_norm, foreach=True)
        for optimizer in optimizers:
            optimizer.step()
        if scheduler:
            scheduler.step()
    if process_group:
        process_group.all_reduce([total_loss])
    return total_loss.item()
