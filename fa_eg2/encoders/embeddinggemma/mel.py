"""The encoder's log-mel front end."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE

HOP = 160
WINDOW = 2 * HOP
FFT_SIZE = 512
MEL_BINS = 128
MEL_FLOOR = 1e-3
MELS_PER_FRAME = 4
SAMPLES_PER_FRAME = HOP * MELS_PER_FRAME
OUTPUT_FRAME_RATE = SAMPLE_RATE // SAMPLES_PER_FRAME


def _build_filter_bank() -> tuple[NDArray[np.intp], Floats, NDArray[np.intp]]:
    """Triangular HTK filters as FFT bins, their weights, and where each filter starts."""
    max_mel = np.log1p(SAMPLE_RATE / 2 / 700)
    edges = 700 * np.expm1(np.linspace(0, max_mel, MEL_BINS + 2))[:, None]
    frequencies = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
    rising = (frequencies - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - frequencies) / (edges[2:] - edges[1:-1])
    weights = np.minimum(rising, falling).clip(min=0)
    used = weights > 0
    used[~used.any(axis=1), 0] = True  # a filter narrower than a bin still needs a slot
    filters, bins = np.nonzero(used)
    starts = np.searchsorted(filters, np.arange(MEL_BINS))
    return bins, weights[used].astype(np.float32), starts


_BINS, _WEIGHTS, _STARTS = _build_filter_bank()
_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


def compute_log_mel(samples: Floats) -> Floats:
    """One row for each hop after the first, which only serves as left context."""
    spectrum = np.abs(np.fft.rfft(sliding_window_view(samples, WINDOW)[::HOP] * _HANN, FFT_SIZE))
    # A sparse sum, since a BLAS product would wake threads that compete with the encoder's
    # and round differently from one block size to another.
    mel: Floats = np.add.reduceat(spectrum[:, _BINS] * _WEIGHTS, _STARTS, axis=1)
    return np.log(mel + np.float32(MEL_FLOOR))
