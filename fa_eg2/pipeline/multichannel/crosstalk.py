"""Finding the words of a channel that belong to another channel's speaker."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from fa_eg2.results import Word
from fa_eg2.text.letters import fold

POWER_RATE = 10  # power measurements per second

_MAX_TIME_OFFSET_SECONDS = 0.25  # between the starts of one word in two channels
_MIN_SHARED_FRACTION = 0.1  # of the simultaneous words of two channels; fewer are equal by chance
_CROSSTALK_MARGIN_DB = 9.0  # above the median crosstalk level, a word belongs to the channel's own speaker
_DUPLICATE_MARGIN_DB = 5.0  # maximum rise above the median level difference of two channels with one voice
_EQUAL_LEVEL_DB = 1.0  # a smaller level difference counts as none


class Channel:
    """One channel's words, and its power at `POWER_RATE` from `offset` seconds on."""

    def __init__(self, words: list[Word], powers: Sequence[float], offset: float) -> None:
        self.words, self._powers, self._offset = words, powers, offset
        self._starts, self._ends = [word.start for word in words], [word.end for word in words]

    def find_simultaneous_words(self, word: Word) -> list[Word]:
        """This channel's words that overlap another channel's `word`."""
        first_index = bisect_left(self._ends, word.start - _MAX_TIME_OFFSET_SECONDS)
        return self.words[first_index : bisect_right(self._starts, word.end + _MAX_TIME_OFFSET_SECONDS)]

    def has_word(self, word: Word) -> bool:
        """Whether this channel has another channel's `word` at the same time."""
        return any(
            _normalize_text(word) == _normalize_text(candidate)
            and abs(word.start - candidate.start) <= _MAX_TIME_OFFSET_SECONDS
            for candidate in self.find_simultaneous_words(word)
        )

    def measure_level(self, word: Word) -> float:
        """This channel's energy during `word`, in decibels."""
        first, last = (int((time - self._offset) * POWER_RATE) for time in (word.start, word.end))
        return float(10 * np.log10(sum(self._powers[first : last + 1]) + 1e-12))


def find_crosstalk(channels: Sequence[Channel]) -> list[set[Word]]:
    """For each channel, the words to remove. A duplicate, such as one side of a stereo track, loses all."""
    index_pairs = list(permutations(range(len(channels)), 2))
    duplicates: set[int] = set()
    for index, other_index in reversed(index_pairs):  # of two equal channels, the first is kept
        if other_index not in duplicates and _is_duplicate(channels[index], channels[other_index]):
            duplicates.add(index)
    crosstalk = [set(channel.words if index in duplicates else ()) for index, channel in enumerate(channels)]
    for index, other_index in index_pairs:
        if duplicates.isdisjoint((index, other_index)):
            crosstalk[index] |= _find_leaked_words(
                channels[index], channels[other_index], index > other_index
            )
    return crosstalk


def _is_duplicate(channel: Channel, other: Channel) -> bool:
    """Whether `channel` has the speech of `other` at a constant, not higher level, and none of its own."""
    if not channel.words or 2 * sum(map(other.has_word, channel.words)) < len(channel.words):
        return False
    differences = [channel.measure_level(w) - other.measure_level(w) for w in other.words + channel.words]
    median = float(np.median(differences[: len(other.words)]))
    return median <= _EQUAL_LEVEL_DB and max(differences) <= median + _DUPLICATE_MARGIN_DB


def _find_leaked_words(channel: Channel, other: Channel, loses_ties: bool) -> set[Word]:
    """The words of `channel` that are the speaker of `other`, attenuated.

    Words that both channels have at the same time give the crosstalk level. Other words at that level are
    misrecognised crosstalk, and louder ones are overlapping speech.
    """
    differences = {
        word: channel.measure_level(word) - other.measure_level(word)
        for word in channel.words
        if other.find_simultaneous_words(word)
    }
    quieter_words = [word for word, level in differences.items() if level < 0 or (level == 0 and loses_ties)]
    shared_words = list(filter(other.has_word, quieter_words))
    if len(shared_words) <= _MIN_SHARED_FRACTION * len(quieter_words):
        return set()
    threshold = np.median([differences[word] for word in shared_words]) + _CROSSTALK_MARGIN_DB
    return {*shared_words, *(word for word in quieter_words if differences[word] < threshold)}


def _normalize_text(word: Word) -> str:
    return fold(word.text).rstrip(".،؟")
