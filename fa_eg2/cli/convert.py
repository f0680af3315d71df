"""`fa-eg2 convert`."""

import logging
from dataclasses import replace
from pathlib import Path

from fa_eg2.cli import flags, output
from fa_eg2.errors import InputError
from fa_eg2.formats.speakers import assign_speaker_names, list_speakers, parse_speaker_names
from fa_eg2.results import Transcript

log = logging.getLogger(__name__)

_DEFAULT_FORMAT = "txt"


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "convert",
        run_command,
        "talk.json -o talk.docx",
        'talk.json --speaker-names "A,B" --numbers digits -o talk.md',
        "talk.json --max-line-count 1 -o talk.srt",
    )
    parser.add_argument("transcript", type=Path, metavar="JSON", help="a transcript in the json format")
    output.add_output_flags(parser, _DEFAULT_FORMAT)
    add = parser.add_argument_group("the transcript").add_argument
    add("--speaker-names", metavar="A,B", help="names for the speakers, in the order that they first speak")
    add("--numbers", type=str.lower, choices=["digits"], help="write numbers in digits (default: as saved)")


def run_command(arguments: flags.Arguments) -> None:
    """Write a saved transcript in another format, without the recording or a model."""
    input_path = arguments.transcript.expanduser()
    if input_path.suffix.lower() not in (".json", ".jsonl") and input_path.is_file():
        with input_path.open("rb") as file:
            if b"{" not in file.read(16):
                raise InputError(
                    f"{input_path} is not a JSON transcript; `fa-eg2 transcribe AUDIO -o NAME.json` saves one"
                )
    destination = output.TranscriptOutput(arguments, [input_path], _DEFAULT_FORMAT)
    transcript = Transcript.load(input_path)
    if arguments.speaker_names:
        transcript = _rename_speakers(transcript, parse_speaker_names(arguments.speaker_names))
    if "rttm" in destination.formats and transcript.segments and not list_speakers(transcript.segments):
        raise InputError(f"{input_path} has no speakers, which rttm needs; transcribe with --speakers")
    if arguments.numbers:
        from fa_eg2.pipeline.postprocessing.saved_digits import convert_to_digits

        transcript = replace(transcript, segments=convert_to_digits(transcript.segments))
    if transcript.error:
        log.warning("%s is incomplete: %s", input_path, transcript.error)
    elif transcript.is_silent:
        log.warning("%s has no speech", input_path)
    destination.write_saved(transcript)


def _rename_speakers(transcript: Transcript, names: tuple[str, ...]) -> Transcript:
    segments, speaker_count = transcript.segments, len(list_speakers(transcript.segments))
    if segments and not speaker_count:
        if len(names) > 1:
            raise InputError(
                "the transcript has no speakers to name; transcribe the recording with --speakers"
            )
        segments = tuple(replace(segment, speaker=1) for segment in segments)
    elif unused_names := names[speaker_count:]:
        log.warning("the transcript has %d speakers, so %s is unused", speaker_count, ", ".join(unused_names))
    return replace(transcript, segments=assign_speaker_names(segments, names))
