"""Whisper's log-mel front end, with gain normalisation."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE, SAMPLES_PER_FRAME
from fa_eg2.encoders.whisper.config import MEL_BINS, MEL_FRAMES_PER_FRAME

_FFT_SIZE = 400
_HOP = SAMPLES_PER_FRAME // MEL_FRAMES_PER_FRAME
_HANN = np.hanning(_FFT_SIZE + 1)[:-1].astype(np.float32)
_DYNAMIC_RANGE = 8  # in log10 of power
_PEAK = 1.25  # the largest feature of speech at an ordinary level
SILENCE = _PEAK - _DYNAMIC_RANGE / 4


def compute_log_mel(samples: Floats) -> Floats:
    """Return `[mel frames, MEL_BINS]` features for a whole number of frames of `samples`.

    They equal Whisper's own, plus a constant that brings the peak to `_PEAK`. So the result is independent
    of gain, and a quiet recording can share a window with a loud one.
    """
    padded = np.pad(samples, _FFT_SIZE // 2, "reflect")
    frames = sliding_window_view(padded, _FFT_SIZE)[: len(samples) : _HOP]
    power = np.einsum("tf,mf->tm", np.abs(np.fft.rfft(frames * _HANN)) ** 2, _build_filters())
    log_power = np.log10(power.clip(min=1e-16))
    return ((log_power - max(log_power.max(), -8)).clip(min=-_DYNAMIC_RANGE) / 4 + _PEAK).astype(np.float32)


@cache
def _build_filters() -> Floats:
    """Return area-normalised triangular filters on Slaney's mel scale, which is linear below 1 kHz."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, MEL_BINS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))[:, None]
    frequencies = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((frequencies - low) / (centre - low), (high - frequencies) / (high - centre))
    return (triangles.clip(min=0) * 2 / (high - low)).astype(np.float32)
