"""The recognized letters: the peaks of the CTC posteriors, without blanks and spaces.

Spaces are left out because Persian is spaced in many ways, and they did not help on dev.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import HOMOPHONES, LETTERS

# Letters that sound alike are one sound here, and the first of each group represents it.
_HOMOPHONE_GROUPS = ["اآعء", *("".join(LETTERS[index] for index in group) for group in HOMOPHONES)]
AS_SOUNDS = str.maketrans({letter: group[0] for group in _HOMOPHONE_GROUPS for letter in group})
SOUNDS = "".join(dict.fromkeys(LETTERS.translate(AS_SOUNDS)))
_LETTERS_TO_SOUNDS = np.eye(len(SOUNDS), dtype=np.float32)[[*map(SOUNDS.index, LETTERS.translate(AS_SOUNDS))]]
_MIN_PEAK_PROBABILITY = 0.15  # the minimum letter probability for a frame to be a peak
PAUSE_SECONDS = 0.45  # the minimum interval between two peaks that is always a pause


@dataclass(frozen=True)
class Peaks:
    """Each array has a row for each peak, in order. Indexing selects rows."""

    frames: NDArray[np.intp]
    sounds: Floats  # [peaks, len(SOUNDS)] probabilities; the remainder of a row is blank
    gaps: Floats  # seconds since the peak before

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Peaks":
        return Peaks(self.frames[rows], self.sounds[rows], self.gaps[rows])

    @property
    def strengths(self) -> Floats:
        """The probability that each peak is a letter at all."""
        return self.sounds.sum(axis=1).clip(max=1)

    def decode_greedy(self) -> tuple[str, NDArray[np.intp]]:
        """The greedy transcript as sounds, with no spaces, and the peak of each."""
        indices = np.flatnonzero(self.strengths > 0.5)
        return "".join(SOUNDS[index] for index in self.sounds[indices].argmax(axis=1).tolist()), indices


class PeakFinder:
    """Collects one recording's peaks from its posteriors. They take about 6 MB an hour."""

    def __init__(self) -> None:
        self._frames = [np.zeros(0, np.intp)]
        self._sounds = [np.zeros((0, len(SOUNDS)), np.float32)]

    def push(self, posteriors: Posteriors) -> None:
        sounds = posteriors.letters[:, : len(LETTERS)] @ _LETTERS_TO_SOUNDS
        frames = np.flatnonzero(sounds.sum(axis=1) > _MIN_PEAK_PROBABILITY)
        self._frames.append(posteriors.start + frames)
        self._sounds.append(sounds[frames])

    def get_peaks(self, frame_to_seconds: Callable[[int], float]) -> Peaks:
        """A letter that lasts several frames gives one peak, on the strongest of them.

        Args:
            frame_to_seconds: Gives a frame's time in the recording, whose pauses the VAD has shortened.
        """
        frames, sounds = np.concatenate(self._frames), np.concatenate(self._sounds)
        is_continuation = (np.diff(frames, prepend=-2) == 1) & (
            np.diff(sounds.argmax(axis=1), prepend=-1) == 0
        )
        strongest_first = np.lexsort((-sounds.max(axis=1), np.cumsum(~is_continuation)))
        selected = strongest_first[~is_continuation]
        gaps = np.diff([-PAUSE_SECONDS, *map(frame_to_seconds, frames[selected].tolist())]).astype(np.float32)
        return Peaks(frames[selected], sounds[selected], gaps)
