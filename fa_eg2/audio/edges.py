"""Detection of speech onsets and offsets from short-time energy."""

from array import array

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE

_HOP = SAMPLE_RATE // 100  # samples in each loudness measurement
_HOP_RATE = SAMPLE_RATE // _HOP
_MAX_HISTORY_HOPS = 90 * _HOP_RATE  # more than the longest segment and the audio gathered after it
_MAX_SHIFT_HOPS = 45
_SPEECH_HOPS, _SILENCE_HOPS = 12, 25  # averaged on each side of an edge
_MIN_STEP_DB = 6.0
_DYNAMIC_RANGE_DB = 35.0  # levels further below the local peak are clipped


class LoudnessTracker:
    """Tracks a stream's energy, which locates segment boundaries more accurately than CTC peaks.

    Only the most recent 90 seconds are kept, unless `keep_all` is set.
    """

    def __init__(self, keep_all: bool = False) -> None:
        self._remainder, self._decibels = np.zeros(0, np.float32), array("f")
        self._keep_all, self._dropped_hop_count = keep_all, 0

    def push(self, samples: Floats) -> None:
        samples = np.concatenate([self._remainder, samples])
        self._remainder = samples[len(samples) // _HOP * _HOP :]
        self._decibels.frombytes(compute_hop_decibels(samples).astype(np.float32).tobytes())
        if not self._keep_all and len(self._decibels) > _MAX_HISTORY_HOPS:
            self._dropped_hop_count += len(self._decibels) - _MAX_HISTORY_HOPS
            del self._decibels[:-_MAX_HISTORY_HOPS]

    def find_nearest_edge(self, seconds: float, *, rising: bool) -> float:
        """Return the time of the sharpest rise or fall near `seconds`, or `seconds` if there is none."""
        centre, margin = round(seconds * _HOP_RATE) - self._dropped_hop_count, _MAX_SHIFT_HOPS + _SILENCE_HOPS
        indices = np.arange(centre - margin, centre + margin)
        if not len(self._decibels):
            return seconds
        is_available = (indices >= 0) & (indices < len(self._decibels))
        levels = np.frombuffer(self._decibels, np.float32).take(indices, mode="clip")
        levels = np.maximum(np.where(is_available, levels, levels.min()), levels.max() - _DYNAMIC_RANGE_DB)[
            :: 1 if rising else -1
        ]
        sums = np.pad(levels.cumsum(), (1, 0))
        i = np.arange(_SILENCE_HOPS, _SILENCE_HOPS + 2 * _MAX_SHIFT_HOPS)
        steps = (sums[i + _SPEECH_HOPS] - sums[i]) / _SPEECH_HOPS - (
            sums[i] - sums[i - _SILENCE_HOPS]
        ) / _SILENCE_HOPS
        if steps.max() < _MIN_STEP_DB:
            return seconds
        shift = int(steps.argmax()) - _MAX_SHIFT_HOPS
        return (self._dropped_hop_count + centre + (shift if rising else -shift)) / _HOP_RATE


def find_speech_edges(samples: Floats) -> tuple[int, int]:
    """Return the sample range of a clip's speech, ignoring clicks, breaths and hiss around it."""
    padded = np.pad(compute_hop_decibels(samples), (7, 8), constant_values=-120)
    decibels = np.median(sliding_window_view(padded, 15), axis=1)
    floor, peak = np.percentile(decibels, [15, 100])
    loud_hops = np.flatnonzero(decibels >= np.clip(floor + 10, peak - 30, peak - 15))
    return int(loud_hops[0]) * _HOP, (int(loud_hops[-1]) + 1) * _HOP


def trim_silence(samples: Floats) -> Floats:
    return samples[slice(*find_speech_edges(samples))]


def compute_hop_decibels(samples: Floats) -> Floats:
    """Return the energy in decibels of each complete 10 ms hop."""
    return 10 * np.log10(samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP).var(axis=1) + 1e-12)
