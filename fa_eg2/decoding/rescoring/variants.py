"""The n-best list, represented as changes to the best hypothesis.

Most hypotheses of a long phrase differ from the best one at a single position. As changes, each position is
scored once, and winning changes at different positions can be combined.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from rapidfuzz.distance import Levenshtein, Prefix

from fa_eg2.decoding.base import Hypothesis, TimedWord
from fa_eg2.model.heads.rescoring import HypothesisEdit


@dataclass(frozen=True)
class Variant:
    """A hypothesis that has `words` in place of the best one's `replaced`, which begin at `start`."""

    start: int
    replaced: tuple[TimedWord, ...]
    words: tuple[TimedWord, ...]
    score: float  # the natural log of its odds against the best

    @property
    def end(self) -> int:
        return self.start + len(self.replaced)

    @cached_property
    def edits(self) -> list[HypothesisEdit]:
        """Its runs of changed words. Variants often have some in common."""
        new = get_word_texts(self.words)
        blocks = Levenshtein.opcodes(get_word_texts(self.replaced), new)
        runs = (
            list(run) for is_equal, run in groupby(blocks, lambda block: block.tag == "equal") if not is_equal
        )
        return [
            HypothesisEdit(
                self.start + run[0].src_start,
                self.start + run[-1].src_end,
                tuple(new[run[0].dest_start : run[-1].dest_end]),
            )
            for run in runs
        ]

    def is_contiguous_with(self, other: "Variant") -> bool:
        return self.start <= other.end and other.start <= self.end

    def apply_to(self, best: Sequence[TimedWord]) -> list[TimedWord]:
        return [*best[: self.start], *self.words, *best[self.end :]]


def build_variants(hypotheses: Sequence[Hypothesis]) -> list[Variant]:
    """Each distinct hypothesis after the first, in the order given."""
    best = hypotheses[0].words
    old, variants = get_word_texts(best), {}
    for words, score in hypotheses[1:]:
        if (new := tuple(get_word_texts(words))) not in variants:
            start = Prefix.similarity(old, new)
            suffix_length = Prefix.similarity(old[start:][::-1], new[start:][::-1])
            variants[new] = Variant(
                start, best[start : len(old) - suffix_length], words[start : len(new) - suffix_length], score
            )
    return [variant for variant in variants.values() if variant.replaced or variant.words]


def select_winning_variants(variants: Sequence[Variant]) -> list[Variant]:
    """Return the variants that outscore the best hypothesis and contiguous ones, in text order."""
    selected: list[Variant] = []
    for variant in sorted(variants, key=lambda variant: -variant.score):
        if variant.score > 0 and not any(map(variant.is_contiguous_with, selected)):
            selected.append(variant)
    return sorted(selected, key=lambda variant: variant.start)


def get_word_texts(words: Sequence[TimedWord]) -> list[str]:
    return [word.text for word in words]
