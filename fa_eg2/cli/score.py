"""`fa-eg2 score`."""

import json
from pathlib import Path

from fa_eg2.cli import flags, reporting
from fa_eg2.errors import InputError


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "score",
        run_command,
        "--test-set test.tsv ours.tsv theirs.tsv --report report.html",
        "--test-set corrected.srt talk.srt --rule numbers",
    )
    add = parser.add_argument
    add(
        "hypotheses",
        nargs="+",
        type=Path,
        metavar="HYP",
        help="one system's transcripts: a table, JSON, subtitles, text, or a directory",
    )
    add("--test-set", type=Path, required=True, metavar="REF", help="clips and their transcripts")
    add("--json", action="store_true", help="print every figure and id as JSON, in place of the tables")
    reporting.add_max_wer(parser)
    reporting.add_report_flags(parser)


def run_command(arguments: flags.Arguments) -> int:
    """Score and compare any systems' transcripts."""
    from fa_eg2.evaluation.comparison import Comparison
    from fa_eg2.evaluation.inputs.hypotheses import read_systems
    from fa_eg2.evaluation.inputs.pairing import check_ids, pair_transcripts
    from fa_eg2.evaluation.inputs.references import References
    from fa_eg2.evaluation.report.tables import format_summary

    if arguments.submission and len(arguments.hypotheses) > 1:
        raise InputError("a submission is one system's; name one file, or merge them with `fa-eg2 combine`")
    outputs, vocabulary = reporting.create_outputs(arguments), reporting.resolve_vocabulary_path(arguments)
    outputs.check_paths([arguments.test_set, arguments.known_words, *arguments.hypotheses])
    reporting.raise_gc_threshold()
    references = References.read(arguments.test_set)
    outputs.check_texts(references)
    check_ids(references)
    systems = [
        pair_transcripts(references, transcripts) for transcripts in read_systems(arguments.hypotheses)
    ]
    has_failed = not outputs.write_submission(references, systems[0].texts)
    if references.is_blind:
        return int(has_failed)

    comparison = Comparison(references, systems, reporting.get_measures(arguments), vocabulary)
    outputs.write_report(comparison)
    if arguments.json:
        text = json.dumps(comparison.to_dict(), ensure_ascii=False, indent=1)
    else:
        lines = (
            f"{scored.system.name}: " * (len(systems) > 1) + format_summary(comparison, scored)
            for scored in comparison.scored
        )
        text = "\n".join(lines) + reporting.format_tables(comparison)
    reporting.print_results(text, comparison)
    for scored in comparison.scored:
        has_failed |= reporting.exceeds_max_wer(arguments, scored.system.name, scored)
    return int(has_failed)
