"""Endpointing: splitting a search's input at pauses, so that words are finalized incrementally."""

from collections.abc import Iterator
from dataclasses import dataclass

from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.decoding.base import Hypothesis, Search
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import BLANK, SPACE

PAUSE_FRAMES = 12  # blank frames after a word that end a phrase
WORD_HEAD_PAUSE_FRAMES = 28  # the same without a character head, as a word's frames are blank until its end
_MID_WORD_PAUSE_FRAMES = 30  # the same after a letter that no space has followed
_LONG_PHRASE_FRAMES = 12 * FRAME_RATE  # above this length, the required pause shrinks linearly
_MAX_PHRASE_FRAMES = 24 * FRAME_RATE  # above this length, any word boundary ends the phrase


@dataclass(frozen=True)
class Phrase:
    """The speech between two pauses: its sorted n-best list, and its posteriors."""

    hypotheses: list[Hypothesis]
    posteriors: Posteriors


class Endpointer:
    """Endpoints do not depend on block boundaries, so live and offline results are equal."""

    def __init__(self, search: Search, pause_frames: int) -> None:
        self._search, self._pause_frames = search, pause_frames
        self.phrase_start: int | None = None  # the first frame of the unfinished phrase
        self._last_labels: dict[int, int] = {}  # each acoustic model's latest non-blank class
        self._last_frame = 0  # on which any model was not blank
        self._blocks: list[Posteriors] = []  # since `phrase_start`

    def push(self, posteriors: Posteriors) -> Iterator[Phrase]:
        """Decode the next frames, and yield the phrases that end in them."""
        if posteriors.is_pause:
            self._last_labels.clear()
            yield self.close()
            return
        start = posteriors.start
        outputs = (letters for letters in (posteriors.letters, posteriors.auxiliary) if letters is not None)
        best_paths = [letters.argmax(axis=1).tolist() for letters in outputs]
        for frame, labels in enumerate(zip(*best_paths, strict=True), posteriors.start):
            if nonblank := {model: label for model, label in enumerate(labels) if label != BLANK}:
                self._last_labels |= nonblank
                self._last_frame = frame
            if self.phrase_start is None:
                self.phrase_start = frame if nonblank else None
            elif self._is_endpoint(frame - self.phrase_start, frame - self._last_frame):
                self._advance(posteriors.slice_frames(start, frame + 1))
                start = frame + 1
                yield self.close()
        self._advance(posteriors.slice_frames(start, posteriors.end))

    def close(self) -> Phrase:
        """End the current phrase. It may have no words."""
        blocks, self._blocks, self.phrase_start = self._blocks, [], None
        return Phrase(self._search.commit(), Posteriors.concatenate(blocks))

    def _advance(self, posteriors: Posteriors) -> None:
        self._search.advance(posteriors)
        if self.phrase_start is not None:
            self._blocks.append(
                posteriors.slice_frames(max(self.phrase_start, posteriors.start), posteriors.end)
            )

    def _is_endpoint(self, length: int, pause_frames: int) -> bool:
        if any(label != SPACE for label in self._last_labels.values()):
            return pause_frames >= _MID_WORD_PAUSE_FRAMES or length >= 2 * _MAX_PHRASE_FRAMES
        return pause_frames >= self._pause_frames * min(
            (_MAX_PHRASE_FRAMES - length) / (_MAX_PHRASE_FRAMES - _LONG_PHRASE_FRAMES), 1
        )
