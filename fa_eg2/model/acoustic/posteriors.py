"""CTC posteriors, and the non-blank frames that link the character and word CTC models."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.text.letters import BLANK, SPACE

CLASS_COUNT = BLANK + 1
NONBLANK_FRAME_DIM = CLASS_COUNT + 1
WORD_END_THRESHOLD = 0.02  # the probability of a space above which a word may end


@dataclass(frozen=True)
class WordPosterior:
    """The word head's top words at one frame, best first, with their probabilities."""

    frame: int
    blank: float
    words: dict[str, float]
    blank_logit: float = 0.0  # available before the table lookup, unlike `blank`


@dataclass(frozen=True)
class Posteriors:
    """`[frames, CLASS_COUNT]` character posteriors from frame `start`, and word posteriors.

    The word head is blank on every frame that has no entry in `word_posteriors`.
    """

    start: int
    letters: Floats
    word_posteriors: list[WordPosterior] = field(default_factory=list)
    is_pause: bool = False
    auxiliary: Floats | None = None  # in accurate mode, the second acoustic model's `letters`

    @classmethod
    def create_pause(cls, frame: int) -> "Posteriors":
        """Return an empty block that signals a VAD pause before `frame`."""
        return cls(frame, np.zeros((0, CLASS_COUNT), np.float32), is_pause=True)

    @classmethod
    def concatenate(cls, blocks: Sequence["Posteriors"]) -> "Posteriors":
        """Join consecutive blocks. There may be none."""
        letters = np.concatenate(
            [np.zeros((0, CLASS_COUNT), np.float32), *(block.letters for block in blocks)]
        )
        auxiliary = [block.auxiliary for block in blocks if block.auxiliary is not None]
        return cls(
            blocks[0].start if blocks else 0,
            letters,
            [entry for block in blocks for entry in block.word_posteriors],
            auxiliary=np.concatenate(auxiliary) if auxiliary else None,
        )

    @property
    def end(self) -> int:
        return self.start + len(self.letters)

    def slice_frames(self, start: int, end: int) -> "Posteriors":
        word_posteriors = [entry for entry in self.word_posteriors if start <= entry.frame < end]
        frames = slice(start - self.start, end - self.start)
        auxiliary = None if self.auxiliary is None else self.auxiliary[frames]
        return Posteriors(start, self.letters[frames], word_posteriors, auxiliary=auxiliary)


def select_nonblank_frames(
    letters: Floats, *, after_nonblank: bool = False
) -> tuple[NDArray[np.intp], Floats]:
    """Return the indices of the non-blank frames, and the word CTC model's input for each.

    An input row is the frame's probabilities, and a flag for whether the previous frame is non-blank too.
    """
    is_nonblank = (letters[:, BLANK] < 0.85) | detect_word_ends(letters)
    frames = np.flatnonzero(is_nonblank)
    is_adjacent = np.append(after_nonblank, is_nonblank)[frames]
    return frames, np.column_stack([letters[frames], is_adjacent]).astype(np.float32)


def detect_word_ends(letters: Floats) -> NDArray[np.bool_]:
    """Return the mask of rows at which a word may end. The word table is searched only there."""
    return np.asarray(letters[..., SPACE] > WORD_END_THRESHOLD)
