"""The process's CPU limit, its shared thread pool, and prefetching."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def count_usable_cores(root: Path = Path("/")) -> int:
    """Return the number of cores in this process's CPU affinity, capped by any cgroup CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_read_cpu_quotas(root)])


def submit_background_task(threads: int, work: Callable[[], T]) -> Future[T]:
    """Queue `work` on the pool of `threads` threads that the process shares. A forked child gets its own."""
    try:
        return _get_pool(threads, os.getpid()).submit(work)
    except RuntimeError:  # pools shut down when the main thread exits, but the calling thread may continue
        future: Future[T] = Future()
        future.set_result(work())
        return future


def prefetch_items(items: Iterable[T], depth: Callable[[T], int]) -> Iterator[T]:
    """Yield a lazy iterable's items in order, prefetching `depth(newest item)` of them."""
    pending_items: deque[T] = deque()
    for item in items:
        pending_items.append(item)
        while len(pending_items) > depth(item):
            yield pending_items.popleft()
    yield from pending_items


@cache
def _get_pool(threads: int, _process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "fa-eg2")


def _read_cpu_quotas(root: Path) -> Iterator[int]:
    """Yield the CPU quotas, in cores, of this process's cgroups (version 1 or 2) and their ancestors."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group_path = line.split(":", 2)
        file_names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for group in (own_group := Path(group_path.lstrip("/")), *own_group.parents):
            directory = root / "sys/fs/cgroup" / controllers / group
            with suppress(OSError, ValueError):  # no such file, or `max`
                quota, period = map(
                    int, " ".join((directory / name).read_text() for name in file_names).split()
                )
                if quota > 0:
                    yield math.ceil(quota / period)
