"""Lists of clips with their transcripts."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fa_eg2._io.files import StrPath
from fa_eg2.data.columns import Row, TimeRange, check_unparsed_times, get_reference_text, parse_time_range
from fa_eg2.data.saved_transcripts import apply_word_corrections, is_transcript_row
from fa_eg2.data.tables import MEDIA_SUFFIX, read_rows
from fa_eg2.errors import InputError

_AUDIO_SUBDIRECTORIES = ("", "clips", "audios")  # the last two are Common Voice's


@dataclass(frozen=True)
class Clip:
    """A recording, or its part between `start` and `end` seconds, with its transcript."""

    path: Path
    text: str = ""
    speaker: str = ""
    start: float = 0.0
    end: float | None = None
    language: str = ""  # its code, where a corpus holds several

    @property
    def is_excerpt(self) -> bool:
        return self.start > 0 or self.end is not None

    @property
    def name(self) -> str:
        end = "" if self.end is None else f"{self.end:.10g}"
        return f"{self.path}#{self.start:.10g}-{end}" if self.is_excerpt else str(self.path)


def read_manifest(path: StrPath, *, require_text: bool = True) -> list[Clip]:
    """The clips of a TSV, CSV or JSON manifest. Their paths are relative to it, or to `clips/` beside it.

    Raises `InputError`, naming the line, for a malformed row, or with `require_text` for a missing text.
    """
    path, clips = Path(path), []
    for location, name, row, (start, end) in read_manifest_rows(path):
        if is_transcript_row(row):
            raise InputError(
                f"{path} is a saved transcript, not a recording or a manifest; "
                "`fa-eg2 convert` writes it in other formats, of which tsv is a manifest"
            )
        text = get_reference_text(row)
        if require_text and text is None:
            raise InputError(f"{location}: no transcript; name its column `text` or `sentence`")
        audio = locate_audio(path.parent, name)
        clips.append(Clip(audio, text or "", row.get("speaker", ""), start, end, row.get("language", "")))
    if not any(re.match(MEDIA_SUFFIX, clip.path.suffix) or os.path.exists(clip.path) for clip in clips):
        raise InputError(f"{path}: names no audio files; it needs a header row with a `path` column")
    return clips


def read_manifest_rows(path: Path) -> Iterator[tuple[str, str, Row, TimeRange]]:
    """Yield, for each row, its location for messages, its audio path as written, its cells and its time
    range.
    """
    if path.is_dir() or path.suffix.lower() == ".parquet":
        raise InputError(f"{path} is no manifest; `fa-eg2 data export-test` makes one from a corpus")
    location = ""
    for line, row in read_rows(path):
        location = f"{path}, line {line}"
        if not (name := row.get("path", row.get("id"))):
            raise InputError(f"{location}: no path")
        check_unparsed_times(row, location)
        start, end = parse_time_range(row, location) or (0.0, None)
        if end is not None and end <= start:
            raise InputError(f"{location}: the clip ends before it starts")
        yield location, name, apply_word_corrections(row), (start, end)
    if not location:
        raise InputError(f"{path}: lists no clips")


def locate_audio(directory: Path, relative_path: str) -> Path:
    """Resolve an audio path of a manifest in `directory`. A missing file resolves to its default location."""
    candidates = [
        directory / subdirectory / relative_path.replace("\\", "/") for subdirectory in _AUDIO_SUBDIRECTORIES
    ]
    return next(filter(os.path.exists, candidates), candidates[0])
