"""Interpreting a cue's text with pysubs2, which gives all formats the markup of ASS."""

import re

from pysubs2 import SSAEvent, SSAFile

from fa_eg2._cue_markup import (
    HTML_TAG,
    OVERRIDE_BLOCK,
    STYLE_TAG,
    normalize_spaces,
    unescape_entities,
)
from fa_eg2.transcript_data import SourceCue

# pysubs2 drops all text between brackets or braces, and takes two timestamps in a line for a new cue.
_TAG_OR_AMBIGUOUS_CHARACTER = re.compile(rf"({HTML_TAG})|{OVERRIDE_BLOCK}|[<{{}}:]")
_OVERRIDE_BLOCK_OR_COMMENT = re.compile(r"\{[^{}]*\}")
_STYLE_OVERRIDE = re.compile(r"\\([ibu])([01])(?!\d)")
_DRAWING_OVERRIDE = re.compile(r"\\p[1-9]")
_RUBY_TEXT = re.compile(r"<rt>[^<>]*(?:</rt>)?")


def parse_cue_lines(cue: SourceCue, subtitle_format: str) -> tuple[str, ...]:
    """The displayed lines, in the form of `Segment.lines`. An ASS comment or drawing has none."""
    if subtitle_format != "ass":
        event = _parse_srt_text(cue.text)
    elif "Comment:" in cue.identifier or _DRAWING_OVERRIDE.search(cue.text):
        return ()
    else:
        event = SSAEvent(text=cue.text)
    event.text = _OVERRIDE_BLOCK_OR_COMMENT.sub(_convert_to_style_tags, event.text).replace("{", "&#123;")
    lines = map(str.strip, unescape_entities(event.plaintext).splitlines())
    visible_lines: list[str] = []
    pending_tags = ""  # from lines that have no text
    for line in lines:
        if strip_markup(line):
            visible_lines.append(pending_tags + line)
            pending_tags = ""
        else:
            pending_tags += "".join(STYLE_TAG.findall(line))
    return tuple(visible_lines)


def strip_markup(line: str) -> str:
    """The plain text of one of `Segment.lines`."""
    return normalize_spaces(STYLE_TAG.sub("", line))


def _parse_srt_text(text: str) -> SSAEvent:
    """WebVTT's markup is a superset of SRT's, so this parses both."""
    escaped_text = _TAG_OR_AMBIGUOUS_CHARACTER.sub(_normalize_token, _RUBY_TEXT.sub("", text))
    # pysubs2 removes a trailing number as the next cue's number, so it is given one to remove.
    block = f"00:00:00,000 --> 00:00:00,000\n{escaped_text}\n\n2\n"
    return SSAFile.from_string(block, format_="srt").events[0]


def _normalize_token(token: re.Match[str]) -> str:
    if len(token[0]) == 1:
        return f"&#{ord(token[0])};"
    if not (tag := token[1]):
        return token[0].replace(":", "")
    if tag.lower().startswith("<br"):
        return "\n"
    return tag.lower() if STYLE_TAG.fullmatch(tag.lower()) else ""


def _convert_to_style_tags(block: re.Match[str]) -> str:
    overrides = _STYLE_OVERRIDE.findall(block[0])
    return "".join(f"<{name}>" if value == "1" else f"</{name}>" for name, value in overrides)
