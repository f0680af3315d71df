"""Synchronisation of decoded audio with the container's timestamps, so that times match a player's."""

import math

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE

JITTER_SECONDS = 0.25  # timestamp jumps up to this size are not gaps
_RESET_SECONDS = 1.0  # a longer backward jump is a timestamp reset
_MIN_DRIFT_SECONDS = 0.1  # smaller drift is not corrected
_MAX_CUT_FRACTION = 0.05  # of a block, when correcting drift
_MIN_WINDOW_SAMPLES = SAMPLE_RATE // 50  # for the search for a block's quietest window


class PlaybackClock:
    """`elapsed` is the playback time of the next sample. The caller adds each frame's duration to it."""

    def __init__(self) -> None:
        self.elapsed = 0.0
        self._origin = 0.0  # the timestamp at which `elapsed` would be 0
        self._lead = 0.0  # how far the latest timestamp was ahead of the samples
        self._drift = math.inf  # the smallest lead since the last block, which leaves out jitter

    def start(self, origin: float, timestamp: float) -> None:
        """Resume the audio at the timestamp `origin`. `timestamp` is that of its first frame."""
        self._origin = (origin if timestamp - origin > JITTER_SECONDS else timestamp) - self.elapsed
        self._lead = 0.0

    def measure_gap(self, timestamp: float, max_gap: float) -> float:
        """Return the seconds of silence to insert before a frame. A jump over `max_gap` is a reset."""
        lead = timestamp - self._origin - self.elapsed
        jump = lead - self._lead
        if not -_RESET_SECONDS <= jump <= max_gap:
            self._origin += jump
        elif jump > JITTER_SECONDS and lead > JITTER_SECONDS:
            self._lead = self._drift = 0.0
            self.elapsed += lead
            return lead
        else:
            self._lead = lead
            if abs(lead) < abs(self._drift):
                self._drift = lead
        return 0.0

    def correct_drift(self, block: Floats) -> Floats:
        """Insert or delete samples in the block's quietest window to compensate for drift."""
        drift, self._drift = self._drift, math.inf
        if not _MIN_DRIFT_SECONDS < abs(drift) < math.inf or len(block) <= _MIN_WINDOW_SAMPLES:
            return block
        excess = drift - math.copysign(_MIN_DRIFT_SECONDS, drift)
        change = round(max(excess * SAMPLE_RATE, -_MAX_CUT_FRACTION * len(block)))
        self.elapsed += change / SAMPLE_RATE
        self._lead -= change / SAMPLE_RATE
        width, energy = max(-change, _MIN_WINDOW_SAMPLES), np.cumsum(np.square(block, dtype=np.float64))
        middle = int((energy[width:] - energy[:-width]).argmin()) + width // 2
        if change > 0:
            return np.insert(block, middle, np.zeros(change, np.float32))
        first = middle + (change + 1) // 2
        return np.delete(block, slice(first, first - change))
