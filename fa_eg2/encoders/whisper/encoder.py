"""Whisper's encoder behind the `Encoder` interface."""

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLES_PER_FRAME
from fa_eg2.encoders.base import Encoder, EncoderSpec, EncoderStream, FeatureFuture, HiddenStateCallback
from fa_eg2.encoders.whisper.config import WINDOW_FRAMES, WINDOW_SECONDS
from fa_eg2.encoders.whisper.windows import CONTEXT_FRAMES, WindowEncoder, WindowPacker

# The gain brings a typical output channel to unit variance. The limit clips the few channels that are ten
# times larger, which would otherwise dominate the reader's input and its int8 range.
_OUTPUT_GAIN, _OUTPUT_LIMIT = 3, 6


class WhisperEncoder(Encoder):
    """Short recordings that are in progress together share windows, so each affects the others' features."""

    chunk_seconds = WINDOW_SECONDS
    max_pending_chunks = 0  # a window is encoded on the thread that reads it
    prefetch_count = 32

    def __init__(self, spec: EncoderSpec, encode_window: WindowEncoder) -> None:
        self.spec = spec
        self._packer = WindowPacker(
            lambda mel: (_OUTPUT_GAIN * encode_window(mel)).clip(-_OUTPUT_LIMIT, _OUTPUT_LIMIT)
        )

    def create_stream(self, on_hidden_states: HiddenStateCallback | None = None) -> EncoderStream:
        if on_hidden_states:
            raise ValueError(f"{self.spec.name} provides no hidden states for on_hidden_states")
        return _OverlappingWindowStream(self._packer)


class _OverlappingWindowStream:
    """Cuts a recording into whole windows that overlap, so every frame has context on both sides."""

    def __init__(self, packer: WindowPacker) -> None:
        self._packer, self._buffer = packer, np.zeros(0, np.float32)
        self._context_count = 0  # the leading frames of `_buffer` that were already returned

    def submit(self, samples: Floats) -> FeatureFuture:
        return self._encode(samples, is_last=False)

    def flush(self, samples: Floats, *, ends_in_pause: bool = False) -> FeatureFuture:
        return self._encode(samples, is_last=True)

    def _encode(self, samples: Floats, *, is_last: bool) -> FeatureFuture:
        self._buffer, window_size = np.concatenate([self._buffer, samples]), WINDOW_FRAMES * SAMPLES_PER_FRAME
        parts = []
        while len(self._buffer) > window_size:
            future = self._packer.add(self._buffer[:window_size])
            parts.append((future, slice(self._context_count, -CONTEXT_FRAMES)))
            self._buffer = self._buffer[window_size - 2 * CONTEXT_FRAMES * SAMPLES_PER_FRAME :]
            self._context_count = CONTEXT_FRAMES
        remainder = self._buffer if is_last else self._buffer[:0]
        parts.append((self._packer.add(remainder), slice(self._context_count, None)))
        return lambda: np.concatenate([future()[frames] for future, frames in parts])
