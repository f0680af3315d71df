"""Loading the samples of manifest clips."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.media import Media, make_start_past_end_error
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.manifest import Clip

_MAX_RECENT_BLOCKS = 60  # about a minute, so that clips may overlap


class ClipLoader:
    """Cuts clips out of their recordings. Clips in order from one recording decode it once.

    `channel` and `track` are those of `Media`. A clip that cannot be read whole raises `AudioError`.
    """

    def __init__(self, channel: int | None = None, track: int | None = None) -> None:
        self._channel, self._track = channel, track
        self._path: Path | None = None
        self._recent_blocks: deque[tuple[int, Floats]] = deque(
            maxlen=_MAX_RECENT_BLOCKS
        )  # (sample offset, block)

    def __call__(self, clip: Clip) -> Floats:
        """Return the clip as `[samples]` at 16 kHz."""
        return np.concatenate(list(self.iterate_blocks(clip)))

    def iterate_blocks(self, clip: Clip) -> Iterator[Floats]:
        """Yield the clip block by block, in bounded memory."""
        start = round(clip.start * SAMPLE_RATE)
        end = math.inf if clip.end is None else round(clip.end * SAMPLE_RATE)
        if clip.path != self._path or not self._recent_blocks or start < self._recent_blocks[0][0]:
            self._recent_blocks.clear()
            self._unread_blocks = self._read_blocks(clip.path, start)
        self._path, block_end = None, 0  # after an error, the next clip starts afresh
        for offset, block in chain(list(self._recent_blocks), self._unread_blocks):
            block_end = offset + len(block)
            if block_end > start:
                yield block[max(start - offset, 0) : int(min(end, block_end)) - offset]
            if block_end >= end:
                break
        self._path = clip.path
        if block_end <= start:
            raise make_start_past_end_error(clip.name, block_end / SAMPLE_RATE)
        self._media.check_undamaged(clip.start, clip.end)

    def _read_blocks(self, path: Path, offset: int) -> Iterator[tuple[int, Floats]]:
        with Media(path, channel=self._channel, track=self._track, start=offset / SAMPLE_RATE) as self._media:
            for block in self._media:
                self._recent_blocks.append((offset, block))
                yield offset, block
                offset += len(block)
