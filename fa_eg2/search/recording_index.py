"""One recording's search index: its sparse character posteriors and its transcript, and their byte format.

Format version 1 is a header (`_HEADER`) and a body: the frames (`FRAME_DTYPE`), the words (`WORD_DTYPE`),
and the words' text in UTF-8, each followed by a line feed. All numbers are little-endian.
"""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from fa_eg2._io.versions import check_format_version
from fa_eg2.decoding.biasing.sparse_frames import FRAME_DTYPE, SparseFrames, sparsify_posteriors
from fa_eg2.errors import InputError
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.results import Word

FORMAT_VERSION = 1
WORD_DTYPE = np.dtype([("start_ms", "<u4"), ("end_ms", "<u4"), ("confidence", "u1")])  # confidence of 255

_MAGIC = b"FAEG2IDX"
_HEADER = struct.Struct("<8sIIIIQ")  # magic, version, duration_ms, frame count, word count, XXH3 of the body


@dataclass(frozen=True, eq=False)
class RecordingIndex:
    """`words` is in order of time, and `text` has a line for each of them."""

    duration_ms: int
    frames: SparseFrames
    words: NDArray[np.void]
    text: str

    def to_bytes(self) -> bytes:
        body = self.frames.tobytes() + self.words.tobytes() + self.text.encode()
        counts = self.duration_ms, len(self.frames), len(self.words)
        return _HEADER.pack(_MAGIC, FORMAT_VERSION, *counts, xxhash.xxh3_64_intdigest(body)) + body

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `InputError` for data that is damaged or in a newer format."""
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise InputError("the data is not a search index")
        _, version, duration_ms, frame_count, word_count, checksum = _HEADER.unpack_from(data)
        check_format_version(version, FORMAT_VERSION, "the search index")
        body = memoryview(data)[_HEADER.size :]
        try:
            frames = np.frombuffer(body, FRAME_DTYPE, frame_count)
            words = np.frombuffer(body, WORD_DTYPE, word_count, frames.nbytes)
            text = str(body[frames.nbytes + words.nbytes :], "utf-8")
        except ValueError:
            raise InputError("the search index is damaged: its sections do not match its header") from None
        has_valid_text = text.count("\n") == word_count and text[-1:] in "\n"
        if not has_valid_text or xxhash.xxh3_64_intdigest(body) != checksum:
            raise InputError("the search index is damaged: its checksum or word count is wrong")
        return cls(duration_ms, frames, words, text)


class IndexBuilder:
    """Collects a recording's index while it is transcribed. Its channels may be added one after another."""

    def __init__(self) -> None:
        self._frame_blocks: list[bytes] = []
        self._words: list[Word] = []

    def add_posteriors(self, posteriors: Posteriors, get_seconds: Callable[[int], float]) -> None:
        """`get_seconds` maps a frame index to the time of its sound in the recording."""
        row_indices, frames = sparsify_posteriors(posteriors.letters)
        frames["time_ms"] = [
            _to_milliseconds(get_seconds(posteriors.start + row)) for row in row_indices.tolist()
        ]
        self._frame_blocks.append(frames.tobytes())

    def add_words(self, words: Iterable[Word]) -> None:
        self._words += words

    def build_index(self, duration: float) -> RecordingIndex:
        """`duration` is the seconds of audio that were read."""
        words = sorted(self._words, key=attrgetter("start"))
        records = [
            (_to_milliseconds(word.start), _to_milliseconds(word.end), round(word.confidence * 255))
            for word in words
        ]
        return RecordingIndex(
            _to_milliseconds(duration),
            np.frombuffer(b"".join(self._frame_blocks), FRAME_DTYPE),
            np.array(records, WORD_DTYPE),
            "".join(f"{word.text}\n" for word in words),
        )


def _to_milliseconds(seconds: float) -> int:
    return max(round(seconds * 1000), 0)
