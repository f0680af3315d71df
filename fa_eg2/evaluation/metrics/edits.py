"""Word alignment of a hypothesis with its reference, with or without sensitivity to spacing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from fa_eg2.evaluation.metrics.chunking import split_into_chunks, split_into_letter_chunks

MAX_RESPACED_WORDS = 3  # words that may be joined or split without an error
# A cost packs two numbers into one integer. The errors are in the high bits, so that they decide first.
# The low bits say where the path last forgave a spacing, so that it can be traced back with no table.
_ERROR_COST = 1 << 40


class WordEdit(NamedTuple):
    """Reference words `start:end` against hypothesis words `first:stop`."""

    kind: str  # equal, replace, delete, insert, or respace for the same letters in other words
    start: int
    end: int
    first: int
    stop: int


def align_words(
    reference: Sequence[str], hypothesis: Sequence[str], *, plain: bool = True
) -> Iterator[WordEdit]:
    """Yield a minimum-error alignment, word by word. Unless `plain` is set, spacing is not an error.

    Only a `respace` edit has several words on a side.
    """
    for respacing, start, end, first, stop in _split_at_respacings(reference, hypothesis, plain):
        for kind, i, i_end, j, j_end in Levenshtein.opcodes(
            reference[start:end], hypothesis[first:stop]
        ).as_list():
            row_step, column_step = int(i_end > i), int(j_end > j)
            for index in range(max(i_end - i, j_end - j)):
                row, column = start + i + index * row_step, first + j + index * column_step
                yield WordEdit(kind, row, row + row_step, column, column + column_step)
        if respacing:
            yield respacing


def compute_spacing_insensitive_distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """Return the word edit distance, in which two short runs of words match if they have the same letters."""
    return sum(
        Levenshtein.distance(reference[start:end], hypothesis[first:stop])
        for _, start, end, first, stop in _split_at_respacings(reference, hypothesis, plain=False)
    )


def compute_letter_distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """Return the edit distance between the letters of two word lists."""
    return sum(Levenshtein.distance(*pair) for pair in split_into_letter_chunks(reference, hypothesis))


def _split_at_respacings(
    reference: Sequence[str], hypothesis: Sequence[str], plain: bool
) -> Iterator[tuple[WordEdit | None, int, int, int, int]]:
    """Yield each respacing with the word ranges before it, and then the final ranges."""
    start = first = 0
    for reference_slice, hypothesis_slice in () if plain else split_into_chunks(reference, hypothesis):
        for kind, i, i_end, j, j_end in _find_respacings(
            reference[reference_slice], hypothesis[hypothesis_slice]
        ):
            edit = WordEdit(
                kind,
                reference_slice.start + i,
                reference_slice.start + i_end,
                hypothesis_slice.start + j,
                hypothesis_slice.start + j_end,
            )
            yield edit, start, edit.start, first, edit.first
            start, first = edit.end, edit.stop
    yield None, start, len(reference), first, len(hypothesis)


def _concatenate_runs(words: Sequence[str]) -> list[Sequence[str]]:
    """Return the concatenated letters of every run of one word, then of two, and so on."""
    runs = [words]
    for size in range(1, MAX_RESPACED_WORDS):
        runs.append(list(map(str.__add__, runs[-1], words[size:])))
    return runs


def _find_respacings(reference: Sequence[str], hypothesis: Sequence[str]) -> list[WordEdit]:
    """The respacings in an alignment with the fewest errors.

    This is the usual edit-distance table, with one more move: from one run of words to another with the
    same letters, at no cost. It is filled a row at a time, and only the last few rows are kept.
    """
    if Levenshtein.distance(reference, hypothesis, score_cutoff=1) <= 1:  # spacing alone makes two errors
        return []
    reference_runs, hypothesis_runs = _concatenate_runs(reference), _concatenate_runs(hypothesis)
    shared = set().union(*reference_runs).intersection(set().union(*hypothesis_runs))
    if not _has_respacing(reference_runs, hypothesis_runs, shared):
        return []
    starts = _index_runs(hypothesis_runs, shared)
    ramp = np.arange(len(hypothesis) + 1) * _ERROR_COST  # the cost of inserting the first k words
    rows = [ramp]
    # For each respacing that improved some cells: its reference words, its size in the hypothesis, and for
    # each of those cells the column that it came from and that path's previous mark.
    backpointers: list[tuple[int, int, int, NDArray[np.int64]]] = []
    for end in range(1, len(reference) + 1):
        row = rows[-1] + _ERROR_COST
        np.minimum(row[1:], row[:-1], out=row[1:])
        for back in range(1, len(rows) + 1):
            for size, firsts in starts.get(reference_runs[back - 1][end - back], {}).items():
                previous_costs = rows[-back][firsts]
                if back == size == 1:
                    row[firsts + 1] = np.minimum(row[firsts + 1], previous_costs)
                elif (is_better := previous_costs // _ERROR_COST < row[firsts + size] // _ERROR_COST).any():
                    backpointers.append(
                        (
                            end - back,
                            end,
                            size,
                            np.stack([firsts, previous_costs % _ERROR_COST])[:, is_better],
                        )
                    )
                    marks = len(backpointers) * len(ramp) + np.arange(is_better.sum())
                    row[firsts[is_better] + size] = (
                        previous_costs[is_better] // _ERROR_COST * _ERROR_COST + marks
                    )
        rows = [*rows[1 - MAX_RESPACED_WORDS :], np.minimum.accumulate(row - ramp) + ramp]
    edits, mark = [], int(rows[-1][-1]) % _ERROR_COST
    while mark:
        start, end, size, cells = backpointers[mark // len(ramp) - 1]
        first, mark = cells[:, mark % len(ramp)].tolist()
        edits.append(WordEdit("respace", start, end, first, first + size))
    return edits[::-1]


def _has_respacing(
    reference_runs: list[Sequence[str]], hypothesis_runs: list[Sequence[str]], shared: set[str]
) -> bool:
    """Whether any two runs have the same letters but start with different words. Most sentences have none."""
    first_words = {
        (run, word)
        for runs in (reference_runs, hypothesis_runs)
        for runs_of_size in runs
        for run, word in zip(runs_of_size, runs[0], strict=False)
        if run in shared
    }
    return len(first_words) > len(shared)


def _index_runs(runs: list[Sequence[str]], spellings: set[str]) -> dict[str, dict[int, NDArray[np.int64]]]:
    """Map each of `spellings` to the start indices of its runs, by run length."""
    starts: dict[str, dict[int, list[int]]] = defaultdict(dict)
    for size, runs_of_size in enumerate(runs, 1):
        for first, run in enumerate(runs_of_size):
            if run in spellings:
                starts[run].setdefault(size, []).append(first)
    return {run: {size: np.array(firsts) for size, firsts in sizes.items()} for run, sizes in starts.items()}
