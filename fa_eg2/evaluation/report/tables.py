"""A comparison as tables, for the terminal and for the report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fa_eg2.evaluation.comparison import Comparison, Difference, Interval, ScoredSystem
from fa_eg2.evaluation.metrics.scores import format_rates
from fa_eg2.evaluation.metrics.statistics import SIGNIFICANCE_LEVEL
from fa_eg2.formats.writers import escape_control_characters

ERROR_KINDS = ("substitutions", "deletions", "insertions")


@dataclass(frozen=True)
class Table:
    """Cells of text. The first `label_column_count` columns align left, and the rest right."""

    key: str
    title: str
    header: list[str]
    rows: list[list[str]]
    label_column_count: int = 1

    def __str__(self) -> str:
        rows = [list(map(escape_control_characters, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = (
            "  ".join(
                cell.ljust(width) if index < self.label_column_count else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        )
        return "\n".join([escape_control_characters(self.title), *lines])


def format_summary(comparison: Comparison, scored: ScoredSystem) -> str:
    """Format one system's rates on one line."""
    texts = scored.system.texts
    rates = format_rates(comparison.measures, (counts.rate for counts in scored.error_counts))
    return f"{rates}  ({len(texts)} clips, {texts.count(None)} missing)"


def build_tables(comparison: Comparison, max_speakers: int) -> Iterator[Table]:
    """Yield the tables of rates, paired tests, out-of-vocabulary words and breakdowns."""
    yield _build_rate_table(comparison)
    if comparison.differences:
        yield _build_difference_table(comparison)
    if comparison.oov:
        summary, recognised_counts = comparison.oov
        total = sum(summary.words.values())
        title = (
            f"Out of vocabulary (OOV): {summary.rate:.1f}% of reference words are not in {summary.vocabulary}"
        )
        yield Table(
            "oov",
            title,
            ["system", "found"],
            [[name, f"{n} of {total}"] for name, n in recognised_counts.items()],
        )
    measure, names = comparison.measures[0], [scored.system.name for scored in comparison.scored]
    for kind, groups in comparison.breakdowns.items():
        shown = groups[:max_speakers] if kind == "speaker" else groups
        title = f"{measure.label} by {kind if kind == 'speaker' else f'length in {kind}'}"
        yield Table(
            kind,
            title + f": the {len(shown)} of {len(groups)} who say most" * (len(shown) < len(groups)),
            [
                "length" if kind == "words" else kind,
                "clips",
                "letters" if measure.by_letter else "words",
                *names,
            ],
            [
                [_truncate_name(g.name), str(g.clips), str(g.length), *map(format_percent, g.rates.values())]
                for g in shown
            ],
        )


def format_percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1f}"


def format_interval(interval: Interval) -> str:
    return "{:.1f} to {:.1f}".format(*interval) if interval else "too few clips"


def format_p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _build_rate_table(comparison: Comparison) -> Table:
    rows = [
        [scored.system.name, measure.label, format_percent(rate.rate), format_interval(rate.interval)]
        + [
            str(count)
            for count in (rate.errors, rate.length, *(rate.kinds.get(kind, "-") for kind in ERROR_KINDS))
        ]
        for scored in comparison.scored
        for measure, rate in zip(comparison.measures, scored.rates, strict=True)
    ]
    return Table(
        "rates", "Error rates", ["system", "rule", "%", "95% interval", "errors", "of", *ERROR_KINDS], rows, 2
    )


def _build_difference_table(comparison: Comparison) -> Table:
    labels = {measure.key: measure.label for measure in comparison.measures}
    rows = [
        [
            d.better,
            d.worse,
            labels[d.measure],
            f"{d.points:.1f}",
            format_interval(d.interval),
            format_p_value(d.p),
            _format_verdict(d),
        ]
        for d in _sort_by_pair(comparison.differences)
    ]
    header = ["system", "against", "rule", "points ahead", "95% interval", "p", "verdict"]
    return Table("differences", "Paired tests", header, rows, 3)


def _sort_by_pair(differences: list[Difference]) -> Iterable[Difference]:
    order = {
        pair: index for index, pair in enumerate(dict.fromkeys((d.better, d.worse) for d in differences))
    }
    return sorted(differences, key=lambda d: order[d.better, d.worse])


def _format_verdict(difference: Difference) -> str:
    winner = difference.better if difference.points > 0 else difference.worse
    return "within noise" if difference.p >= SIGNIFICANCE_LEVEL else f"{winner} is better"


def _truncate_name(name: str) -> str:
    """Common Voice names a speaker with 128 characters."""
    return name if len(name) <= 32 else name[:31] + "…"
