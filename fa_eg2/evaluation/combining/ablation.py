"""Ablation of a system combination: its gain over the best system, and each system's contribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fa_eg2.evaluation.combining.candidate import CombinationMethod
from fa_eg2.evaluation.combining.ensemble import SystemEnsemble
from fa_eg2.evaluation.comparison import Comparison, Interval, compute_clip_interval
from fa_eg2.evaluation.inputs.pairing import System
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.rules import Measure
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, count_errors
from fa_eg2.evaluation.metrics.statistics import SIGNIFICANCE_LEVEL, compute_permutation_p_value
from fa_eg2.evaluation.report.tables import Table, format_interval, format_p_value, format_percent


@dataclass(frozen=True)
class CombinationAblation:
    """The systems alone and combined, and a paired test of the combination against the best of them."""

    individual: Comparison
    rates: dict[str, list[float]]  # by measure, for the combination, the oracle, and each one left out
    gain: float  # points of the first measure, over the best single system
    interval: Interval
    p: float

    @property
    def best(self) -> str:
        return self.individual.ranked[0].system.name

    @property
    def is_worthwhile(self) -> bool:
        return self.gain > 0 and self.p < SIGNIFICANCE_LEVEL

    def __str__(self) -> str:
        alone = [
            (scored.system.name, [counts.rate for counts in scored.error_counts])
            for scored in self.individual.scored
        ]
        rows = [[name, *map(format_percent, rates)] for name, rates in [*alone, *self.rates.items()]]
        labels = [measure.label for measure in self.individual.measures]
        table = Table("study", "Error rates, alone and combined", ["system", *labels], rows)
        if self.is_worthwhile:
            advice = "use the combination"
        else:
            reason = (
                "the difference is within noise" if self.p >= SIGNIFICANCE_LEVEL else "combining does harm"
            )
            advice = f"use {self.best} alone; {reason}"
        return (
            f"{table}\n\nGain over {self.best}: {self.gain:.1f} points of {labels[0]} "
            f"({format_interval(self.interval)}; p {format_p_value(self.p)})\nRecommended: {advice}."
        )


def run_ablation(
    references: References,
    ensemble: SystemEnsemble,
    method: CombinationMethod,
    combined: Sequence[str | None],
    measures: Sequence[Measure],
) -> CombinationAblation:
    """Score `combined`, the combination without each system, and the oracle (each clip's best transcript).

    The ensemble's first clips must be the test set's rows.
    """
    row_count = len(references.ids)
    systems: list[System] = [
        replace(system, texts=system.texts[:row_count]) for system in ensemble.get_systems()
    ]
    individual = Comparison(references, systems, measures)
    choices = np.argmin([scored.error_counts[0].errors for scored in individual.scored], axis=0).tolist()
    variants = {
        "combined": combined,
        "oracle": [systems[index].texts[clip] for clip, index in enumerate(choices)],
        **{
            f"without {name}": ensemble.combine(method, excluded_index=index)
            for index, name in enumerate(ensemble.names)
        },
    }
    counts_by_variant = {}
    for name, texts in variants.items():
        hypotheses = NormalisedTexts(texts[:row_count])
        counts_by_variant[name] = [
            count_errors(measure, individual.texts, hypotheses) for measure in measures
        ]
    best, combined_counts = individual.ranked[0].error_counts[0], counts_by_variant["combined"][0]
    error_differences = best.errors - combined_counts.errors
    rates = {
        name: [counts.rate for counts in error_counts] for name, error_counts in counts_by_variant.items()
    }
    return CombinationAblation(
        individual,
        rates,
        best.rate - combined_counts.rate,
        compute_clip_interval(error_differences, best.lengths),
        compute_permutation_p_value(error_differences),
    )
