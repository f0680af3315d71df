"""Opening a script, and selecting its reader by its content."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path, PurePath

from fa_eg2._io.files import StrPath
from fa_eg2._io.paths import is_path
from fa_eg2._io.text_files import decode_text
from fa_eg2.errors import InputError
from fa_eg2.formats.json_fields import parse_transcript
from fa_eg2.formats.scripts.detection import (
    UNSUPPORTED_SUFFIXES,
    reject_unsupported_bytes,
    reject_unsupported_text,
)
from fa_eg2.formats.scripts.passages import Passage, check_text_size
from fa_eg2.formats.scripts.plain_text import clean_passages, is_markdown, strip_markdown
from fa_eg2.formats.scripts.script import Script
from fa_eg2.formats.scripts.subtitle_cues import parse_subtitle_script
from fa_eg2.formats.scripts.tables import parse_table, split_delimited_rows
from fa_eg2.formats.scripts.word_document import read_word_passages
from fa_eg2.formats.subtitles.splitting import split_subtitles

# In order of preference, where a recording has several.
SCRIPT_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".docx", ".txt", ".md")
_MAX_FILE_BYTES = 100_000_000
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*"[^"]*"\s*[,\]]')


def read_script(source: StrPath | bytes, name: str = "") -> Script:
    """Read a plain text, Markdown, Word, SRT, WebVTT or ASS file, or a JSON transcript.

    Args:
        source: The file's path or its bytes. The content determines the format.
        name: The file's name in error messages, by default its path.

    Raises:
        InputError: The file cannot be read, has an unsupported format, or is over a size limit.
    """
    name = name or ("the text" if isinstance(source, bytes) else str(source))
    try:
        with (
            io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser().open("rb") as file
        ):
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(f"{name} is over {_MAX_FILE_BYTES // 10**6} MB, too large to be a text")
    reject_unsupported_bytes(content, name)
    if content.startswith(b"PK\x03\x04"):
        return Script.from_labeled_passages(clean_passages(read_word_passages(content, name)))
    # `decode_text` normalizes line endings and drops the last one, but a re-timed file keeps them.
    has_final_newline = content.rstrip(b"\0").endswith((b"\n", b"\r"))
    script = parse_script(decode_text(content, name) + "\n" * has_final_newline, name)
    if script.subtitle_file and (b"\r\n" in content or b"\r\0\n" in content):
        return replace(script, subtitle_file=replace(script.subtitle_file, newline="\r\n"))
    return script


def parse_script(text: str, name: str = "the text") -> Script:
    """`read_script` for decoded text. `text` is never opened as a path, so it may come from a client."""
    text = text.removeprefix("\ufeff")
    if _JSON_START.match(text):
        return _parse_json_script(text, name)
    check_text_size(len(text), max(text.count("\n"), text.count("\r")), name)
    reject_unsupported_text(text, name)
    if subtitle_file := split_subtitles(text):
        return parse_subtitle_script(subtitle_file)
    suffix = PurePath(name).suffix.lower()
    lines = (
        strip_markdown(text) if suffix in (".md", ".markdown") or is_markdown(text) else text
    ).splitlines()
    rows = split_delimited_rows(lines, is_csv=suffix == ".csv")
    passages = list(parse_table(rows)) if rows else [Passage(line) for line in lines]
    return Script.from_labeled_passages(clean_passages(passages))


def as_script(text: Script | StrPath | bytes) -> Script:
    """Convert the argument of `Recognizer.align`. It may open files, so never pass it a client's text."""
    if isinstance(text, str):
        path = text.strip()
        return read_script(path) if is_path(path, suffixes=UNSUPPORTED_SUFFIXES) else parse_script(text)
    return text if isinstance(text, Script) else read_script(text)


def _parse_json_script(text: str, name: str) -> Script:
    """A passage for each segment of a transcript in the JSON format."""
    try:
        segments = parse_transcript(json.loads(text)).segments
    except (ValueError, RecursionError, InputError) as error:
        raise InputError(f"{name} is JSON, but not one transcript from fa-eg2: {error}") from None
    passages = tuple(Passage(segment.text, speaker=segment.speaker) for segment in segments)
    check_text_size(sum(len(passage.text) for passage in passages), len(passages), name)
    return Script(passages)
