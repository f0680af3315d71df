"""Aligning several transcripts into slots, each with one word or a gap from every system."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from fa_eg2.evaluation.metrics.edits import align_words

Slot = list[str]  # a gap is ""
_Link = tuple[int | None, int | None]  # a slot and a word, either of which may go without the other

# Alignment costs.
_GAP_COST = 1.0  # for a slot without a word, or a word without a slot
_SHARED_GAP_COST = 0.5  # for skipping a slot in which another system has a gap too
_SUBSTITUTION_COST = (
    0.8  # for a word that the slot lacks, and up to as much again the less it is like those there
)
_AGREEMENT_BONUS = 0.01  # taken off for each system that has the same word in the slot

_MAX_UNANCHORED_CELLS = 900  # cells in the largest table that is filled without looking for anchors
_MAX_CELLS = 90_000  # between two anchors; a larger stretch gets a plain alignment
_ANCHOR_MARGIN = 1  # matching words on either side of an anchor


def build_confusion_network(transcripts: Sequence[Sequence[str]]) -> list[Slot]:
    """Align each list of words with all those before it. Item k of every slot, in turn, is transcript k."""
    slots = [[word] for word in transcripts[0]]
    for depth, words in enumerate(transcripts[1:], 1):
        slots = [
            [*([""] * depth if s is None else slots[s]), "" if w is None else words[w]]
            for s, w in _align_to_slots(slots, words)
        ]
    return slots


def _align_to_slots(slots: list[Slot], words: Sequence[str]) -> Iterator[_Link]:
    start = first = 0
    for s, w in _find_anchors(slots, words):
        yield from _align_range(slots, words, range(start, s), range(first, w))
        yield s, w
        start, first = s + 1, w + 1
    yield from _align_range(slots, words, range(start, len(slots)), range(first, len(words)))


def _find_anchors(slots: list[Slot], words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the interiors of matching runs in a long transcript. They bound the table size."""
    if len(slots) * len(words) > _MAX_UNANCHORED_CELLS:
        for start, first, size in Levenshtein.opcodes(_get_majority_words(slots), words).as_matching_blocks():
            yield from (
                (start + index, first + index) for index in range(_ANCHOR_MARGIN, size - _ANCHOR_MARGIN)
            )


def _align_range(
    slots: list[Slot], words: Sequence[str], slot_range: range, word_range: range
) -> Iterator[_Link]:
    slots, words = slots[slot_range.start : slot_range.stop], words[word_range.start : word_range.stop]
    links = (
        _align_unweighted(slots, words)
        if len(slots) * len(words) > _MAX_CELLS
        else _align_weighted(slots, words)
    )
    return ((None if s is None else slot_range[s], None if w is None else word_range[w]) for s, w in links)


def _align_unweighted(slots: list[Slot], words: Sequence[str]) -> list[_Link]:
    """Align by plain edit distance, for a long range without anchors."""
    return [
        (None if edit.kind == "insert" else edit.start, None if edit.kind == "delete" else edit.first)
        for edit in align_words(_get_majority_words(slots), words)
    ]


def _align_weighted(slots: list[Slot], words: Sequence[str]) -> list[_Link]:
    """Return the minimum-cost alignment, by dynamic programming."""
    if len(slots) == len(words) and all(map(list.__contains__, slots, words)):
        return [(index, index) for index in range(len(words))]
    skip_costs = [_SHARED_GAP_COST if "" in slot else _GAP_COST for slot in slots]
    table = [[_GAP_COST * index for index in range(len(words) + 1)]]
    for slot, skip_cost in zip(slots, skip_costs, strict=True):
        previous_row, row, slot_words = table[-1], [table[-1][0] + skip_cost], set(slot) - {""}
        for index, word in enumerate(words):
            cost = min(previous_row[index + 1] + skip_cost, row[index] + _GAP_COST)
            if word in slot_words:
                cost = min(cost, previous_row[index] - _AGREEMENT_BONUS * slot.count(word))
            elif previous_row[index] + _SUBSTITUTION_COST < cost:
                distance = min(Levenshtein.normalized_distance(word, other) for other in slot_words)
                cost = min(cost, previous_row[index] + _SUBSTITUTION_COST * (1 + distance))
            row.append(cost)
        table.append(row)
    links: list[_Link] = []
    s, w = len(slots), len(words)
    while s or w:
        if s and table[s][w] == table[s - 1][w] + skip_costs[s - 1]:
            links.append((s := s - 1, None))
        elif w and table[s][w] == table[s][w - 1] + _GAP_COST:
            links.append((None, w := w - 1))
        else:
            links.append((s := s - 1, w := w - 1))
    return links[::-1]


def _get_majority_words(slots: list[Slot]) -> list[str]:
    """Return the most frequent word of each slot."""
    return [max(filter(None, slot), key=slot.count) for slot in slots]
