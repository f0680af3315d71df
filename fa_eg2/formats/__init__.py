"""Transcripts as text, subtitles, documents and data."""

from fa_eg2.formats.documents import render_html
from fa_eg2.formats.json_fields import load, parse_transcript, serialize_segment, serialize_transcript
from fa_eg2.formats.registry import FORMATS, get_format_from_suffix, render, render_text, save
from fa_eg2.formats.subtitle_options import DEFAULT_SUBTITLE_OPTIONS, SubtitleOptions

__all__ = [
    "DEFAULT_SUBTITLE_OPTIONS",
    "FORMATS",
    "SubtitleOptions",
    "get_format_from_suffix",
    "load",
    "parse_transcript",
    "render",
    "render_html",
    "render_text",
    "save",
    "serialize_segment",
    "serialize_transcript",
]
