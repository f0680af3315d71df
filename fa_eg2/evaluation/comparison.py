"""Comparison of systems on one test set: error rates, significance tests, breakdowns and diagnostics."""

import heapq
import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from fa_eg2.evaluation.diagnostics import Fault, ResultValidator
from fa_eg2.evaluation.inputs.pairing import System
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.rules import Measure
from fa_eg2.evaluation.metrics.scores import ErrorCounts, NormalisedTexts, count_errors
from fa_eg2.evaluation.metrics.statistics import (
    Counts,
    apply_holm_correction,
    compute_bootstrap_interval,
    compute_permutation_p_value,
)
from fa_eg2.evaluation.metrics.vocabulary import OovSummary, OovWords

log = logging.getLogger(__name__)

FORMAT_VERSION = 1  # of `Comparison.to_dict`

_MIN_INTERVAL_CLIPS = 5  # a bootstrap over fewer clips is far too narrow
_MAX_PAIRWISE_SYSTEMS = 8  # with more systems, each is tested only against the best
_MAX_PROBED_CLIPS = 500  # recordings opened to read their duration
# Upper bounds of the clip length bins.
_WORD_COUNT_BINS = (2, 5, 10, 20, 50)
_DURATION_BINS = (3, 6, 10, 20, 30, 60)

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class ErrorRate:
    """One system's error rate under one measure, in percent, and the counts behind it."""

    rate: float
    interval: Interval
    errors: int
    length: int
    kinds: dict[str, int]


@dataclass(frozen=True)
class Difference:
    """A paired test of two systems under one measure.

    `points` is the rate of `worse` less that of `better`. The first measure decides which is which, so
    under another measure it may be negative.
    """

    better: str
    worse: str
    measure: str
    points: float
    interval: Interval
    p: float


@dataclass(frozen=True)
class ClipGroup:
    """A subset of the clips, and each system's error rate on it under the first measure."""

    name: str
    clips: int
    length: int
    rates: dict[str, float | None]


@dataclass(frozen=True)
class ScoredSystem:
    """One system's transcripts and error counts."""

    system: System
    texts: NormalisedTexts
    error_counts: list[ErrorCounts]  # one for each measure

    @cached_property
    def rates(self) -> list[ErrorRate]:
        return [
            ErrorRate(
                counts.rate,
                compute_clip_interval(counts.errors, counts.lengths),
                int(counts.errors.sum()),
                int(counts.lengths.sum()),
                counts.kinds,
            )
            for counts in self.error_counts
        ]


class Comparison:
    """Scores each system. All other results are computed lazily.

    Args:
        measures: The first ranks the systems and the clips, and is the one that is broken down by group.
        vocabulary: A word list or any text, for the out-of-vocabulary rate.

    Raises:
        InputError: The references have no words.
    """

    def __init__(
        self,
        references: References,
        systems: Sequence[System],
        measures: Sequence[Measure],
        vocabulary: Path | None = None,
    ) -> None:
        self.references, self.measures, self._vocabulary = references, measures, vocabulary
        self.texts = NormalisedTexts(references.texts)
        self.scored = list(map(self._score, systems))
        self.ranked = sorted(self.scored, key=lambda scored: scored.error_counts[0].rate)
        self._reference_texts = self.texts.get_normalised(measures[0].normalise)

    @cached_property
    def differences(self) -> list[Difference]:
        """The paired tests, with p-values corrected for multiple comparisons."""
        best, *others = self.ranked
        pairs = list(combinations(self.ranked, 2))
        pairs = pairs if len(others) < _MAX_PAIRWISE_SYSTEMS else [(best, other) for other in others]
        differences = []
        for index, measure in enumerate(self.measures):
            lengths = best.error_counts[index].lengths
            error_differences = [
                worse.error_counts[index].errors - better.error_counts[index].errors
                for better, worse in pairs
            ]
            for (better, worse), error_difference, p in zip(
                pairs,
                error_differences,
                apply_holm_correction(list(map(compute_permutation_p_value, error_differences))),
                strict=True,
            ):
                names = (better.system.name, worse.system.name)
                points = 100 * error_difference.sum() / lengths.sum()
                differences.append(
                    Difference(
                        *names,
                        measure.key,
                        float(points),
                        compute_clip_interval(error_difference, lengths),
                        p,
                    )
                )
        return differences

    @cached_property
    def faults(self) -> dict[str | None, list[Fault]]:
        """The faults of each system by its name, and those of the test set itself under None."""
        validator = ResultValidator(self._references_with_durations, self.texts, self.measures[0].normalise)
        faults: dict[str | None, list[Fault]] = {None: validator.check_references()}
        for scored in self.scored:
            faults[scored.system.name] = validator.check_system(scored.texts, scored.system.texts)
        return faults

    @cached_property
    def oov(self) -> tuple[OovSummary, dict[str, int]] | None:
        """The out-of-vocabulary words, and how many of them each system found."""
        if not self._vocabulary:
            return None
        normalise = self.measures[0].normalise
        words = OovWords(self._vocabulary, normalise, self._reference_texts)
        return words.summary, {
            scored.system.name: words.count_recognised(scored.texts.get_normalised(normalise))
            for scored in self.scored
        }

    @cached_property
    def breakdowns(self) -> dict[str, list[ClipGroup]]:
        """The clips grouped by length in `words` and, where those are known, by `seconds` and `speaker`."""
        speakers, seconds = self.references.speakers, self._references_with_durations.seconds
        breakdowns = {
            "words": self._group_by_size(
                (text.count(" ") + 1 for text in self._reference_texts), _WORD_COUNT_BINS, step=1
            )
        }
        if None not in seconds:
            breakdowns["seconds"] = self._group_by_size(
                (time or 0 for time in seconds), _DURATION_BINS, step=0
            )
        if any(speakers):
            groups = [
                self._build_group(name or "(none)", rows) for name, rows in _index_rows(speakers).items()
            ]
            breakdowns["speaker"] = sorted(groups, key=lambda group: (-group.length, group.name))
        return breakdowns

    def log_faults(self) -> None:
        for name, faults in self.faults.items():
            for fault in faults:
                log.warning("%s: %s", name or self.references.name, fault)

    def to_dict(self) -> dict[str, Any]:
        """Return all results, as `score --json` prints them."""
        summary, oov_found = self.oov or (None, {})
        systems = [
            {
                "name": scored.system.name,
                **{
                    measure.key: _flatten_rate(rate)
                    for measure, rate in zip(self.measures, scored.rates, strict=True)
                },
                "missing": scored.system.list_missing(self.references.ids),
                "extra": scored.system.extra,
                "duplicates": scored.system.repeated,
                "oov_found": oov_found.get(scored.system.name),
                "faults": list(map(asdict, self.faults[scored.system.name])),
            }
            for scored in self.scored
        ]
        return {
            "format_version": FORMAT_VERSION,
            "test_set": self.references.name,
            "clips": len(self.references.ids),
            "systems": systems,
            "differences": list(map(asdict, self.differences)),
            "oov": summary and asdict(summary),
            "breakdowns": {kind: list(map(asdict, groups)) for kind, groups in self.breakdowns.items()},
            "faults": list(map(asdict, self.faults[None])),
        }

    @cached_property
    def _references_with_durations(self) -> References:
        """The references with their durations. In a large set, only the clips with the longest texts are
        probed.
        """
        sizes = list(map(len, self._reference_texts))
        self.references.load_durations(
            heapq.nlargest(_MAX_PROBED_CLIPS, range(len(sizes)), key=sizes.__getitem__)
        )
        return self.references

    def _score(self, system: System) -> ScoredSystem:
        texts = NormalisedTexts(system.texts)
        return ScoredSystem(
            system, texts, [count_errors(measure, self.texts, texts) for measure in self.measures]
        )

    def _group_by_size(
        self, sizes: Iterable[float], upper_bounds: Sequence[int], step: int
    ) -> list[ClipGroup]:
        names = [
            *(f"{low + step}–{high}" for low, high in zip([0, *upper_bounds], upper_bounds, strict=False)),
            f"over {upper_bounds[-1]}",
        ]
        rows_by_bin = _index_rows(bisect_left(upper_bounds, size) for size in sizes)
        return [
            self._build_group(names[bin_index], rows_by_bin[bin_index]) for bin_index in sorted(rows_by_bin)
        ]

    def _build_group(self, name: str, rows: list[int]) -> ClipGroup:
        length = int(self.scored[0].error_counts[0].lengths[rows].sum())
        rates = {
            scored.system.name: float(100 * scored.error_counts[0].errors[rows].sum() / length)
            if length
            else None
            for scored in self.scored
        }
        return ClipGroup(name, len(rows), length, rates)


def compute_clip_interval(errors: Counts, lengths: Counts) -> Interval:
    """Return the 95% bootstrap interval of an error rate, or None if there are too few clips."""
    return compute_bootstrap_interval(errors, lengths) if len(errors) >= _MIN_INTERVAL_CLIPS else None


def _flatten_rate(rate: ErrorRate) -> dict[str, Any]:
    return {name: value for name, value in asdict(rate).items() if name != "kinds"} | rate.kinds


def _index_rows(keys: Iterable[Any]) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for index, key in enumerate(keys):
        rows[key].append(index)
    return rows
