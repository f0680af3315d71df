"""Estimation of interpolated Kneser-Ney n-grams in bounded memory.

N-grams are partitioned by their penultimate word. An n-gram, its suffixes down to the bigram and all n-grams
that share their contexts then fall in one partition, so each partition is smoothed independently.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fa_eg2.text.packed import END, START, PackedText

Ints = NDArray[np.integer]
Reals = NDArray[Any]

PARTITION_TOKEN_COUNT = 4_000_000
_PRIOR_WEIGHT = 0.15  # interpolation weight of the word-frequency prior in the unigram distribution


@dataclass
class NgramEstimates:
    """N-grams of one order. `gain` is each one's contribution to the text's log-likelihood."""

    rows: Ints
    probability: Reals
    gain: Reals


@dataclass
class _NgramCounts:
    """A partition's distinct n-grams of one order. `suffix` indexes the next lower order."""

    rows: Ints
    context: Ints
    suffix: Ints
    occurrences: Ints
    weight: Reals  # `occurrences`, weighted by sentence

    def count_continuations(self, suffix_count: int) -> tuple[Ints, Reals]:
        """Return each suffix's continuation count, unweighted and weighted."""
        return np.bincount(self.suffix, minlength=suffix_count), np.bincount(
            self.suffix, self.weight / self.occurrences, suffix_count
        )


def estimate_unigrams(text: PackedText, vocabulary_size: int, prior: Reals | None) -> Reals:
    occurrences, weight = np.zeros(vocabulary_size, np.int64), np.zeros(vocabulary_size)
    for positions in _partition_positions(text):
        partition_occurrences, partition_weight = next(
            _count_ngrams(text, positions, vocabulary_size)
        ).count_continuations(vocabulary_size)
        occurrences, weight = occurrences + partition_occurrences, weight + partition_weight
    discounted, backoff_mass = _apply_discounts(occurrences, weight, np.zeros(vocabulary_size, np.int32))
    probability = discounted + backoff_mass / vocabulary_size
    return probability if prior is None else probability + _PRIOR_WEIGHT * (prior / prior.sum() - probability)


def estimate_ngrams(text: PackedText, unigram: Reals, order: int) -> Iterator[list[NgramEstimates]]:
    """Yield each partition's n-grams, from bigrams up to `order`."""
    for positions in _partition_positions(text):
        orders = list(islice(_count_ngrams(text, positions, len(unigram)), order - 1))
        estimates: list[NgramEstimates] = []
        for counts, higher_order in pairwise([*orders, None]):
            assert counts
            occurrences, weight = counts.occurrences, counts.weight
            if higher_order:
                starts_sentence = counts.rows[:, 0] == START
                contexts, continuation_weight = higher_order.count_continuations(len(occurrences))
                occurrences = np.where(starts_sentence, occurrences, contexts)
                weight = np.where(starts_sentence, weight, continuation_weight)
            discounted, backoff_mass = _apply_discounts(occurrences, weight, counts.context)
            backed_off = backoff_mass * (estimates[-1].probability if estimates else unigram)[counts.suffix]
            gain = counts.weight * np.log1p(discounted / backed_off)
            gain *= np.where(counts.occurrences > 1, 1, 0.25)  # singletons overestimate the gain
            estimates.append(NgramEstimates(counts.rows, discounted + backed_off, gain))
        for index in range(len(estimates) - 1, 0, -1):  # pruning must keep an n-gram's suffix
            np.maximum.at(estimates[index - 1].gain, orders[index].suffix, estimates[index].gain)
        yield estimates


def _partition_positions(text: PackedText) -> Iterator[Ints]:
    """Yield, for each partition, the token positions at which its n-grams end."""
    partition_count = -(-len(text.tokens) // PARTITION_TOKEN_COUNT)
    partition_by_word = np.arange(len(text.words), dtype=np.int32) % partition_count
    partition_by_word[END] = -1
    for partition in range(partition_count):
        is_in_partition = partition_by_word == partition
        offsets = range(0, len(text.tokens), PARTITION_TOKEN_COUNT)
        yield np.concatenate(
            [
                np.flatnonzero(is_in_partition[text.tokens[start : start + PARTITION_TOKEN_COUNT]])
                + start
                + 1
                for start in offsets
            ]
        )


def _count_ngrams(text: PackedText, positions: Ints, vocabulary_size: int) -> Iterator[_NgramCounts]:
    """Yield the counts of each order from bigrams up, extending the n-grams to the left."""
    weights = text.weights[text.starts.searchsorted(positions, "right") - 1]
    rows, context = np.arange(vocabulary_size, dtype=np.int32)[:, None], np.zeros(vocabulary_size, np.int64)
    index = text.tokens[positions].astype(np.int64)
    while True:
        is_inside_sentence = text.tokens[positions] != START
        positions, weights = positions[is_inside_sentence] - 1, weights[is_inside_sentence]
        keys, index, occurrences = np.unique(
            index[is_inside_sentence] * vocabulary_size + text.tokens[positions],
            return_inverse=True,
            return_counts=True,
        )
        suffix, first_word = (ids.astype(np.int32) for ids in np.divmod(keys, vocabulary_size))
        rows = np.column_stack([first_word, rows[suffix]])
        context = np.unique(context[suffix] * vocabulary_size + first_word, return_inverse=True)[1]
        yield _NgramCounts(rows, context, suffix, occurrences, np.bincount(index, weights))


def _apply_discounts(occurrences: Ints, weight: Reals, context: Ints) -> tuple[Reals, Reals]:
    """Return each n-gram's discounted probability, and its context's back-off mass."""
    discount = _estimate_discounts(occurrences)[occurrences.clip(max=3)] * weight / occurrences.clip(min=1)
    total = np.bincount(context, weight)[context]
    return (weight - discount) / total, np.bincount(context, discount)[context] / total


def _estimate_discounts(occurrences: Ints) -> Reals:
    """Chen and Goodman's discounts for counts of 0, 1, 2 and more."""
    n = np.bincount(occurrences.clip(max=5), minlength=6)[1:5].astype(float)
    if n.min() < 10:
        return np.array([0, 0.5, 1, 1.5])
    k = np.arange(1, 4)
    discounts = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return np.append(0, discounts.clip(0.1, k - 0.05))
