"""Packing audio into Whisper's fixed windows, so that little time is spent on their padding."""

import threading
from collections.abc import Callable

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import FRAME_RATE, SAMPLES_PER_FRAME
from fa_eg2.encoders.base import FeatureFuture
from fa_eg2.encoders.whisper.config import MEL_BINS, MEL_FRAMES_PER_FRAME, WIDTH, WINDOW_FRAMES
from fa_eg2.encoders.whisper.mel import SILENCE, compute_log_mel

CONTEXT_FRAMES = FRAME_RATE  # encoded on each side of a cut through a recording, and then discarded
_MIN_PART_FRAMES = 3 * FRAME_RATE  # a recording is not cut to fill less of a window than this

WindowEncoder = Callable[[Floats], Floats]  # from `[MEL_BINS, mel frames]` to `[WINDOW_FRAMES, WIDTH]`


class _PackedWindow:
    def __init__(self) -> None:
        self.mel = np.full((WINDOW_FRAMES, MEL_FRAMES_PER_FRAME, MEL_BINS), SILENCE, np.float32)
        self.free_count = WINDOW_FRAMES
        self.features: Floats | None = None


class WindowPacker:
    """Packs consecutive excerpts into shared windows. A window is encoded when it is first read."""

    def __init__(self, encode_window: WindowEncoder) -> None:
        self._encode_window, self._window = encode_window, _PackedWindow()
        self._packing_lock, self._encoding_lock = threading.Lock(), threading.Lock()

    def add(self, samples: Floats) -> FeatureFuture:
        """Add an excerpt. One that does not fit continues in the next window, unless it is window-sized."""
        frame_count = -(-len(samples) // SAMPLES_PER_FRAME)
        if not frame_count:
            return lambda: np.zeros((0, WIDTH), np.float32)
        mel = compute_log_mel(np.pad(samples, (0, -len(samples) % SAMPLES_PER_FRAME)))
        mel = mel.reshape(frame_count, MEL_FRAMES_PER_FRAME, MEL_BINS)
        min_part_frames = WINDOW_FRAMES if frame_count == WINDOW_FRAMES else _MIN_PART_FRAMES
        parts: list[tuple[_PackedWindow, slice]] = []
        packed_count = 0
        with self._packing_lock:
            while packed_count < frame_count:
                if self._window.free_count < min(frame_count - packed_count, min_part_frames):
                    self._window = _PackedWindow()
                window, start = self._window, max(packed_count - CONTEXT_FRAMES, 0)
                end = min(start + window.free_count, frame_count)
                offset = WINDOW_FRAMES - window.free_count - start  # from excerpt to window frames
                window.mel[offset + start : offset + end] = mel[start:end]
                window.free_count -= end - start
                usable_end = end if end == frame_count else end - CONTEXT_FRAMES
                parts.append((window, slice(offset + packed_count, offset + usable_end)))
                packed_count = usable_end
        return lambda: np.concatenate([self._get_features(window)[frames] for window, frames in parts])

    def _get_features(self, window: _PackedWindow) -> Floats:
        with self._encoding_lock:  # one window at a time, since each uses all the threads
            if window.features is None:
                with self._packing_lock:
                    window.free_count = 0
                mel = np.ascontiguousarray(window.mel.reshape(-1, MEL_BINS).T)
                window.features = self._encode_window(mel)
            return window.features
