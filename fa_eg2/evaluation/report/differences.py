"""Transcripts against their references, word by word."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from fa_eg2.evaluation.metrics.confusion_network import build_confusion_network
from fa_eg2.evaluation.metrics.edits import WordEdit, align_words
from fa_eg2.evaluation.metrics.rules import Measure
from fa_eg2.evaluation.metrics.scores import NormalisedTexts

_CORRECT_KINDS = ("equal", "respace")
_EDGE_PUNCTUATION = re.compile(r"^\W+|[^\w\u064b-\u0655]+$")


@dataclass(frozen=True, slots=True)
class Change:
    """One edit, with the words of the reference and of the hypothesis as they were written."""

    kind: str  # as in `Edit`
    reference: str
    hypothesis: str


def list_changes(measure: Measure, reference: str, hypothesis: str) -> list[Change]:
    """Return one clip's words, aligned as `measure` aligns them."""
    normalise = measure.normalise
    reference_words = normalise.split_written_words(reference)
    hypothesis_words = normalise.split_written_words(hypothesis)
    return [
        _make_change(edit, reference_words, hypothesis_words)
        for edit in _align_similar_words(measure, *map(normalise.split_words, (reference, hypothesis)))
    ]


def find_top_confusions(
    measure: Measure, references: NormalisedTexts, hypotheses: NormalisedTexts, max_count: int
) -> list[tuple[Change, int]]:
    """Return the most frequent errors, each spelt as at its first occurrence."""
    normalise = measure.normalise
    counts: Counter[Change] = Counter()
    first_occurrence: dict[Change, tuple[int, WordEdit]] = {}
    for index, texts in enumerate(
        zip(references.get_normalised(normalise), hypotheses.get_normalised(normalise), strict=True)
    ):
        reference_words, hypothesis_words = map(str.split, texts)
        for edit in (
            _align_similar_words(measure, reference_words, hypothesis_words)
            if reference_words != hypothesis_words
            else ()
        ):
            if edit.kind not in _CORRECT_KINDS:
                counts[change := _make_change(edit, reference_words, hypothesis_words)] += 1
                first_occurrence.setdefault(change, (index, edit))

    split_written_words = cache(
        normalise.split_written_words
    )  # in one long transcript, every error has the same clip

    def restore_spelling(index: int, edit: WordEdit) -> Change:
        change = _make_change(
            edit,
            split_written_words(references.written[index]),
            split_written_words(hypotheses.written[index]),
        )
        return Change(
            change.kind,
            _EDGE_PUNCTUATION.sub("", change.reference),
            _EDGE_PUNCTUATION.sub("", change.hypothesis),
        )

    return [
        (restore_spelling(*first_occurrence[change]), count)
        for change, count in counts.most_common(max_count)
    ]


def _make_change(edit: WordEdit, reference_words: list[str], hypothesis_words: list[str]) -> Change:
    return Change(
        edit.kind,
        " ".join(reference_words[edit.start : edit.end]),
        " ".join(hypothesis_words[edit.first : edit.stop]),
    )


def _align_similar_words(
    measure: Measure, reference_words: list[str], hypothesis_words: list[str]
) -> Iterator[WordEdit]:
    """Yield a minimum-error alignment that pairs similar words."""
    edits = align_words(reference_words, hypothesis_words, plain=measure.plain and not measure.by_letter)
    for is_correct, group in groupby(edits, lambda edit: edit.kind in _CORRECT_KINDS):
        run = list(group)
        start, first = run[0].start, run[0].first
        reference_run = reference_words[start : run[-1].end]
        hypothesis_run = hypothesis_words[first : run[-1].stop]
        if (
            is_correct
            or len(reference_run) == len(hypothesis_run)
            or len(slots := build_confusion_network([reference_run, hypothesis_run])) > len(run)
        ):
            yield from run
            continue
        for word, other in slots:
            end, stop = start + bool(word), first + bool(other)
            yield WordEdit(
                "replace" if word and other else "delete" if word else "insert", start, end, first, stop
            )
            start, first = end, stop
