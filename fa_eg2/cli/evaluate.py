"""`fa-eg2 eval`."""

import argparse
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fa_eg2.cli import flags, reporting
from fa_eg2.defaults import DOMAIN_LM_WEIGHT
from fa_eg2.errors import InputError

if TYPE_CHECKING:
    from fa_eg2.evaluation.runs import Evaluation, TestSetHypotheses
    from fa_eg2.evaluation.transcribers import Transcriber

log = logging.getLogger(__name__)

SMOKE_TEST = Path(__file__).parents[1] / "smoke" / "smoke.tsv"
_FA_EG2, _WHISPER = "fa-eg2", "faster-whisper"


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "eval",
        run_command,
        "--test-set test.tsv --out-dir results",
        "--test-set test.tsv --fast --report report.html",
    )
    add_source = parser.add_mutually_exclusive_group().add_argument
    add_source(
        "--test-set", type=Path, metavar="TSV", help="clips and their transcripts (default: the smoke test)"
    )
    add_source("--cache", type=Path, metavar="DIR", help="score cached tokens instead")
    add = parser.add_argument
    add("--splits", nargs="+", metavar="NAME", help="the cache's splits to score (default: test)")
    add(
        "--system",
        type=_parse_system,
        dest="peer",
        metavar="SYSTEM",
        help=f"{_FA_EG2} (the default), or {_WHISPER}:NAME with a size, a repository or a directory",
    )
    flags.add_output_directory(
        parser, "write the hypotheses and figures here, and resume from them", required=False
    )
    add("--no-resume", action="store_true", help="transcribe every clip again")
    add("--details", action="store_true", help="also print the tables of `score`; implied by --rule")
    add("--lm-only-if-asked", action="store_true", help=argparse.SUPPRESS)  # eval_wer_fa.py passes it
    reporting.add_max_wer(parser)
    flags.add_recognizer_flags(parser)
    flags.add_transcription_flags(parser)
    reporting.add_report_flags(parser)


def run_command(arguments: flags.Arguments) -> int:
    """Transcribe a test set as `transcribe` would, and measure the error rates."""
    from fa_eg2.evaluation.result_directory import ResultDirectory
    from fa_eg2.evaluation.runs import Evaluation

    _validate_arguments(arguments)
    test_set = arguments.test_set or SMOKE_TEST
    evaluation = Evaluation(
        reporting.get_measures(arguments),
        reporting.resolve_vocabulary_path(arguments, flags.resolve_model_path(arguments)),
        reporting.create_outputs(arguments),
        arguments.out and ResultDirectory(arguments.out),
        arguments.peer and "-".join([_WHISPER, Path(arguments.peer).name]),
    )
    inputs = [test_set, arguments.known_words, *flags.list_input_files(arguments)]
    evaluation.check_outputs(arguments.splits if arguments.cache else [test_set.stem], inputs)
    if arguments.cache:
        return max(
            _report_results(arguments, evaluation, hypotheses) for hypotheses in _decode_cache(arguments)
        )
    if arguments.peer and not arguments.out:
        log.info("With --out-dir, a run that is stopped can be resumed.")
    hypotheses = evaluation.transcribe(
        test_set, _create_transcriber(arguments), resume=not arguments.no_resume
    )
    exit_code = _report_results(arguments, evaluation, hypotheses)
    if not arguments.test_set:
        log.info(
            "These smoke-test clips are synthetic. They show that it runs, and are no measure of accuracy. "
            "For a real figure, make a table of your recordings with `path` and `text` columns, and run: "
            "fa-eg2 eval --test-set test.tsv"
        )
    return exit_code


def _validate_arguments(arguments: flags.Arguments) -> None:
    """Reject flags that would be ignored, because the results would then be misinterpreted."""
    if arguments.splits and not arguments.cache:
        raise InputError("--splits names parts of a token cache; give its directory with --cache")
    arguments.splits = [name for value in arguments.splits or ["test"] for name in value.split(",")]
    if len(arguments.splits) > 1 and (arguments.report or arguments.submission):
        raise InputError("--report and --submission take one split at a time")
    if arguments.numbers != "words" and (arguments.cache or arguments.peer):
        raise InputError(
            "--numbers does not work with --cache or --system; score with --rule numbers instead"
        )
    if arguments.accurate and arguments.cache:
        raise InputError("--accurate needs audio, but --cache holds one encoder's tokens; use --test-set")
    if arguments.accurate and arguments.peer:
        raise InputError(
            f"--accurate is a mode of {_FA_EG2}, and cannot be combined with --system {_WHISPER}"
        )
    lm_flags = (
        arguments.lm_path,
        arguments.lm_alpha,
        arguments.lm_beta,
        arguments.lm_beam,
        arguments.hotwords,
    )
    requests_lm = (
        arguments.fast or arguments.decoder == "fused" or any(value is not None for value in lm_flags)
    )
    fa_eg2_flags = (
        arguments.cache,
        arguments.model,
        arguments.model_dir,
        arguments.decoder,
        arguments.use_lm,
    )
    has_non_default_flags = requests_lm or arguments.lm_w2 != DOMAIN_LM_WEIGHT or arguments.device != "cpu"
    if arguments.peer and (has_non_default_flags or any(value is not None for value in fa_eg2_flags)):
        raise InputError(
            f"--cache and the model, device and decoding flags are fa-eg2's own, and not for {_WHISPER}"
        )
    if arguments.lm_only_if_asked and arguments.use_lm is None:
        arguments.use_lm = requests_lm or arguments.accurate


def _create_transcriber(arguments: flags.Arguments) -> "Transcriber":
    if arguments.peer:
        from fa_eg2.evaluation.baselines import FasterWhisper

        return FasterWhisper(arguments.peer, arguments.threads)

    from fa_eg2.evaluation.transcribers import RecognizerTranscriber
    from fa_eg2.model.directory import ModelDirectory

    def compute_fingerprint() -> object:
        spec = ModelDirectory.open(flags.resolve_model_path(arguments)).resolve_encoder_spec(
            arguments.model_dir
        )
        encoder = spec.fingerprint, arguments.device
        return (
            flags.compute_model_fingerprint(arguments),
            flags.compute_decoding_fingerprint(arguments),
            encoder,
        )

    settings = flags.build_decoding_kwargs(arguments) | ({"accurate": True} if arguments.accurate else {})
    return RecognizerTranscriber(
        partial(flags.load_recognizer, arguments),
        flags.build_transcription_options(arguments),
        settings,
        compute_fingerprint,
    )


def _decode_cache(arguments: flags.Arguments) -> Iterator["TestSetHypotheses"]:
    from fa_eg2.evaluation.runs import decode_cache

    splits = [arguments.cache / name for name in arguments.splits]
    model, decoding = flags.resolve_model_path(arguments), flags.build_decoding_kwargs(arguments)
    return decode_cache(splits, model, arguments.model_dir, decoding, flags.load_hotwords(arguments))


def _report_results(
    arguments: flags.Arguments, evaluation: "Evaluation", hypotheses: "TestSetHypotheses"
) -> int:
    """Write and print one test set's results. Returns the exit code."""
    from fa_eg2.evaluation.report.tables import format_summary

    name, has_failed = hypotheses.references.name, None in hypotheses.texts
    if comparison := evaluation.write_results(hypotheses):
        text = f"{name}: " * bool(arguments.cache) + format_summary(comparison, comparison.scored[0])
        show_details = arguments.details or arguments.rule or arguments.known_words
        reporting.print_results(
            text + reporting.format_tables(comparison) if show_details else text, comparison
        )
        has_failed |= reporting.exceeds_max_wer(arguments, name, comparison.scored[0])
    return int(has_failed)


def _parse_system(text: str) -> str:
    """Return NAME from `faster-whisper:NAME`, or an empty string for `fa-eg2`."""
    system_name, _, model = (part.strip() for part in text.partition(":"))
    if (system_name.lower().replace("_", "-"), bool(model)) not in ((_FA_EG2, False), (_WHISPER, True)):
        raise argparse.ArgumentTypeError(f"choose {_FA_EG2}, or {_WHISPER}:NAME as in {_WHISPER}:small")
    return model
