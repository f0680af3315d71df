"""Formatting of speaker names and times for display."""

import re

_PERSIAN_DIGITS = str.maketrans("0123456789", "۰۱۲۳۴۵۶۷۸۹")
_WHITESPACE_OR_CONTROL = re.compile("[\\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


def format_speaker_name(speaker: int | str | None) -> str:
    """The given name, «گوینده ۱» for speaker 1, or nothing for None."""
    if isinstance(speaker, int):
        return f"گوینده {speaker}".translate(_PERSIAN_DIGITS)
    return collapse_whitespace(speaker or "")


def add_speaker_label(speaker: int | str | None, text: str) -> str:
    """`NAME: text`, or the bare text if there is no speaker."""
    return f"{name}: {text}" if (name := format_speaker_name(speaker)) else text


def format_clock_time(seconds: float) -> str:
    """`01:23`, or `1:01:23` from one hour on."""
    hours, remainder = divmod(int(seconds), 3600)
    return f"{hours}:" * bool(hours) + f"{remainder // 60:02}:{remainder % 60:02}"


def collapse_whitespace(text: str) -> str:
    """The text with a space in place of line breaks, and of characters that XML cannot hold."""
    return _WHITESPACE_OR_CONTROL.sub(" ", text).strip()
