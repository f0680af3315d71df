"""A transcript as plain text, Markdown or HTML."""

import html
import re
from collections.abc import Iterable, Iterator

from fa_eg2.formats.bidi import RIGHT_TO_LEFT_MARK, add_direction_marks, starts_right_to_left
from fa_eg2.formats.gaps import insert_gap_segments
from fa_eg2.formats.labels import add_speaker_label, collapse_whitespace
from fa_eg2.formats.paragraphs import group_paragraphs
from fa_eg2.formats.speakers import remove_monologue_label
from fa_eg2.formats.titles import format_title
from fa_eg2.transcript_data import Segment, TranscriptData

_MARKDOWN_MARKUP = re.compile(r"[\\`*_\[\]<>&~$=^|]")


def write_plain_text(segments: Iterable[Segment], _path: str) -> Iterator[str]:
    """A line for each segment."""
    return (
        add_speaker_label(segment.speaker, collapse_whitespace(segment.text)) + "\n" for segment in segments
    )


def write_markdown(segments: Iterable[Segment], _path: str) -> Iterator[str]:
    """The paragraphs, without a title, since that needs the recording's duration."""
    for index, paragraph in enumerate(group_paragraphs(segments)):
        speaker = f"**{_escape_markdown(paragraph.speaker)}:** " if paragraph.speaker else ""
        line = f"{paragraph.time} {speaker}{_escape_markdown(paragraph.text)}"
        line = paragraph.text if paragraph.is_gap else line
        yield "\n" * bool(index) + RIGHT_TO_LEFT_MARK * (not starts_right_to_left(line)) + line + "\n"


def render_plain_text(transcript: TranscriptData) -> str:
    return "".join(write_plain_text(insert_gap_segments(transcript), transcript.path))


def render_markdown(transcript: TranscriptData) -> str:
    body = "".join(write_markdown(insert_gap_segments(transcript), transcript.path))
    return f"# {_escape_markdown(format_title(transcript))}\n\n{body}"


def render_html(transcript: TranscriptData) -> str:
    """A right-to-left HTML fragment for notebooks."""
    elements = [f"<h4>{_escape_html(format_title(transcript))}</h4>"]
    for paragraph in group_paragraphs(insert_gap_segments(remove_monologue_label(transcript))):
        speaker = f"<b>{_escape_html(paragraph.speaker)}:</b> " if paragraph.speaker else ""
        text = _escape_html(paragraph.text)
        elements.append(
            f"<p><i>{text}</i></p>" if paragraph.is_gap else f"<p>{paragraph.time} {speaker}{text}</p>"
        )
    # The two classes stop Jupyter from reading text between dollar signs as TeX.
    attributes = 'dir="rtl" lang="fa" style="text-align: right" class="tex2jax_ignore mathjax_ignore"'
    return f"<div {attributes}>{''.join(elements)}</div>"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", add_direction_marks(text))


def _escape_html(text: str) -> str:
    return html.escape(add_direction_marks(text))
