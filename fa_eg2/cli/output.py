"""Transcript output for commands: `-o`, `--format` and `--overwrite`."""

import argparse
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from fa_eg2._io.files import StrPath, encode_utf8, write_atomically
from fa_eg2._io.overwriting import check_output
from fa_eg2.cli import flags
from fa_eg2.cli.console import is_empty_file, print_chunks
from fa_eg2.cli.subtitle_flags import add_subtitle_flags
from fa_eg2.errors import InputError
from fa_eg2.formats import FORMATS, SubtitleOptions, get_format_from_suffix, render, render_text, writers
from fa_eg2.formats.registry import BYTE_ORDER_MARK
from fa_eg2.formats.speakers import remove_monologue_label
from fa_eg2.results import Transcript

log = logging.getLogger(__name__)

_MULTI_RECORDING_FORMATS = (None, "jsonl", "tsv")  # these include the path, so one file holds many


def add_output_flags(
    parser: argparse.ArgumentParser, default_format: str, *, allow_directory: bool = False
) -> None:
    """Add the flags that `TranscriptOutput` reads. `default_format` is shown in the help."""
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--out",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="write this file, in the format of its suffix; it may be repeated (default: standard output)",
    )
    if allow_directory:
        add(
            "--output-dir",
            "--out-dir",
            type=Path,
            metavar="DIR",
            help="write files for each input in this directory; finished ones are skipped",
        )
    add(
        "--format",
        type=_parse_formats,
        default=[],
        metavar="F[,F]",
        help=f"{', '.join(FORMATS)} (default: {default_format})",
    )
    add(
        "--overwrite",
        action="store_true",
        help="replace existing files" + ", and redo finished ones" * allow_directory,
    )
    add(
        "--no-highlight",
        action="store_false",
        dest="highlight",
        help="do not highlight doubtful words in docx",
    )
    add_subtitle_flags(parser)


def resolve_output_directory(arguments: flags.Arguments) -> Path | None:
    """Return the output directory, if any. `-o` is one if it has no suffix or is a directory."""
    directories = [arguments.output_dir] * bool(arguments.output_dir) + [
        *map(Path, filter(_is_directory, arguments.out))
    ]
    if directories and len(arguments.out) + bool(arguments.output_dir) > 1:
        raise InputError(
            f"{directories[0]} is a directory, so it must be the only output; --format chooses its files"
        )
    return directories[0] if directories else None


class TranscriptOutput:
    """The files of `-o`, or else stdout. Construct it before transcribing, since it validates the paths.

    Args:
        inputs: The files that the command reads, besides those of the shared flags.
        default_format: The format to print without `--format`. None selects `path<TAB>text`.
        is_batch: Whether more than one transcript will be written.

    Raises:
        InputError: A file would be overwritten, or the transcripts and formats do not match the paths.
    """

    def __init__(
        self,
        arguments: flags.Arguments,
        inputs: Iterable[StrPath],
        default_format: str | None = None,
        *,
        is_batch: bool = False,
    ) -> None:
        self.stdout, self._is_batch, self._overwrite = sys.stdout, is_batch, arguments.overwrite
        self._has_speakers = bool(
            getattr(arguments, "speakers", None) or getattr(arguments, "speaker_names", None)
        )
        self.subtitle_options = SubtitleOptions.from_mapping(vars(arguments))
        self._highlight = arguments.highlight
        paths = [Path(name).expanduser() for name in arguments.out if name != "-"]
        self.files = {path: _resolve_format(path, arguments.format) for path in paths}
        self.formats: list[str | None] = [*self.files.values()] or arguments.format or [default_format]
        extra_formats = set(arguments.format) - set(self.formats) if paths else arguments.format[1:]
        if extra_formats or (is_batch and not set(self.formats) <= set(_MULTI_RECORDING_FORMATS)):
            advice = (
                "name a directory for them with --output-dir" if "output_dir" in arguments else "repeat -o"
            )
            raise InputError(f"this makes several files; {advice}")
        if not paths and self.formats == ["docx"]:
            raise InputError("a Word file cannot be printed; name it, as in -o talk.docx")
        input_paths = [*inputs, *flags.list_input_files(arguments)]
        for index, path in enumerate(paths):
            check_output(path, [*input_paths, *paths[:index]], overwrite=arguments.overwrite)

    def write(self, transcripts: Iterable[Transcript], expected_count: int = 1) -> None:
        """Print each transcript as it arrives, or write the files after the last one.

        A single recording that failed produces no output. If it is incomplete, or fewer than `expected_count`
        transcripts arrived, the files are named `NAME.partial.FORMAT`.
        """
        nonempty = (
            transcript
            for transcript in transcripts
            if self._is_batch or transcript.segments or not transcript.error
        )
        if not self.files:
            self.print_text(self._format_chunks(nonempty, self.formats[0]))
        elif finished := list(nonempty):
            is_partial = len(finished) < expected_count if self._is_batch else bool(finished[0].error)
            for path, format_name in self.files.items():
                content = (
                    encode_utf8("".join(self._format_chunks(finished, format_name)))
                    if self._is_batch
                    else render(finished[0], format_name, self.subtitle_options, highlight=self._highlight)
                )
                self._write_file(path, content, is_partial)

    def write_saved(self, transcript: Transcript) -> None:
        """Write a transcript that was loaded from a file, under the given names even if it is incomplete."""
        if not self.files:
            self.print_text(self._format_chunks([transcript], self.formats[0]))
        for path, format_name in self.files.items():
            content = render(transcript, format_name, self.subtitle_options, highlight=self._highlight)
            self._write_file(path, content, is_partial=False)

    def print_text(self, chunks: Iterable[str]) -> None:
        """Print to standard output. A new file gets the format's byte order mark, but a pipe does not."""
        format_name = self.formats[0]
        if format_name and FORMATS[format_name].has_byte_order_mark and is_empty_file(self.stdout):
            chunks = (BYTE_ORDER_MARK * (index == 0) + chunk for index, chunk in enumerate(chunks))
        print_chunks(chunks, self.stdout)

    def _format_chunks(self, transcripts: Iterable[Transcript], format_name: str | None) -> Iterator[str]:
        if format_name == "tsv" and self._is_batch:
            yield writers.format_tsv_header(speakers=self._has_speakers)
        for transcript in transcripts:
            if format_name is None:
                yield from writers.write_path_and_text(
                    remove_monologue_label(transcript).segments, transcript.path
                )
            elif format_name == "tsv":
                yield from islice(
                    writers.write_tsv(transcript.segments, transcript.path), int(self._is_batch), None
                )
            else:
                yield render_text(transcript, format_name, self.subtitle_options)

    def _write_file(self, path: Path, content: bytes, is_partial: bool) -> None:
        """Write `content`, adding a number to the name if another process has created `path` meanwhile."""
        names = (
            f"{path.stem}{f'-{number}' * (number > 1)}{'.partial' * is_partial}{path.suffix}"
            for number in count(1)
        )
        may_overwrite = self._overwrite and not is_partial
        output_path = next(
            candidate
            for candidate in map(path.with_name, names)
            if may_overwrite or not os.path.lexists(candidate)
        )
        with write_atomically(output_path) as temporary_path:
            temporary_path.write_bytes(content)
        log.info("%s is in %s", "What could be transcribed" if is_partial else "The transcript", output_path)


def _is_directory(name: str) -> bool:
    return name != "-" and (name.endswith(("/", os.sep)) or os.path.isdir(name) or not Path(name).suffix)


def _resolve_format(path: Path, requested: Sequence[str]) -> str:
    """Return the format for `path`. `--format` applies to an unknown suffix and must match a known one."""
    if len(requested) == 1 and path.suffix[1:].lower() not in FORMATS:
        return requested[0]
    if requested and get_format_from_suffix(path) not in requested:
        raise InputError(
            f"{path} does not end in .{requested[0]}, which --format asks for; leave --format out"
        )
    return get_format_from_suffix(path)


def _parse_formats(text: str) -> list[str]:
    formats = list(
        dict.fromkeys(format_name.lstrip(".") for format_name in text.lower().replace(",", " ").split())
    )
    if not formats or not FORMATS.keys() >= set(formats):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(FORMATS)}")
    return formats
