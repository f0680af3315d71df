"""A language model's vocabulary, indexed by pronunciation (the letters that the character head emits)."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.text.letters import to_sounded_form


class Lexicon:
    """A sorted list with prefix lookup, which, unlike a trie, takes no time to build.

    Args:
        text: The words, sorted by pronunciation and separated by spaces. One string saves memory.
        unigrams: The words' unigram probabilities.
    """

    def __init__(self, text: str, unigrams: Floats) -> None:
        self.text, self.unigrams = text, unigrams
        self._pronunciations = tuple(
            to_sounded_form(text).split(" ")
        )  # the garbage collector skips a tuple of strings
        self._starts = np.flatnonzero(np.frombuffer(f" {text} ".encode("utf-16-le"), "<u2") == ord(" "))

    @classmethod
    def from_words(cls, words: Sequence[str], unigrams: Sequence[float]) -> "Lexicon":
        """Build a lexicon from unsorted words."""
        order = sorted(range(len(words)), key=lambda index: to_sounded_form(words[index]))
        return cls(" ".join(words[index] for index in order), np.array(unigrams, np.float32)[order])

    def get_spellings(self, pronunciation: str) -> list[str]:
        """Return the words that have this pronunciation."""
        matches = self._find_range(pronunciation)
        return self.text[self._starts.item(matches.start) : self._starts.item(matches.stop)].split()

    def get_unigram(self, pronunciation: str) -> float:
        """Return the total probability of the words that have this pronunciation."""
        return sum(self.unigrams[self._find_range(pronunciation)].tolist(), 0.0)

    def get_best_unigram(self, prefix: str) -> float:
        """Return the highest probability of a word whose pronunciation starts with `prefix`, or 0."""
        start = bisect_left(self._pronunciations, prefix)
        if start == len(self._pronunciations) or not self._pronunciations[start].startswith(prefix):
            return 0.0
        unigrams = self.unigrams[start : bisect_left(self._pronunciations, prefix + "\uffff", start)]
        return unigrams.item(unigrams.argmax())

    def list_words_by_frequency(self) -> list[str]:
        words = self.text.split()
        return [words[index] for index in np.argsort(-self.unigrams, kind="stable").tolist()]

    def _find_range(self, pronunciation: str) -> slice:
        start = end = bisect_left(self._pronunciations, pronunciation)
        while self._pronunciations[end : end + 1] == (pronunciation,):
            end += 1
        return slice(start, end)
