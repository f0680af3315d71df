"""The tabular formats. Each takes segments and the recording's name, and yields text as they arrive."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePath

from fa_eg2.formats.labels import add_speaker_label, collapse_whitespace
from fa_eg2.transcript_data import Segment


def write_path_and_text(segments: Iterable[Segment], path: str) -> Iterator[str]:
    """`path<TAB>text`, with the speaker's name wherever it changes."""
    yield escape_control_characters(path) + "\t"
    speaker = None
    for index, segment in enumerate(segments):
        changed, speaker = segment.speaker != speaker, segment.speaker
        yield " " * bool(index) + add_speaker_label(
            speaker if changed else None, collapse_whitespace(segment.text)
        )
    yield "\n"


def write_tsv(segments: Iterable[Segment], path: str) -> Iterator[str]:
    """The header, and then a row for each segment."""
    segments = iter(segments)
    first = list(islice(segments, 1))
    yield format_tsv_header(speakers=any(segment.speaker is not None for segment in first))
    for segment in chain(first, segments):
        speaker = [] if segment.speaker is None else [str(segment.speaker)]
        yield format_tsv_row(path, f"{segment.start:.3f}", f"{segment.end:.3f}", segment.text, *speaker)


def format_tsv_header(*, speakers: bool) -> str:
    return format_tsv_row("path", "start", "end", "text", *["speaker"] * speakers)


def format_tsv_row(*cells: str) -> str:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    return "\t".join(re.sub('^(?=[-=+@"].)', "'", escape_control_characters(cell)) for cell in cells) + "\n"


def escape_control_characters(text: str) -> str:
    """The text with its tabs, line breaks and other control characters escaped as in Python."""
    return re.sub("[\x00-\x1f\x7f\x85\u2028\u2029]", lambda control: repr(control[0])[1:-1], text)


def write_rttm(segments: Iterable[Segment], path: str) -> Iterator[str]:
    """NIST's format for who spoke when. Spaces separate its fields, so those in a name become `_`."""

    def format_field(text: str) -> str:
        return collapse_whitespace(text).replace(" ", "_") or "<NA>"

    recording = format_field(PurePath(path).stem)
    for segment in segments:
        speaker = f"speaker_{segment.speaker}" if isinstance(segment.speaker, int) else segment.speaker
        times = f"{segment.start:.3f} {segment.end - segment.start:.3f}"
        yield f"SPEAKER {recording} 1 {times} <NA> <NA> {format_field(speaker or '')} <NA> <NA>\n"
