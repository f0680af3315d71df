"""Which words and recordings count as doubtful."""

from collections.abc import Iterable
from dataclasses import dataclass

from fa_eg2.transcript_data import Word

DOUBTFUL_CONFIDENCE = 0.75  # the page uses the same threshold


def is_doubtful(word: Word) -> bool:
    return word.confidence < DOUBTFUL_CONFIDENCE


@dataclass
class DoubtCounter:
    """Counts a recording's words without storing them."""

    word_count: int = 0
    doubtful_count: int = 0

    def add_words(self, words: Iterable[Word]) -> None:
        for word in words:
            self.word_count += 1
            self.doubtful_count += is_doubtful(word)

    @property
    def is_mostly_doubtful(self) -> bool:
        return 2 * self.doubtful_count > self.word_count
