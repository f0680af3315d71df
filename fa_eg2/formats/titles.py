"""The title of a document, which names its recording."""

import re

from fa_eg2.formats.labels import collapse_whitespace, format_clock_time
from fa_eg2.transcript_data import TranscriptData

_PLACEHOLDER_NAMES = ("-", "<stdin>", "the audio", "the upload")  # of recordings that have no file name
_TITLE = re.compile(r"\(مدت \d+(?::\d\d){1,2}\)")
_MAX_TITLE_LENGTH = 500


def format_title(transcript: TranscriptData) -> str:
    """For example `رونوشت talk.m4a (مدت 12:34)`. It omits the directory, since documents are shared."""
    name = re.split(r"[/\\]", transcript.path)[-1]
    name = "" if name in _PLACEHOLDER_NAMES else name
    return collapse_whitespace(f"رونوشت {name} (مدت {format_clock_time(transcript.duration)})")


def is_title(line: str) -> bool:
    """Whether `line` has the duration as `format_title` writes it. The rest may have been edited."""
    return len(line) <= _MAX_TITLE_LENGTH and bool(_TITLE.search(line))
