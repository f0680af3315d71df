"""`fa-eg2 transcribe`."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from fa_eg2.cli import flags, output
from fa_eg2.errors import InputError
from fa_eg2.formats import FORMATS, SubtitleOptions, serialize_segment, writers
from fa_eg2.results import Segment

if TYPE_CHECKING:
    from fa_eg2.batch.job import TranscriptionJob
    from fa_eg2.batch.tasks import TranscriptionTask

log = logging.getLogger(__name__)

_PARTIAL_WIDTH = 70  # characters of a partial segment, so that it stays on one line


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "transcribe",
        run_command,
        "note.ogg",
        "interview.m4a --speakers 2 -o interview.docx",
        "videos --format srt,txt --output-dir subtitles",
    )
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="audio or video, a directory, a pattern such as *.wav, a manifest, or - for standard input",
    )
    add("--audio", nargs="+", action="extend", default=[], metavar="INPUT", help="the same as INPUT")
    output.add_output_flags(parser, "path<TAB>text, or txt in a directory", allow_directory=True)
    flags.add_transcription_flags(parser)
    flags.add_selection_flags(parser, allow_each_channel=True)
    add = parser.add_argument_group("live").add_argument
    add("--live", action="store_true", help="show words as they are spoken into a pipe")
    add(
        "--raw-rate",
        type=flags.parse_positive_int,
        metavar="HZ",
        help="standard input is bare 16-bit mono PCM",
    )
    flags.add_recognizer_flags(parser)
    flags.add_distributed_flags(parser)


def run_command(arguments: flags.Arguments) -> int:
    """Transcribe recordings into text, subtitles or a Word file."""
    from fa_eg2.batch.inputs import find_recordings
    from fa_eg2.batch.tasks import create_tasks

    names, output_directory = arguments.inputs + arguments.audio, output.resolve_output_directory(arguments)
    _validate_arguments(arguments, names)
    if arguments.live and arguments.accurate:
        log.warning("--accurate has no effect with --live: live transcription uses the first model alone")
        arguments.accurate = False
    if "rttm" in (*arguments.format, *(Path(name).suffix[1:].lower() for name in arguments.out)):
        arguments.speakers = arguments.speakers or (None if arguments.speaker_names else "auto")
    split_channels = arguments.channel == flags.EACH_CHANNEL
    has_speakers = bool(arguments.speakers or arguments.speaker_names)
    tasks = create_tasks(
        find_recordings(names),
        flags.build_selection(arguments),
        split_channels=split_channels,
        speakers=has_speakers,
    )
    inputs = [*map(Path, names), *(task.clip.path for task in tasks if task.clip)]
    destination = (
        None if output_directory else output.TranscriptOutput(arguments, inputs, is_batch=len(tasks) > 1)
    )

    with redirect_stdout(sys.stderr):  # Ray logs to stdout
        job = _create_job(arguments)
        if output_directory:
            _write_to_directory(arguments, job, tasks, output_directory, inputs)
        elif destination:
            _write_output(arguments, job, tasks, destination)
    if len(tasks) > 1 or output_directory:
        log.info("%s", job.format_summary())
    return job.exit_code


def _validate_arguments(arguments: flags.Arguments, names: list[str]) -> None:
    if not names:
        raise InputError("name a recording, a directory or a manifest, or - for standard input")
    writes_files = arguments.out or arguments.output_dir
    if arguments.live and (len(names) > 1 or writes_files or arguments.channel == flags.EACH_CHANNEL):
        raise InputError("--live takes one input and one channel, and prints to standard output")
    if arguments.ray and (arguments.live or "-" in names):
        raise InputError("--ray takes files that the cluster can read, and no live or standard input")
    has_selection = arguments.channel or arguments.track or arguments.start or arguments.end
    if arguments.raw_rate and (names != ["-"] or has_selection):
        raise InputError("--raw-rate takes all of standard input: `-`, and no --channel, --start or --end")


def _create_job(arguments: flags.Arguments) -> "TranscriptionJob":
    from fa_eg2.batch.job import TranscriptionJob

    transcription_options = flags.build_transcription_options(arguments)
    doubt_advice = _get_doubt_advice(arguments)
    if arguments.ray:
        from fa_eg2.batch.ray_job import RayJob

        cluster = flags.create_cluster(arguments)
        return RayJob(
            flags.create_recognizer_loader(arguments),
            transcription_options,
            cluster,
            doubt_advice=doubt_advice,
        )
    return TranscriptionJob(
        cache(flags.create_recognizer_loader(arguments)),
        transcription_options,
        live=arguments.live,
        raw_rate=arguments.raw_rate,
        doubt_advice=doubt_advice,
    )


def _get_doubt_advice(arguments: flags.Arguments) -> str:
    """Return the end of the warning about a mostly doubtful recording: the flags that give fewer errors."""
    from fa_eg2.model.directory import ModelDirectory

    if (
        arguments.accurate
        or arguments.live
        or not ModelDirectory.open(flags.resolve_model_path(arguments)).accurate
    ):
        return ", or transcribe it again without --fast" * arguments.fast
    conflicts = {
        "--fast": arguments.fast,
        "--no-lm": arguments.use_lm is False,
        "--decoder words": arguments.decoder == "words",
    }
    replaced_flags = " and ".join(flag for flag, is_set in conflicts.items() if is_set)
    return ", or transcribe it again with --accurate" + f" instead of {replaced_flags}" * bool(replaced_flags)


def _write_to_directory(
    arguments: flags.Arguments,
    job: "TranscriptionJob",
    tasks: list["TranscriptionTask"],
    path: Path,
    inputs: list[Path],
) -> None:
    from fa_eg2.batch.outputs import OutputDirectory

    settings = (
        flags.compute_model_fingerprint(arguments),
        flags.compute_decoding_fingerprint(arguments),
        job.options.get_cache_key(),
    )
    output_directory = OutputDirectory(
        path,
        settings,
        [*inputs, *flags.list_input_files(arguments)],
        overwrite=arguments.overwrite,
        subtitle_options=SubtitleOptions.from_mapping(vars(arguments)),
        highlight=arguments.highlight,
    )
    job.write_outputs(tasks, output_directory, arguments.format or ["txt"], arguments.shard)


def _write_output(
    arguments: flags.Arguments,
    job: "TranscriptionJob",
    tasks: list["TranscriptionTask"],
    destination: output.TranscriptOutput,
) -> None:
    """Write to files or stdout. A single recording is streamed, if its format allows."""
    format_name = destination.formats[0] or ("txt" if arguments.live else None)
    shard_tasks = tasks[arguments.shard]
    writer = (
        FORMATS[format_name].bind_options(destination.subtitle_options).writer
        if format_name
        else writers.write_path_and_text
    )
    if arguments.live and format_name == "jsonl":
        writer = _format_updates
    # The Markdown title needs the duration, and a monologue can be detected only at its end.
    needs_transcript = not arguments.live and (format_name == "md" or job.options.speakers)
    if (
        destination.files
        or arguments.ray
        or needs_transcript
        or not writer
        or len(tasks) > 1
        or not shard_tasks
    ):
        destination.write(job.generate_transcripts(shard_tasks), len(shard_tasks))
        return
    segments = job.generate_segments(
        shard_tasks[0], mark_gaps=format_name is not None and FORMATS[format_name].is_document
    )
    if writer is not _format_updates and arguments.live:
        segments = _filter_final_segments(segments)
    if (first_segments := list(islice(segments, 1))) or not job.exit_code:  # a failure prints nothing
        destination.print_text(writer(chain(first_segments, segments), shard_tasks[0].label))


def _format_updates(segments: Iterable[Segment], _path: str) -> Iterator[str]:
    """Yield a JSON line for each partial or final segment."""
    for segment in segments:
        yield json.dumps({"final": segment.final, **serialize_segment(segment)}, ensure_ascii=False) + "\n"


def _filter_final_segments(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Yield the final segments, and print partial ones to stderr, each overwriting the previous one."""
    is_terminal = sys.stderr.isatty()
    for segment in segments:
        if is_terminal:
            partial_text = "" if segment.final else segment.text[-_PARTIAL_WIDTH:]
            print(f"\r{partial_text:{_PARTIAL_WIDTH}}\r", end="", file=sys.stderr, flush=True)
        elif not segment.final:
            print("…", segment.text, file=sys.stderr, flush=True)
        if segment.final:
            yield segment
