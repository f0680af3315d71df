"""Voice activity detection, which shortens pauses so that they are not encoded."""

import math
from bisect import bisect_right
from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import FRAME_RATE, SAMPLES_PER_FRAME

_BAND_EDGES = np.array([150, 450, 800, 1200, 1700, 2400, 3300, 4600, 7000]) // FRAME_RATE
_WINDOW = np.hanning(SAMPLES_PER_FRAME).astype(np.float32)

# Lengths are in frames of 40 ms.
_HISTORY_FRAMES = 40  # over which the noise floor and the peak are tracked
_MIN_BAND_SNR = 5.0  # energy ratio of an active band to its noise floor
_CLEAN_SPEECH_SNR = 60.0  # peak-to-floor ratio above which even weak speech sounds are detected
# Energy this far below a preceding peak is treated as breath or reverberation. The threshold decays by 12 dB
# a second, so that a quiet speaker is detected after a loud one.
_PEAK_MASK = 10 ** (-(25 + 12 * np.arange(_HISTORY_FRAMES, -1, -1) / FRAME_RATE) / 10)
# Frames kept after and before activity: few for clean speech, and many in noise.
_SHORT_MARGINS, _LONG_MARGINS = (9, 3), (2 * FRAME_RATE, FRAME_RATE // 2)
_MIN_CUT_FRAMES = 4  # a pause that exceeds the hangover by less than this is kept


class Vad:
    """Keeps the frames near any frame in which a frequency band exceeds its own noise floor.

    There is no absolute threshold, so quiet speech is kept and stationary sound (silence, hiss, hum) is
    dropped at any level. Without `short_pauses`, only pauses of over 2.5 s are shortened.
    """

    def __init__(self, short_pauses: bool = True) -> None:
        self._short_pauses = short_pauses
        self._remainder = np.zeros(0, np.float32)
        self._energy = np.zeros((0, len(_BAND_EDGES) - 1))
        self._buffered_frames: deque[Floats] = deque(maxlen=_LONG_MARGINS[1])
        self._input_count, self._output_count, self._hangover_end = 0, 0, self._get_margins(is_clean=True)[0]
        self._audible_run_length = 0  # speech is kept from the onset of its audible run
        self._cuts = [(0, 0)]  # (output frame, number of input frames dropped before it)
        self._pauses: list[int] = []

    @property
    def in_pause(self) -> bool:
        return self._input_count >= self._hangover_end + _MIN_CUT_FRAMES

    def push(self, samples: Floats) -> Floats:
        """Return the samples to keep. The result does not depend on how the input is chunked."""
        samples = np.concatenate([self._remainder, samples])
        usable_length = len(samples) - len(samples) % SAMPLES_PER_FRAME
        frames = samples[:usable_length].reshape(-1, SAMPLES_PER_FRAME)
        self._remainder = samples[usable_length:]
        kept = [samples[:0]]
        for frame, audible, active, is_clean in zip(frames, *self._classify_frames(frames), strict=True):
            self._audible_run_length = self._audible_run_length + 1 if audible else 0
            if active:
                after, before = self._get_margins(is_clean)
                lead = (
                    list(self._buffered_frames)[-max(before, self._audible_run_length) :]
                    if self.in_pause
                    else self._buffered_frames
                )
                self._record_cut(self._input_count - len(lead))
                kept += lead
                self._output_count += len(lead)
                self._buffered_frames.clear()
                self._hangover_end = self._input_count + 1 + after
            self._input_count += 1
            if self._input_count <= self._hangover_end:
                kept.append(frame)
                self._output_count += 1
                continue
            self._buffered_frames.append(frame)
            self._record_cut(self._input_count - len(self._buffered_frames))
            if self._short_pauses and self._input_count == self._hangover_end + _MIN_CUT_FRAMES:
                self._pauses.append(self._output_count)
        return np.concatenate(kept)

    def flush(self) -> Floats:
        """Return the samples to keep at the end of the recording."""
        return (
            self._remainder[:0]
            if self.in_pause
            else np.concatenate([*self._buffered_frames, self._remainder])
        )

    def pop_pauses(self) -> list[int]:
        """The indexes of the passed frames that follow a pause, since the previous call."""
        pauses, self._pauses = self._pauses, []
        return pauses

    def to_input_frame(self, frame: int) -> int:
        """Map an output frame to its input frame. During a pause, the next frame maps to its earliest
        possibility.
        """
        return frame + self._cuts[bisect_right(self._cuts, (frame, math.inf)) - 1][1]

    def _get_margins(self, is_clean: bool) -> tuple[int, int]:
        return _SHORT_MARGINS if is_clean and self._short_pauses else _LONG_MARGINS

    def _record_cut(self, input_frame: int) -> None:
        """Record that the next output frame is `input_frame`."""
        if (skipped := input_frame - self._output_count) != self._cuts[-1][1]:
            if self._cuts[-1][0] == self._output_count:
                self._cuts.pop()
            self._cuts.append((self._output_count, skipped))

    def _classify_frames(self, frames: Floats) -> tuple[list[bool], list[bool], list[bool]]:
        """Return three flags per frame: above the noise floor, possibly speech, and near a high-SNR peak."""
        if not len(frames):
            return [], [], []
        bands = np.add.reduceat(np.abs(np.fft.rfft(frames * _WINDOW)) ** 2, _BAND_EDGES, axis=1)[:, :-1]
        history = self._energy if len(self._energy) else bands[:1].repeat(_HISTORY_FRAMES + 1, axis=0)
        energy = np.vstack([history, bands])
        self._energy, smooth = energy[-_HISTORY_FRAMES - 1 :], energy[1:] + energy[:-1]
        floor = sliding_window_view(smooth, _HISTORY_FRAMES + 1, axis=0).min(axis=-1)
        totals = sliding_window_view(smooth.sum(axis=1), _HISTORY_FRAMES + 1)
        current = smooth[_HISTORY_FRAMES:]
        excess_energy = (current * (current > _MIN_BAND_SNR * floor + 1e-9)).sum(axis=1)
        active = excess_energy > (totals * _PEAK_MASK).max(axis=1)
        is_clean = totals.max(axis=1) > _CLEAN_SPEECH_SNR * floor.sum(axis=1)
        return (excess_energy > 0).tolist(), active.tolist(), is_clean.tolist()


def shorten_pauses(samples: Floats) -> Floats:
    """Return the samples of a whole recording that `Vad` keeps."""
    vad = Vad()
    return np.concatenate([vad.push(samples), vad.flush()])
