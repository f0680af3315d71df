"""The progress bar on standard error."""

from collections.abc import Sequence
from typing import Self

from tqdm import tqdm

_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s of audio, {remaining} left"
_PROGRESS_SCALE = 0.9999  # keeps rounding errors from exceeding the total


class ProgressBar:
    """A `progress` callback for consecutive recordings of these `durations`. Shown only on a TTY."""

    def __init__(self, durations: Sequence[float]) -> None:
        self._durations, self._finished_seconds = list(reversed(durations)), 0.0
        total = sum(durations)
        self._bar = tqdm(
            total=total, bar_format=_BAR_FORMAT, disable=not total or None, leave=False, delay=0.5
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def __call__(self, done_seconds: float, _total: float | None) -> None:
        self._bar.update(
            (self._finished_seconds + min(done_seconds, self._durations[-1])) * _PROGRESS_SCALE - self._bar.n
        )

    def finish_recording(self) -> None:
        self._finished_seconds += self._durations.pop()
