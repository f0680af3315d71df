"""The imported FA-EG2 reader. It has only a word head, and unbounded attention, so it runs on windows."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fa_eg2._onnx.session import open_session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors, WordPosterior
from fa_eg2.model.acoustic.reader import Reader, ReaderStream
from fa_eg2.model.directory import FRAMES_FILE, ModelDirectory
from fa_eg2.model.schema import FEATURES_INPUT, POSITIONS_INPUT
from fa_eg2.text.letters import BLANK, SPACE

LEFT_CONTEXT_FRAMES, RIGHT_CONTEXT_FRAMES = 4 * FRAME_RATE, 2 * FRAME_RATE  # of a window
_OFFLINE_FRAMES, _LIVE_FRAMES = 18 * FRAME_RATE, FRAME_RATE  # its length without the context
_MAX_BLANK_PROBABILITY = 0.999  # word posteriors with a higher blank probability are dropped


class ImportedReader(Reader):
    def __init__(self, directory: ModelDirectory) -> None:
        super().__init__(directory)
        self._session = open_session(directory.path / FRAMES_FILE)

    def create_stream(
        self, *, words: bool = True, blank_skip_threshold: float | None = None, live: bool = False
    ) -> ReaderStream:
        return _WindowStream(self, _LIVE_FRAMES if live else _OFFLINE_FRAMES)

    def compute_word_posteriors(self, window: Floats, rows: range, offset: int) -> list[WordPosterior]:
        """The posteriors of these `rows` of a window whose first row is frame `offset` of the recording."""
        positions = np.arange(len(window), dtype=np.float32)[:, None]
        directions, blank = self._session.run(None, {FEATURES_INPUT: window, POSITIONS_INPUT: positions})
        return list(
            self.word_head.compute_word_posteriors(
                directions[rows], blank[rows], [offset + row for row in rows]
            )
        )


class _WindowStream:
    """Offline, a clip of up to 20 s is one window, as in FA-EG2. A window continues through `pauses`."""

    def __init__(self, reader: ImportedReader, window_frames: int) -> None:
        self._reader, self._size = reader, window_frames
        self._features = np.zeros((0, reader.input_dim), np.float32)
        self._context_length = self._position = 0

    def push(
        self, features: NDArray[np.floating], *, last: bool = False, pauses: Sequence[int] = ()
    ) -> Iterator[Posteriors]:
        self._features = np.concatenate([self._features, features], dtype=np.float32)
        while (remaining := len(self._features) - self._context_length) > (
            0 if last else self._size + RIGHT_CONTEXT_FRAMES
        ):
            start, is_final = self._context_length, remaining <= self._size + RIGHT_CONTEXT_FRAMES
            rows = range(start, start + (remaining if is_final else self._size))
            window = self._features[: rows.stop + RIGHT_CONTEXT_FRAMES]
            words = self._reader.compute_word_posteriors(window, rows, self._position - start)
            has_word = np.array([max(entry.words.values()) > entry.blank for entry in words])
            count = len(rows) if is_final else _find_window_boundary(has_word)
            # Endpointing needs character posteriors, so each word is represented by a space.
            letters = np.eye(CLASS_COUNT, dtype=np.float32)[np.where(has_word[:count], SPACE, BLANK)]
            words = [entry for entry in words[:count] if entry.blank < _MAX_BLANK_PROBABILITY]
            yield Posteriors(self._position, letters, words)
            self._context_length = min(start + count, LEFT_CONTEXT_FRAMES)
            self._position = self._position + count
            self._features = self._features[start + count - self._context_length :]


def _find_window_boundary(has_word: NDArray[np.bool_]) -> int:
    """The middle of the longest gap between words in the last third of the frames."""
    start = len(has_word) * 2 // 3
    edges = np.concatenate([[start], start + np.flatnonzero(has_word[start:]), [len(has_word)]])
    widest = np.diff(edges).argmax()
    return int(edges[widest : widest + 2].mean())
