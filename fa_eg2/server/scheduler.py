"""Scheduling of requests on the CPU cores, in short steps."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

_T = TypeVar("_T")
STEP_SECONDS = 9.6  # maximum duration of audio transcribed in one step
_FIFO_INTERVAL = 8  # every Nth slot goes to the oldest waiter, which prevents starvation
_SLOW_STEP_SECONDS = 0.3  # live streams are lagging if a step, with its wait, takes longer
_THROTTLE_SECONDS = 1.0  # interval between upload steps while live streams are lagging


class PriorityScheduler:
    """A priority semaphore with `slot_count` slots. The waiter with the lowest rank goes first."""

    def __init__(self, slot_count: int) -> None:
        self._free_slots, self._grant_count = slot_count, 0
        self._waiters: dict[asyncio.Event, float] = {}  # each waiter's rank, oldest first

    @asynccontextmanager
    async def acquire_slot(self, rank: float) -> AsyncIterator[None]:
        """Wait for a slot, and hold it until the block exits."""
        granted = asyncio.Event()
        self._waiters[granted] = rank
        self._grant_slots()
        try:
            await granted.wait()
            yield
        finally:
            self._waiters.pop(granted, None)
            self._free_slots += granted.is_set()
            # Defer the grant by one loop iteration, so that the holder can reacquire with its priority.
            asyncio.get_running_loop().call_soon(self._grant_slots)

    def _grant_slots(self) -> None:
        while self._free_slots and self._waiters:
            self._free_slots, self._grant_count = self._free_slots - 1, self._grant_count + 1
            lowest_ranked = min(self._waiters, key=self._waiters.__getitem__)
            waiter = lowest_ranked if self._grant_count % _FIFO_INTERVAL else next(iter(self._waiters))
            del self._waiters[waiter]
            waiter.set()


class LiveBatcher:
    """Starts the steps of live streams together, so that the encoder batches them in one pass.

    A pass reads all the weights regardless of its length, so unbatched steps would saturate the cores. A step
    starts immediately if fewer than `thread_count` are running. Otherwise it waits until that holds, and then
    starts with all other waiting steps.
    """

    def __init__(self, thread_count: int) -> None:
        self._thread_count, self._running_count = thread_count, 0
        self._next_batch, self._caught_up = asyncio.Event(), asyncio.Event()
        self._throttle_lock = asyncio.Lock()
        self._caught_up.set()
        self._pool = ThreadPoolExecutor(thread_count, "live")

    @asynccontextmanager
    async def join_batch(self) -> AsyncIterator[None]:
        """Wait for the next batch. The block runs as one step of it."""
        start_time = time.monotonic()
        if self._running_count >= self._thread_count:
            await self._next_batch.wait()
        self._running_count += 1
        try:
            yield
        finally:
            self._running_count -= 1
            if self._running_count and time.monotonic() - start_time > _SLOW_STEP_SECONDS:
                self._caught_up.clear()
            else:
                self._caught_up.set()
            if self._running_count < self._thread_count:
                self._next_batch.set()
                self._next_batch.clear()

    async def throttle_upload(self) -> None:
        """Delay an upload's next step by up to `_THROTTLE_SECONDS` while live streams are lagging."""
        async with self._throttle_lock:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._caught_up.wait(), _THROTTLE_SECONDS)

    async def run(self, function: Callable[[], _T]) -> _T:
        """Run `function` in the thread pool. Calls start in order, and the pool size bounds memory."""
        return await asyncio.wrap_future(self._pool.submit(function))
