"""Spreading pure-Python work over the cores, in processes that share the loaded models."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from fa_eg2._runtime.threads import count_usable_cores

T = TypeVar("T")
R = TypeVar("R")

_MIN_ITEMS_PER_PROCESS = 12  # with fewer, forking costs more than it saves
_worker_task: list[Any] = []  # in a worker: the function and the items


def map_in_processes(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `map`. Only the results are pickled, and `function` must use neither a GPU nor a thread pool.

    Forking is safe only on Linux, so other systems use one process.
    """
    process_count = min(count_usable_cores(), len(items) // _MIN_ITEMS_PER_PROCESS)
    if sys.platform != "linux" or process_count < 2:
        yield from map(function, items)
        return
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(process_count, context, _initialize_worker, (function, items)) as pool:
        yield from pool.map(_run_item, range(len(items)))


def _initialize_worker(*task: Any) -> None:
    _worker_task[:] = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphaned worker would keep the file locks that it inherited, and block a resumed run."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _run_item(index: int) -> Any:
    function, items = _worker_task
    return function(items[index])
