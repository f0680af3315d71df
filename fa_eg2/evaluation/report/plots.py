"""The report's bar charts, as figures for the template to draw."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fa_eg2.evaluation.comparison import Comparison, Interval
from fa_eg2.evaluation.report.tables import ERROR_KINDS

_RATE_BINS = (0, 25, 50, 75, 100)


@dataclass(frozen=True)
class Plot:
    """Percentages in groups. A group has one bar for each system, with its interval if there is one."""

    key: str
    title: str
    groups: dict[str, Sequence[tuple[float, Interval]]]

    @property
    def ticks(self) -> list[float]:
        """Round numbers from 0 to beyond the longest bar."""
        bars = (bar for group in self.groups.values() for bar in group)
        top = max(1.0, *(max(value, *(interval or (0,))) for value, interval in bars))
        unit = 10 ** math.floor(math.log10(top / 5))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if 5 * unit * multiple >= top)
        return [step * multiple for multiple in range(math.ceil(top / step) + 1)]


def build_plots(comparison: Comparison) -> Iterator[Plot]:
    """Yield plots of the rates, the error kinds, the rate by clip length, and the distribution over clips."""
    scored, measures = comparison.scored, list(enumerate(comparison.measures))
    label = comparison.measures[0].label
    yield Plot(
        "rates",
        "Error rates, with 95% intervals",
        {measure.label: [(s.rates[m].rate, s.rates[m].interval) for s in scored] for m, measure in measures},
    )
    for m, measure in [item for item in measures if item[1].plain][:1]:
        rates_by_kind = {
            kind: [100 * s.rates[m].kinds[kind] / s.rates[m].length for s in scored] for kind in ERROR_KINDS
        }
        yield _build_plot("kinds", f"What {measure.label} is made of", rates_by_kind)
    unit = "seconds" if "seconds" in comparison.breakdowns else "words"
    by_length = {
        group.name: [rate or 0 for rate in group.rates.values()] for group in comparison.breakdowns[unit]
    }
    yield _build_plot("length", f"{label} by length in {unit}", by_length)

    names = ["0", *(f"up to {top}" for top in _RATE_BINS[1:]), f"over {_RATE_BINS[-1]}"]
    bins = [
        np.searchsorted(_RATE_BINS, 100 * s.error_counts[0].errors / s.error_counts[0].lengths.clip(1))
        for s in scored
    ]
    distribution = {
        name: [100 * float((system_bins == index).mean()) for system_bins in bins]
        for index, name in enumerate(names)
    }
    yield _build_plot("spread", f"Share of clips, by their {label}", distribution)


def _build_plot(key: str, title: str, groups: dict[str, list[float]]) -> Plot:
    return Plot(key, title, {name: [(value, None) for value in values] for name, values in groups.items()})
