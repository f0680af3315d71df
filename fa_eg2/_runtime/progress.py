"""Progress of long stages: a bar on a terminal, and periodic log messages otherwise."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

T = TypeVar("T")

_LOG_INTERVAL = 30  # seconds

# Called with the downloaded and the total bytes of each download in the current context.
download_observer = ContextVar[Callable[[int, int], object]]("download_observer", default=lambda *_: None)


@contextmanager
def report_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds its argument to the count of finished items."""
    if sys.stderr.isatty():
        is_silent = total == 0 or not log.isEnabledFor(logging.WARNING)  # as on every rank but 0
        with tqdm(desc=description, total=total, leave=False, delay=0.5, disable=is_silent) as bar:
            yield bar.update
        return
    count, started_at = 0, monotonic()
    logged_at = started_at

    def advance(increment: int) -> None:
        nonlocal count, logged_at
        count += increment
        if (now := monotonic()) - logged_at >= _LOG_INTERVAL:
            done = f"{count}/{total}" if total else count
            log.info("%s: %s done in %s", description, done, tqdm.format_interval(now - started_at))
            logged_at = now

    yield advance


def track_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under `report_progress`. `total` defaults to their length, if they have one."""
    with report_progress(description, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance(1)
