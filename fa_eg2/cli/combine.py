"""`fa-eg2 combine`."""

import argparse
import logging
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from fa_eg2._io.files import write_text
from fa_eg2._io.overwriting import check_output
from fa_eg2.cli import flags, reporting
from fa_eg2.errors import InputError

if TYPE_CHECKING:
    from fa_eg2.evaluation.combining.ensemble import SystemEnsemble
    from fa_eg2.evaluation.inputs.references import References

log = logging.getLogger(__name__)

_MAX_SYSTEMS = 32


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands, "combine", run_command, "ours.tsv theirs.jsonl third.tsv -o combined.tsv"
    )
    add = parser.add_argument
    add("hypotheses", nargs="+", type=Path, metavar="HYP", help="two or more systems, the best first")
    add(
        "--method",
        type=str.lower,
        choices=("rover", "weighted", "mbr"),
        help="default: rover, or weighted if there are weights",
    )
    add("-o", "--output", type=Path, metavar="FILE", help="write the result here (default: print it)")
    add("--test-set", type=Path, metavar="REF", help="references, to show whether combining helps")
    group = parser.add_argument_group("weights", "One for each HYP, in order. Word confidences need no flag.")
    add_weight_source = group.add_mutually_exclusive_group().add_argument
    add_weight_source("--dev-set", type=Path, metavar="REF", help="weigh by the WER on these clips")
    add_weight_source("--dev-wer", type=_parse_numbers, metavar="W,W", help="weigh by these WERs")
    add_weight_source("--weights", type=_parse_numbers, metavar="W,W", help="the weights themselves")
    group.add_argument(
        "--dev-hyps",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="transcripts of the dev set (default: in HYP)",
    )
    reporting.add_report_flags(parser)


def run_command(arguments: flags.Arguments) -> int:
    """Merge several systems' transcripts into one, as path<TAB>text lines."""
    from fa_eg2.evaluation.combining.ablation import run_ablation
    from fa_eg2.evaluation.combining.ensemble import SystemEnsemble
    from fa_eg2.evaluation.combining.mbr import combine_mbr
    from fa_eg2.evaluation.combining.rover import combine_rover
    from fa_eg2.evaluation.comparison import Comparison
    from fa_eg2.evaluation.inputs.hypotheses import read_systems
    from fa_eg2.evaluation.inputs.pairing import System, _select_ids, check_ids
    from fa_eg2.evaluation.inputs.references import References
    from fa_eg2.formats.writers import escape_control_characters

    _validate_arguments(arguments)
    outputs, vocabulary = reporting.create_outputs(arguments), reporting.resolve_vocabulary_path(arguments)
    inputs = [arguments.test_set, arguments.dev_set, arguments.known_words, *arguments.hypotheses]
    inputs += arguments.dev_hyps or ()
    outputs.check_paths([*inputs, arguments.output])
    if arguments.output:
        check_output(arguments.output, inputs, overwrite=arguments.overwrite)
    reporting.raise_gc_threshold()
    systems = read_systems(arguments.hypotheses)
    references = arguments.test_set and References.read(arguments.test_set)
    if references:
        outputs.check_texts(references)
        check_ids(references)
    ensemble = SystemEnsemble(systems, _select_ids(references, systems[0]) if references else ())
    _apply_weights(arguments, ensemble, references)
    method = combine_mbr if arguments.method == "mbr" else combine_rover
    combined = ensemble.combine(method)
    texts = dict(zip(ensemble.ids, combined, strict=True))
    lines = "".join(
        f"{escape_control_characters(name)}\t{text}\n" for name, text in texts.items() if text is not None
    )
    if arguments.output:
        write_text(arguments.output, lines)
    else:
        print(lines, end="", flush=True)
    if not references:
        return 0

    test_texts, measures = combined[: len(references.ids)], reporting.get_measures(arguments)
    if not references.is_blind:
        ablation = run_ablation(references, ensemble, method, combined, measures)
        ablation.individual.log_faults()
        print(ablation, file=sys.stderr)
        if arguments.report:
            name = "combined" + "+" * ("combined" in ensemble.names)
            all_systems = [
                System(name, test_texts),
                *(scored.system for scored in ablation.individual.scored),
            ]
            outputs.write_report(Comparison(references, all_systems, measures, vocabulary))
    return int(not outputs.write_submission(references, test_texts))


def _validate_arguments(arguments: flags.Arguments) -> None:
    system_count = len(arguments.hypotheses)
    has_weights = arguments.dev_set or arguments.dev_wer or arguments.weights
    if not 2 <= system_count <= _MAX_SYSTEMS:
        raise InputError(f"combining takes from 2 to {_MAX_SYSTEMS} transcript files")
    if any(
        values and len(values) != system_count
        for values in (arguments.dev_hyps, arguments.dev_wer, arguments.weights)
    ):
        raise InputError(
            f"--dev-hyps, --dev-wer and --weights take one value for each of the {system_count} systems"
        )
    if arguments.dev_hyps and not arguments.dev_set:
        raise InputError("--dev-hyps needs their references; name them with --dev-set")
    if (arguments.report or arguments.submission) and not arguments.test_set:
        raise InputError("--report and --submission need --test-set")
    if arguments.weights and not all(arguments.weights):
        raise InputError("weights must be above 0; to exclude a system, omit its file")
    if arguments.method == "rover" and has_weights:
        raise InputError("rover gives each system one vote; for weights, choose --method weighted or mbr")
    arguments.method = arguments.method or ("weighted" if has_weights else "rover")


def _apply_weights(
    arguments: flags.Arguments, ensemble: "SystemEnsemble", references: "References | None"
) -> None:
    from fa_eg2.evaluation.combining.weights import compute_wer_weights, measure_dev_rates

    error_rates = arguments.dev_wer
    if arguments.dev_set:
        files = arguments.dev_hyps or arguments.hypotheses
        error_rates = measure_dev_rates(
            arguments.dev_set, files, reporting.get_measures(arguments)[0], references
        )
    if weights := compute_wer_weights(error_rates) if error_rates else arguments.weights:
        ensemble.set_weights(weights)
    if arguments.method == "weighted" and not weights:
        ensemble.use_confidences()
    elif len(ensemble.names) == 2:
        log.warning("of two systems, the same one wins wherever they differ; add a third, or use confidences")


def _parse_numbers(text: str) -> list[float]:
    try:
        numbers = [float(part.strip(" %")) for part in text.replace("،", ",").split(",")]
    except ValueError:
        numbers = [math.nan]
    if not all(0 <= number < math.inf for number in numbers):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers such as 25.7,30.6")
    return numbers
