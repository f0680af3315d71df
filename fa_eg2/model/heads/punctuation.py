"""The punctuation head: which mark follows each word, from the text encoder's features and the pauses."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fa_eg2._onnx.session import Session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.xlm_roberta.model import TextEncoder
from fa_eg2.model.directory import PUNCTUATION_FILE, ModelDirectory
from fa_eg2.model.heads.loading import open_head

MARKS = ("", "،", ".", "؟")  # the head's classes
NO_MARK, COMMA, FULL_STOP, QUESTION = range(len(MARKS))
PAUSE_SCALES = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6], np.float32)  # seconds; longer pauses saturate

# The thresholds are below 0.5, where they add more correct marks than false ones.
_END_THRESHOLD, _QUESTION_THRESHOLD, _COMMA_THRESHOLD = 0.3, 0.4, 0.27


class PunctuationHead:
    """Any number of threads can share it."""

    def __init__(self, session: Session, encoder: TextEncoder) -> None:
        self._session, self._encoder = session, encoder

    @classmethod
    def open(cls, directory: ModelDirectory, encoder: TextEncoder | None) -> Self | None:
        """Return the directory's head, or None if it has none or `encoder` is None."""
        session = encoder and open_head(directory, PUNCTUATION_FILE)
        return cls(session, encoder) if session and encoder else None

    def __call__(self, words: Sequence[str], pauses: Sequence[float]) -> Floats:
        """The probability of each of `MARKS` after each word, `[words, 4]`.

        Args:
            words: Bare words, up to about 90.
            pauses: The seconds after each word. The last is infinite, since no word follows it.
        """
        inputs = {
            "features": self._encoder.compute_word_features([words])[0][:-1],
            "pauses": compute_pause_features(pauses),
        }
        return np.asarray(self._session.run(None, inputs)[0])


def compute_pause_features(pauses: ArrayLike) -> Floats:
    """Return each pause's ratio to each of `PAUSE_SCALES`, clipped to 1, on a new last axis."""
    return (np.asarray(pauses, np.float32)[..., None] / PAUSE_SCALES).clip(0, 1)


def choose_mark(probabilities: Floats, *, ends_sentence: bool = False) -> int:
    """The class to write for one word. With `ends_sentence` it is a full stop or a question mark."""
    end_probability = probabilities[FULL_STOP] + probabilities[QUESTION]
    if ends_sentence or end_probability > _END_THRESHOLD:
        return QUESTION if probabilities[QUESTION] > _QUESTION_THRESHOLD * end_probability else FULL_STOP
    return COMMA if probabilities[COMMA] > _COMMA_THRESHOLD * (1 - end_probability) else NO_MARK
