"""Messages about what a transcript leaves out."""

from collections.abc import Iterator
from textwrap import shorten

from fa_eg2.formats.gaps import GapKind, find_gaps
from fa_eg2.formats.labels import format_clock_time
from fa_eg2.transcript_data import TranscriptData

# Damaged and incomplete audio is reported by `Transcript.error`.
_MESSAGES: dict[GapKind, str] = {
    "foreign_speech": "{start} to {end} is in another language and was left out; --language fa keeps it",
    "unmatched_speech": "{start} to {end} has speech that is not in the text",
    "no_speech": "no speech was detected",
}


def describe_omissions(transcript: TranscriptData) -> Iterator[str]:
    """One line for each gap in the speech, and for each passage of a script that is not in the segments."""
    for gap in find_gaps(transcript):
        if message := _MESSAGES.get(gap.kind):
            start, end = format_clock_time(gap.start), format_clock_time(gap.end)
            yield f"{transcript.path}: {message.format(start=start, end=end)}"
    for passage in transcript.unspoken_text:
        yield f"{transcript.path}: this text was not heard: {shorten(passage, 200, placeholder=' …')}"
