"""A text corpus stored as int32 word ids."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fa_eg2.text.normalize import UNKNOWN

Sentence = tuple[Sequence[str], float]  # words, and the weight of their source

START, END = 1, 2
_MARKERS = (UNKNOWN, "<s>", "</s>")
_ARRAYS = ("tokens", "starts", "weights")
_BATCH_SIZE = 1 << 14  # sentences


@dataclass(frozen=True)
class PackedText:
    words: list[str]
    tokens: NDArray[np.int32]  # indexes of `words`; each sentence lies between START and END
    starts: NDArray[np.int64]  # offset of each sentence in `tokens`, followed by the total length
    weights: NDArray[np.float64]

    @classmethod
    def pack(cls, sentences: Iterable[Sentence]) -> Self:
        ids = defaultdict(count(len(_MARKERS)).__next__, zip(_MARKERS, count(), strict=False))
        tokens, starts, weights = array("i"), array("q", [0]), array("d")
        for words, weight in sentences:
            tokens.extend([START, *map(ids.__getitem__, words), END])
            starts.append(len(tokens))
            weights.append(weight)
        return cls(list(ids), np.asarray(tokens), np.asarray(starts), np.asarray(weights))

    @classmethod
    def load(cls, directory: Path) -> Self:
        arrays = (np.load(directory / f"{name}.npy", mmap_mode="r") for name in _ARRAYS)
        return cls((directory / "words.txt").read_text("utf-8").split(), *arrays)

    def save(self, directory: Path) -> None:
        (directory / "words.txt").write_text("\n".join(self.words), "utf-8")
        for name in _ARRAYS:
            np.save(directory / f"{name}.npy", getattr(self, name))

    def __iter__(self) -> Iterator[tuple[list[str], float]]:
        for tokens, starts, weights in self._iterate_batches():
            words = [self.words[token] for token in tokens.tolist()]
            for (start, end), weight in zip(pairwise(starts.tolist()), weights.tolist(), strict=True):
                yield words[start + 1 : end - 1], weight

    def count_words(self, *, weighted: bool = False) -> dict[str, float]:
        totals = np.zeros(len(self.words))
        for tokens, starts, weights in self._iterate_batches():
            totals += np.bincount(tokens, weights.repeat(np.diff(starts)) if weighted else None, len(totals))
        totals[[START, END]] = 0
        return {word: total for word, total in zip(self.words, totals.tolist(), strict=True) if total}

    def sample_spans(self, span_count: int, max_words: int, rng: np.random.Generator) -> Iterator[list[str]]:
        """Sample spans of sentences without unknown words, by weight. A larger `span_count` extends the same
        sample.
        """
        cumulative_weights = (
            self.weights * (np.minimum.reduceat(self.tokens, self.starts[:-1]) > 0)
        ).cumsum()
        draws, offsets = rng.random((span_count if cumulative_weights[-1] else 0, 2)).T
        for index, offset in zip(
            cumulative_weights.searchsorted(draws * cumulative_weights[-1], "right"), offsets, strict=True
        ):
            tokens = self.tokens[self.starts[index] + 1 : self.starts[index + 1] - 1].tolist()
            start = int(offset * (max(len(tokens) - max_words, 0) + 1))
            yield [self.words[token] for token in tokens[start : start + max_words]]

    def _iterate_batches(self) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.float64]]]:
        for first in range(0, len(self.weights), _BATCH_SIZE):
            starts = self.starts[first : first + _BATCH_SIZE + 1]
            yield (
                self.tokens[starts[0] : starts[-1]],
                starts - starts[0],
                self.weights[first : first + _BATCH_SIZE],
            )
