"""Splitting a long pair of transcripts into chunks that can be aligned independently.

Alignment time is the product of the two lengths. A plain word alignment is still fast, because it is
bit-parallel. It provides anchors, and the slow alignments (by character, or spacing-insensitive) run only
between them.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

_MIN_CHUNK_WORDS = 300  # a pair with fewer than twice as many is not split
_MIN_ANCHOR_WORDS = 4  # consecutive matches that make an anchor
_MAX_CHUNK_WORDS = 3000  # beyond this, any match is an anchor, except for character alignment
# Near a passage that one side lacks, the optimal alignment can deviate from the plain one in proportion to
# the passage's length. These are the matching words to leave on each side, per word of the passage. Character
# alignments deviate most, since almost any short text is a subsequence of a long one.
_CLEARANCE_FOR_WORDS, _CLEARANCE_FOR_LETTERS = 0.1, 2.0


def split_into_chunks(
    reference: Sequence[str], hypothesis: Sequence[str], *, by_letter: bool = False
) -> Iterator[tuple[slice, slice]]:
    """Yield corresponding slices of the two word lists, in order. Together they cover both."""
    cuts = [(0, 0), *_find_cuts(reference, hypothesis, by_letter), (len(reference), len(hypothesis))]
    return ((slice(start, end), slice(first, stop)) for (start, first), (end, stop) in pairwise(cuts))


def split_into_letter_chunks(
    reference: Sequence[str], hypothesis: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield the letters of each chunk of the two word lists, without spaces."""
    for reference_slice, hypothesis_slice in split_into_chunks(reference, hypothesis, by_letter=True):
        yield "".join(reference[reference_slice]), "".join(hypothesis[hypothesis_slice])


def _find_cuts(
    reference: Sequence[str], hypothesis: Sequence[str], by_letter: bool
) -> Iterator[tuple[int, int]]:
    if min(len(reference), len(hypothesis)) < 2 * _MIN_CHUNK_WORDS:
        return
    blocks = np.array(list(map(tuple, Levenshtein.editops(reference, hypothesis).as_matching_blocks())))
    clear = _find_clear_blocks(blocks, _CLEARANCE_FOR_LETTERS if by_letter else _CLEARANCE_FOR_WORDS)
    previous_cut = (0, 0)
    for (start, first, size), is_clear in zip(blocks.tolist(), clear.tolist(), strict=True):
        for middle in range(min(size, _MIN_CHUNK_WORDS) // 2, size, _MIN_CHUNK_WORDS):
            cut = start + middle, first + middle
            length = min(cut[0] - previous_cut[0], cut[1] - previous_cut[1])
            is_anchor = is_clear and size >= _MIN_ANCHOR_WORDS and length >= _MIN_CHUNK_WORDS
            if is_anchor or (length >= _MAX_CHUNK_WORDS and not by_letter):
                yield (previous_cut := cut)


def _find_clear_blocks(blocks: NDArray[np.int64], clearance: float) -> NDArray[np.bool_]:
    """Mark the matching blocks (rows of two starts and a size) that are far from every one-sided passage."""
    start, first, size = np.vstack([[0, 0, 0], blocks]).T
    matched, lead = np.cumsum(size) - size / 2, clearance * (start - first)
    clear = np.ones(len(size), bool)
    # A block is clear if `lead` differs from that of every other block by less than the matches between them.
    for height in (matched + lead, matched - lead):
        clear &= height >= np.maximum.accumulate(height)
        clear &= height <= np.minimum.accumulate(height[::-1])[::-1]
    return clear[1:]
