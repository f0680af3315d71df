"""Matching a whole text to a whole recording, one block between anchors at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.fuzz import partial_ratio

from fa_eg2.pipeline.alignment.anchors import find_anchors
from fa_eg2.pipeline.alignment.peaks import SOUNDS, Peaks
from fa_eg2.pipeline.alignment.tokens import Token
from fa_eg2.pipeline.alignment.viterbi import (
    BETWEEN_SENTENCES,
    BETWEEN_WORDS,
    IN_WORD,
    NO_PEAK,
    match_letters,
)

_MIN_BLOCK_LETTERS = 120  # closer anchors are skipped, since each one might be wrong
_MAX_MATRIX_SIDE = 1500  # a block's score matrix has at most the square of this many cells
_CONTEXT_LETTERS = 4
_BASELINE_RATIO = 60  # the `partial_ratio`, in percent, of a short phrase in unrelated speech


@dataclass(frozen=True, slots=True)
class TokenMatch:
    """One token's alignment."""

    token: Token
    sounds: str  # the best-fitting pronunciation
    peaks: range  # from its first matched letter to its last; empty if none matched
    agreement: float  # from 0 to 1: the sum of its letters' probabilities, over its letters and insertions


def count_letters(matches: Iterable[TokenMatch]) -> int:
    return sum(len(match.sounds) for match in matches)


def compute_mean_agreement(matches: Sequence[TokenMatch]) -> float:
    """The mean of `TokenMatch.agreement`, weighted by letter count."""
    return sum(match.agreement * len(match.sounds) for match in matches) / max(count_letters(matches), 1)


def match_tokens(tokens: Sequence[Token], peaks: Peaks) -> list[TokenMatch]:
    """One match for each token. Their peak ranges are increasing and disjoint."""
    matches: list[TokenMatch] = []
    for (token_start, peak_start), (token_stop, peak_stop) in pairwise(_find_block_bounds(tokens, peaks)):
        ends_sentence = token_stop == len(tokens) or tokens[token_stop].starts_sentence
        block_tokens, block_peaks = tokens[token_start:token_stop], peaks[peak_start:peak_stop]
        matches += _match_block(block_tokens, block_peaks, peak_start, ends_sentence)
    return matches


def _find_block_bounds(tokens: Sequence[Token], peaks: Peaks) -> list[tuple[int, int]]:
    """The token index and peak index at which each block starts, followed by the two counts."""
    sounds = [token.default_sounds for token in tokens]
    token_indices = dict(zip(accumulate(map(len, sounds), initial=0), range(len(tokens)), strict=False))
    hypothesis, peak_indices = peaks.decode_greedy()
    anchors = find_anchors(hypothesis, "".join(sounds), list(token_indices))
    bounds, last_anchor = [(0, 0)], (0, 0)
    for anchor, next_anchor in pairwise([*anchors, (len(hypothesis), sum(map(len, sounds)))]):
        # An anchor is kept if the block would be long without it, as on each side of a large gap.
        if max(np.subtract(next_anchor, last_anchor)) > _MIN_BLOCK_LETTERS:
            bounds.append((token_indices[anchor[1]], int(peak_indices[anchor[0]])))
            last_anchor = anchor
    return [*bounds, (len(tokens), len(peaks))]


def _match_block(
    tokens: Sequence[Token], peaks: Peaks, peak_offset: int, ends_sentence: bool
) -> Iterator[TokenMatch]:
    """`peak_offset` is the index of the first of `peaks` in the whole recording."""
    hypothesis = peaks[_select_end_indices(len(peaks), _MAX_MATRIX_SIDE)].decode_greedy()[0]
    pronunciations = list(_select_pronunciations(tokens, hypothesis))
    bounds = list(accumulate(map(len, pronunciations), initial=0))
    letters = np.array([*map(SOUNDS.index, "".join(pronunciations))], np.intp)
    boundary_types = np.full(len(letters) + 1, IN_WORD)
    boundary_types[bounds] = BETWEEN_WORDS
    starts_sentence = [*(token.starts_sentence for token in tokens), ends_sentence]
    boundary_types[np.compress(starts_sentence, bounds)] = BETWEEN_SENTENCES

    # If both sides are long and no anchor was found, they can match only at their ends.
    max_count = max(_MAX_MATRIX_SIDE, _MAX_MATRIX_SIDE**2 // max(min(len(peaks), len(letters)), 1))
    rows, columns = _select_end_indices(len(peaks), max_count), _select_end_indices(len(letters), max_count)
    peak_indices = np.full(len(letters), NO_PEAK)
    row_indices = match_letters(peaks[rows], letters[columns], boundary_types[[*columns, -1]])
    peak_indices[columns[row_indices != NO_PEAK]] = rows[row_indices[row_indices != NO_PEAK]]

    is_matched = peak_indices != NO_PEAK
    probabilities, insertions = np.zeros(len(letters)), peaks.strengths
    probabilities[is_matched] = peaks.sounds[peak_indices[is_matched], letters[is_matched]]
    insertions[peak_indices[is_matched]] = 0
    for token, sounds, (start, stop) in zip(tokens, pronunciations, pairwise(bounds), strict=True):
        if token_peaks := [peak for peak in peak_indices[start:stop].tolist() if peak != NO_PEAK]:
            first, last = token_peaks[0], token_peaks[-1]
            agreement = probabilities[start:stop].sum() / (len(sounds) + insertions[first:last].sum())
            yield TokenMatch(
                token, sounds, range(peak_offset + first, peak_offset + last + 1), float(agreement)
            )
        else:
            yield TokenMatch(token, sounds, range(0), 0.0)


def _select_end_indices(count: int, max_count: int) -> NDArray[np.intp]:
    """All indices below `count` or, if they exceed `max_count`, the first and the last ones."""
    if count <= max_count:
        return np.arange(count)
    return np.r_[: max_count // 2, count - max_count // 2 : count]


def _select_pronunciations(tokens: Sequence[Token], hypothesis: str) -> Iterator[str]:
    """For each token, the pronunciation with the most matching letters less mismatching ones.

    Each is searched for with its context, or «دو ماه» would match the ordinal «دوم».
    """
    defaults = ["", *(token.default_sounds for token in tokens), ""]
    for previous, token, following in zip(defaults, tokens, defaults[2:], strict=False):
        left_context, right_context = previous[-_CONTEXT_LETTERS:], following[:_CONTEXT_LETTERS]
        phrases = {sounds: left_context + sounds + right_context for sounds in token.pronunciations}
        if len(phrases) == 1:
            yield token.default_sounds
        else:
            scores = {
                sounds: (partial_ratio(phrase, hypothesis) - _BASELINE_RATIO) * len(phrase)
                for sounds, phrase in phrases.items()
            }
            yield max(scores, key=scores.__getitem__)
