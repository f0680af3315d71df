"""Telling a path from literal text, for the Python arguments that accept both."""

import os
import re

_MAX_PATH_LENGTH = 4096
_FILE_SUFFIXES = tuple(
    f".{suffix}"
    for suffixes in (
        "txt text md markdown csv tsv json jsonl lst list yaml yml",
        "docx doc odt rtf pdf epub html htm xml xlsx xls ods",
        "srt vtt ass ssa lrc",
        "zip gz xz bz2 wav mp3 mp4",
    )
    for suffix in suffixes.split()
)
_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{0,7}"
_EVIDENT_PATH = re.compile(
    r"(?:~|\.{1,2}|[A-Za-z]:|\\)?[/\\]\S.*"  # absolute, or explicitly relative
    rf"|[^\s/\\]*[/\\].*\S{_SUFFIX}"  # a directory and any suffix
)
_PATH_OR_TERM = re.compile(rf"\S+{_SUFFIX}|[\w.-]*[A-Za-z][\w.-]*(?:[/\\][^\s/\\]+)+")


def is_path(text: str, *, suffixes: tuple[str, ...] = (), may_be_term: bool = False) -> bool:
    """Whether `text` names an existing file or has the form of a path. Never use it on a client's text.

    Args:
        suffixes: Lower-case file suffixes to recognise besides the common ones.
        may_be_term: Treat text such as `Node.js` and `TCP/IP` as literal, unless that file exists.
    """
    if "\n" in text or "\0" in text or len(text) > _MAX_PATH_LENGTH:
        return False
    return bool(
        text.lower().endswith(_FILE_SUFFIXES + suffixes)
        or _EVIDENT_PATH.fullmatch(text)
        or (not may_be_term and _PATH_OR_TERM.fullmatch(text))
        or os.path.isfile(text)
    )
