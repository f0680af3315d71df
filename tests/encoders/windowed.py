"""A small non-causal encoder whose width, frame rate and window all differ from EmbeddingGemma's."""

import numpy as np

from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.encoders.base import Encoder, EncoderSpec
from fa_eg2.encoders.registry import EncoderEntry

SPEC = EncoderSpec(
    "test/windowed", "1", feature_dim=40, frame_rate=50, window_seconds=1.5, fingerprint="test"
)
ENTRY = EncoderEntry(SPEC, lambda _: SPEC, lambda spec, threads, device: WindowedEncoder())
HOP = SAMPLE_RATE // SPEC.frame_rate
WINDOW = int(SPEC.window_seconds * SAMPLE_RATE)  # 75 frames, so stacking crosses window boundaries


class WindowedEncoder(Encoder):
    spec, chunk_seconds, max_pending_chunks, prefetch_count = SPEC, 1.0, 1, 2

    def create_stream(self, on_hidden_states=None):
        return WindowedStream()


class WindowedStream:
    def __init__(self):
        self._samples = np.zeros(0, np.float32)

    def submit(self, samples):
        return self._encode(samples, WINDOW)

    def flush(self, samples, *, ends_in_pause=False):
        return self._encode(samples, HOP)

    def _encode(self, samples, unit):
        samples = np.concatenate([self._samples, samples])
        ready, self._samples = np.split(samples, [len(samples) // unit * unit])
        windows = [encode_window(ready[start : start + WINDOW]) for start in range(0, len(ready), WINDOW)]
        return lambda: np.concatenate([np.zeros((0, SPEC.feature_dim)), *windows], dtype=np.float32)


def encode_window(samples):
    """Log band magnitudes minus the window's mean, so that each frame depends on later samples."""
    spectrum = np.abs(np.fft.rfft(samples.reshape(-1, HOP) * np.hanning(HOP)))[:, 1:]
    bands = np.log(spectrum.reshape(len(spectrum), SPEC.feature_dim, -1).sum(axis=2) + 0.05)
    return bands - bands.mean()
