"""The flags and the output that `eval`, `score` and `combine` share."""

import argparse
import gc
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from fa_eg2._io.files import StrPath
from fa_eg2.cli import flags
from fa_eg2.errors import InputError
from fa_eg2.evaluation.metrics.rules import DEFAULT_MEASURES, RULES, Measure

if TYPE_CHECKING:
    from fa_eg2.evaluation.comparison import Comparison, ScoredSystem
    from fa_eg2.evaluation.outputs import EvaluationOutputs

log = logging.getLogger(__name__)

_MAX_SPEAKER_ROWS = 10


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add(
        "--rule",
        type=_parse_rules,
        action="extend",
        metavar="R[,R]",
        help=f"{', '.join(RULES)} or all; the first ranks the systems (default: wer,strict,cer)",
    )
    add(
        "--known-words",
        type=Path,
        metavar="FILE",
        help="words or text for the OOV rate (default: the model's words)",
    )
    add(
        "--report", type=Path, metavar="FILE.html", help="write one offline page, with the clips' audio in it"
    )
    add("--submission", type=Path, metavar="FILE.zip", help="write predictions.txt, a line for each test row")
    add("--overwrite", action="store_true", help="replace files that fa-eg2 did not write")


def add_max_wer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-wer",
        type=float,
        metavar="PERCENT",
        help="exit with 1 if the WER (the first --rule) is above this",
    )


def get_measures(arguments: flags.Arguments) -> list[Measure]:
    """Return the measures of `--rule`, in the order given."""
    return list(dict.fromkeys(arguments.rule or DEFAULT_MEASURES))


def raise_gc_threshold() -> None:
    """Collect garbage less often. On a large test set it takes 25% of the time and frees nothing."""
    gc.set_threshold(200_000)


def create_outputs(arguments: flags.Arguments) -> "EvaluationOutputs":
    from fa_eg2.evaluation.outputs import EvaluationOutputs

    return EvaluationOutputs(arguments.report, arguments.submission, arguments.overwrite)


def resolve_vocabulary_path(arguments: flags.Arguments, model: StrPath | None = None) -> Path:
    """Return the path of `--known-words`, or else of the model's vocabulary."""
    from fa_eg2.evaluation.metrics.vocabulary import get_vocabulary_path

    if arguments.known_words and not arguments.known_words.exists():
        raise InputError(f"{arguments.known_words}: no such file")
    return arguments.known_words or get_vocabulary_path(model)


def format_tables(comparison: "Comparison") -> str:
    from fa_eg2.evaluation.report.tables import build_tables

    return "".join(f"\n\n{table}" for table in build_tables(comparison, _MAX_SPEAKER_ROWS))


def print_results(text: str, comparison: "Comparison") -> None:
    """Print `text`, then log the warnings, even if stdout is a closed pipe."""
    try:
        print(text, flush=True)
    finally:
        comparison.log_faults()


def exceeds_max_wer(arguments: flags.Arguments, name: str, scored: "ScoredSystem") -> bool:
    """Return whether the error rate of `scored` exceeds `--max-wer`, and log an error if so."""
    is_exceeded = arguments.max_wer is not None and not scored.error_counts[0].rate <= arguments.max_wer
    if is_exceeded:
        log.error("%s: the %s is above %g", name, get_measures(arguments)[0].label, arguments.max_wer)
    return is_exceeded


def _parse_rules(text: str) -> list[Measure]:
    names = [name.strip().lower() for name in text.split(",")]
    if not {*RULES, "all"} >= set(names):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(RULES)} and all")
    return [measure for name in names for rule in RULES if name in (rule, "all") for measure in RULES[rule]]
