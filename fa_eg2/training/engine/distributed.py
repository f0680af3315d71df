"""Data-parallel training with `torch.distributed`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from fa_eg2._runtime.devices import resolve_device, translate_memory_errors
from fa_eg2._runtime.threads import count_usable_cores

T = TypeVar("T")

_PROCESS_GROUP_TIMEOUT = timedelta(days=7)  # the other ranks wait while rank 0 prepares the data


@dataclass(frozen=True)
class ProcessGroup:
    """Every rank builds the same batches and random draws, and computes its `shard` of their rows."""

    device: torch.device
    threads: int
    rank: int = 0
    size: int = 1

    @property
    def shard(self) -> slice:
        return slice(self.rank, None, self.size)

    def run_on_rank_zero(self, function: Callable[[], T]) -> T:
        """Call `function` on rank 0, and broadcast its result."""
        results = [function() if self.rank == 0 else None]
        if self.size > 1:
            distributed.broadcast_object_list(results, device=torch.device("cpu"))
        return results[0]  # type: ignore[return-value]

    def barrier(self) -> None:
        self.all_reduce([torch.zeros(1)])

    def all_reduce(self, tensors: Sequence[Tensor], operation: Any = distributed.ReduceOp.SUM) -> None:
        """Replace tensor tensor in place by its reduction over all ranks."""
        if self.size > 1:
            distributed.all_reduce(flat := torch.cat([tensor.flatten() for tensor in tensors]), operation)
            for tensor, total in zip(
                tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True
            ):
                tensor.copy_(total.view_as(tensor))


@contextmanager
def join_process_group(device: str | None = None, threads: int | None = None) -> Iterator[ProcessGroup]:
    """Join the processes of `torchrun`, if any. `device` defaults to a GPU if there is one."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    local_device = resolve_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device)
    threads = threads or max(count_usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    torch.set_num_threads(threads)
    with translate_memory_errors(local_device, "free some, lower batch_frames"), ExitStack() as stack:
        if local_device.type == "cuda":
            torch.cuda.set_device(local_device)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            yield ProcessGroup(local_device, threads)
            return
        backend = "cpu:gloo,cuda:nccl" if local_device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=_PROCESS_GROUP_TIMEOUT)
        stack.callback(distributed.destroy_process_group)
        yield ProcessGroup(local_device, threads, distributed.get_rank(), distributed.get_world_size())
