"""Finding high-confidence matches between speech and text, by seeding, verifying and chaining."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

_SEED_LENGTH = 4  # letters at a word's start that must match exactly
_CONTEXT_LENGTH = 20  # letters on each side of a seed that are then compared
_MAX_ERROR_RATE = 0.45  # within that context; unrelated Persian has about 0.75
_MAX_CANDIDATES = 12  # text offsets tried for each seed, which keeps the time linear on repetitive text

Anchor = tuple[int, int]


def find_anchors(hypothesis: str, text: str, word_starts: Sequence[int]) -> list[Anchor]:
    """The longest chain of verified matches, as increasing offsets in `hypothesis` and in `text`.

    Args:
        hypothesis: The greedy transcript, as sounds with no spaces.
        text: The known text in the same form.
        word_starts: The sorted offsets of its words. Every anchor lies on one.
    """
    return _find_longest_chain(list(_find_matches(hypothesis, text, word_starts)))


def _find_matches(hypothesis: str, text: str, word_starts: Sequence[int]) -> Iterator[Anchor]:
    """By increasing `hypothesis` offset, then decreasing `text` offset, so a chain uses each once."""
    seed_index = defaultdict(list)
    for start in word_starts:
        seed_index[text[start : start + _SEED_LENGTH]].append(start)
    for offset in range(len(hypothesis) - _SEED_LENGTH + 1):
        if not (candidates := seed_index.get(hypothesis[offset : offset + _SEED_LENGTH])):
            continue
        nearest = bisect_left(candidates, offset * len(text) // len(hypothesis))
        first = max(min(nearest - _MAX_CANDIDATES // 2, len(candidates) - _MAX_CANDIDATES), 0)
        context = _get_context(hypothesis, offset)
        for text_offset in reversed(candidates[first : first + _MAX_CANDIDATES]):
            if Levenshtein.normalized_distance(context, _get_context(text, text_offset)) <= _MAX_ERROR_RATE:
                yield offset, text_offset


def _get_context(letters: str, offset: int) -> str:
    return letters[max(offset - _CONTEXT_LENGTH, 0) : offset + _SEED_LENGTH + _CONTEXT_LENGTH]


def _find_longest_chain(matches: list[Anchor]) -> list[Anchor]:
    """The longest subsequence with increasing text offsets, in O(n log n)."""
    tails: list[int] = []  # for each length, the smallest text offset at which a chain of that length ends
    lengths = []
    for _, text_offset in matches:
        lengths.append(length := bisect_left(tails, text_offset))
        tails[length : length + 1] = [text_offset]
    chain: list[Anchor] = []
    for match, length in zip(reversed(matches), reversed(lengths), strict=True):
        if length == len(tails) - len(chain) - 1:
            chain.append(match)
    return chain[::-1]
