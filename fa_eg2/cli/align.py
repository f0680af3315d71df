"""`fa-eg2 align`."""

import logging
import sys
from pathlib import Path

from fa_eg2.cli import flags, output
from fa_eg2.formats.omissions import describe_omissions

log = logging.getLogger(__name__)

_DEFAULT_FORMAT = "srt"


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "align",
        run_command,
        "talk.mp4 script.docx -o talk.srt",
        "film.mkv out-of-step.srt -o film.srt",
    )
    parser.add_argument("audio", metavar="AUDIO", help="audio or video, or - for standard input")
    parser.add_argument(
        "text",
        type=Path,
        metavar="TEXT",
        help="its words: text, Markdown, Word, SRT, VTT, ASS or a JSON transcript",
    )
    output.add_output_flags(parser, _DEFAULT_FORMAT)
    flags.add_selection_flags(parser)
    flags.add_model_flags(parser)
    flags.add_encoder_flags(parser)


def run_command(arguments: flags.Arguments) -> None:
    """Time a known text against its recording: subtitles from a script, or new times for old subtitles."""
    from tqdm import tqdm

    from fa_eg2.audio.source import AudioSource
    from fa_eg2.formats.scripts import read_script
    from fa_eg2.recognizer import Recognizer

    destination = output.TranscriptOutput(arguments, [arguments.audio, arguments.text], _DEFAULT_FORMAT)
    script = read_script(arguments.text)
    audio = sys.stdin.buffer if arguments.audio == "-" else arguments.audio
    source = AudioSource(audio, selection=flags.build_selection(arguments), name=arguments.audio)
    encoder_kwargs = {name: getattr(arguments, name) for name in ("model_dir", "threads", "device")}
    recognizer = Recognizer.from_pretrained(
        flags.resolve_model_path(arguments), use_lm=False, fast=True, **encoder_kwargs
    )
    alignment = recognizer.create_alignment(source, script)
    with tqdm(unit="s", disable=None, leave=False, delay=0.5) as bar:

        def update_progress(done_seconds: float, total_seconds: float | None) -> None:
            bar.total = total_seconds and round(total_seconds)
            bar.update(round(done_seconds) - bar.n)

        transcript = alignment.build_transcript(alignment.iter_segments(update_progress))
    if alignment.error and not transcript.segments:
        raise alignment.error
    for line in describe_omissions(transcript):
        log.warning("%s", line)
    destination.write([transcript])
    if alignment.error:
        raise alignment.error
