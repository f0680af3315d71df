"""Timestamps in scripts and subtitle files."""

import re

from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.webvtt import WebVTTFormat
from pysubs2.time import make_time, ms_to_str

# Wider than pysubs2's pattern: the hours and the fraction are optional, and the fraction has any length.
TIMESTAMP = r"\d{1,4}(?::\d{1,2}){1,2}(?:[.,،٫:]\d{1,9})?"
_TIMESTAMP_FIELDS = re.compile(r"(-?)(?:(\d+):)?(\d+):(\d+)\D?(\d*)")


def parse_timestamp(timestamp: str) -> float:
    """The seconds of a string that matches `TIMESTAMP`, optionally after a minus sign."""
    sign, hours, minutes, seconds, fraction = _TIMESTAMP_FIELDS.findall(timestamp)[0]
    milliseconds = make_time(int(hours or 0), int(minutes), int(seconds), 1000 * float(f"0.{fraction}"))
    return (-milliseconds if sign else milliseconds) / 1000


def format_timestamp(seconds: float, subtitle_format: str) -> str:
    """`subtitle_format` is srt, vtt or ass."""
    if subtitle_format == "ass":  # pysubs2's ASS writer would clamp the time to 10 hours
        return ms_to_str(10 * round(100 * seconds), fractions=True)[:-1]
    return (SubripFormat if subtitle_format == "srt" else WebVTTFormat).ms_to_timestamp(round(1000 * seconds))
