"""Word and character error rates."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from fa_eg2.errors import InputError
from fa_eg2.evaluation.metrics.chunking import split_into_letter_chunks
from fa_eg2.evaluation.metrics.edits import compute_spacing_insensitive_distance
from fa_eg2.evaluation.metrics.rules import DEFAULT_MEASURES, Measure, Normaliser
from fa_eg2.evaluation.metrics.statistics import Counts

MAX_TEXT_LENGTH = 600_000  # characters, or some twelve hours of speech


@dataclass(frozen=True)
class Scores:
    """Percentages. `wer` forgives spacing, `strict_wer` does not, `cer` ignores spaces."""

    wer: float
    strict_wer: float
    cer: float

    def __str__(self) -> str:
        return format_rates(DEFAULT_MEASURES, (self.wer, self.strict_wer, self.cer))


class NormalisedTexts:
    """One text for each clip, as written and under each normaliser."""

    def __init__(self, written: Iterable[str | None]) -> None:
        self.written = [text or "" for text in written]
        self._normalised: dict[Normaliser, list[str]] = {}

    def get_normalised(self, normalise: Normaliser) -> list[str]:
        """Return the normalised texts, computed once for each normaliser."""
        if normalise not in self._normalised:
            self._normalised[normalise] = list(map(normalise, self.written))
        return self._normalised[normalise]


@dataclass(frozen=True)
class ErrorCounts:
    """Each clip's errors and reference length under one measure."""

    errors: Counts
    lengths: Counts
    kinds: dict[str, int]  # substitutions, deletions and insertions in all, if the measure is plain

    @property
    def rate(self) -> float:
        """The errors in 100 reference units. Raises `InputError` if there are no such units."""
        if not self.lengths.any():
            raise InputError("the references hold no words to score against")
        return float(100 * self.errors.sum() / self.lengths.sum())


def count_errors(measure: Measure, references: NormalisedTexts, hypotheses: NormalisedTexts) -> ErrorCounts:
    """Count each clip's errors. The two must have a text for the same clips, in the same order."""
    errors, lengths = [], []
    kinds: list[str] = []
    for texts in zip(
        references.get_normalised(measure.normalise),
        hypotheses.get_normalised(measure.normalise),
        strict=True,
    ):
        reference, hypothesis = texts[0].split(), texts[1].split()
        lengths.append(sum(map(len, reference)) if measure.by_letter else len(reference))
        if reference == hypothesis:
            errors.append(0)
        elif measure.plain:
            pairs = (
                split_into_letter_chunks(reference, hypothesis)
                if measure.by_letter
                else [(reference, hypothesis)]
            )
            edits = [edit[0] for pair in pairs for edit in Levenshtein.editops(*pair).as_list()]
            errors.append(len(edits))
            kinds += edits
        else:
            errors.append(compute_spacing_insensitive_distance(reference, hypothesis))
    kind_counts = Counter(kinds)
    totals = {
        "substitutions": kind_counts["replace"],
        "deletions": kind_counts["delete"],
        "insertions": kind_counts["insert"],
    }
    return ErrorCounts(
        np.array(errors, np.int64), np.array(lengths, np.int64), totals if measure.plain else {}
    )


def check_length(text: str, location: object) -> None:
    """Raise `InputError`, naming `location`, for a transcript that is too long to score."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"{location}: a transcript is over {MAX_TEXT_LENGTH:,} characters; split the recording"
        )


def format_rates(measures: Iterable[Measure], rates: Iterable[float]) -> str:
    return "  ".join(f"{measure.label} {rate:.1f}" for measure, rate in zip(measures, rates, strict=True))


def compute_scores(references: Sequence[str], hypotheses: Sequence[str]) -> Scores:
    """Return the three default rates over all clips. Raises `InputError` if the references have no words."""
    texts = NormalisedTexts(references), NormalisedTexts(hypotheses)
    return Scores(*(count_errors(measure, *texts).rate for measure in DEFAULT_MEASURES))
