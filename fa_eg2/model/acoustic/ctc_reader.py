"""The reader that fa-eg2 trains: a character CTC model, and a word CTC model on its non-blank frames."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fa_eg2._onnx.session import Session, open_session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.acoustic.posteriors import (
    CLASS_COUNT,
    NONBLANK_FRAME_DIM,
    Posteriors,
    WordPosterior,
    detect_word_ends,
    select_nonblank_frames,
)
from fa_eg2.model.acoustic.reader import BLOCK_FRAMES, Reader, ReaderStream
from fa_eg2.model.directory import CHARACTER_MODEL_FILE, WORD_MODEL_FILE, ModelDirectory
from fa_eg2.model.schema import FEATURES_INPUT, NONBLANK_FRAMES_INPUT, WORD_ENDS_INPUT


class CtcReader(Reader):
    def __init__(self, directory: ModelDirectory) -> None:
        super().__init__(directory)
        self._character_model = open_session(directory.path / CHARACTER_MODEL_FILE)

    def create_stream(
        self, *, words: bool = True, blank_skip_threshold: float | None = None, live: bool = False
    ) -> ReaderStream:
        return _CtcStream(self, words, blank_skip_threshold)

    def compute_character_posteriors(self, features: Floats) -> Floats:
        """`[frames, CLASS_COUNT]` probabilities for `[frames, input_dim]` features."""
        return np.asarray(self._character_model.run(None, {FEATURES_INPUT: features[None]})[0][0])

    def compute_word_posteriors(
        self,
        nonblank_frames: Floats,
        word_ends: NDArray[np.intp],
        frame_indexes: NDArray[np.intp],
        blank_skip_threshold: float | None,
    ) -> list[WordPosterior]:
        """`word_ends` are indexes into `nonblank_frames`, and `frame_indexes` their recording positions."""
        inputs = {NONBLANK_FRAMES_INPUT: nonblank_frames[None], WORD_ENDS_INPUT: word_ends.astype(np.int64)}
        directions, blank = self._word_model.run(None, inputs)
        kept = slice(None) if blank_skip_threshold is None else blank <= blank_skip_threshold
        return list(
            self.word_head.compute_word_posteriors(
                directions[kept], blank[kept], frame_indexes[kept].tolist()
            )
        )

    @cached_property
    def _word_model(self) -> Session:
        return open_session(self.directory.path / WORD_MODEL_FILE)


class _CtcStream:
    """Keeps the layers' whole left context, so the posteriors do not depend on block boundaries."""

    def __init__(self, reader: CtcReader, words: bool, blank_skip_threshold: float | None) -> None:
        self._reader, self._directory = reader, reader.directory
        self._words, self._blank_skip_threshold = words, blank_skip_threshold
        self._features = np.zeros((0, reader.input_dim), np.float32)
        self._nonblank_frames = np.zeros((0, NONBLANK_FRAME_DIM), np.float32)
        self._context_length = 0  # the number of leading rows of `_features` that are only left context
        self._position, self._last_nonblank = 0, -2

    def push(
        self, features: NDArray[np.floating], *, last: bool = False, pauses: Sequence[int] = ()
    ) -> Iterator[Posteriors]:
        """The right context ends at each pause, so no word waits for later speech."""
        self._features = np.concatenate([self._features, features], dtype=np.float32)
        start, end = self._position, self._position + len(self._features) - self._context_length
        blocks = [block for pause in pauses for block in self._compute_characters(pause, deferred=0)]
        blocks += self._compute_characters(end, deferred=0 if last else self._directory.right_context_frames)
        # The word head runs once for all blocks, because reading its table dominates its cost.
        letters = np.concatenate([np.zeros((0, CLASS_COUNT), np.float32), *blocks])
        words = self._compute_words(letters, start) if self._words and blocks else []
        posteriors = Posteriors(start, letters, words)
        for pause in pauses:
            yield from (posteriors.slice_frames(start, pause), Posteriors.create_pause(pause))
            start = pause
        if start < posteriors.end:
            yield posteriors.slice_frames(start, posteriors.end)

    def _compute_characters(self, until: int, deferred: int) -> Iterator[Floats]:
        """Yield blocks up to frame `until - deferred`, using no feature from frame `until` onwards."""
        while (count := min(until - deferred - self._position, BLOCK_FRAMES)) > 0:
            start, end = self._context_length, self._context_length + count
            input_end = min(end + self._directory.right_context_frames, start + until - self._position)
            yield self._reader.compute_character_posteriors(self._features[:input_end])[start:end]
            self._context_length = min(end, self._directory.left_context_frames)
            self._features = self._features[end - self._context_length :]
            self._position += count

    def _compute_words(self, letters: Floats, start: int) -> list[WordPosterior]:
        indexes, nonblank_frames = select_nonblank_frames(
            letters, after_nonblank=self._last_nonblank == start - 1
        )
        indexes += start
        word_ends = np.flatnonzero(detect_word_ends(nonblank_frames))
        context = self._nonblank_frames[-self._directory.word_context_frames :]
        self._nonblank_frames = np.concatenate([context, nonblank_frames])
        self._last_nonblank = indexes.max(initial=self._last_nonblank)
        if not word_ends.size:
            return []
        return self._reader.compute_word_posteriors(
            self._nonblank_frames, word_ends + len(context), indexes[word_ends], self._blank_skip_threshold
        )
