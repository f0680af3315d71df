"""What transcription returns. Times are seconds from the start of the recording."""

import dataclasses
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from fa_eg2.transcript_data import Segment, SourceCue, Span, SubtitleFile, TranscriptData, Word

__all__ = ["Segment", "SourceCue", "Span", "SubtitleFile", "Transcript", "Word"]


class Transcript(TranscriptData):
    """The segments of one recording, with methods to save and load them. See `TranscriptData`."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        """Notebooks show this in place of `repr`."""
        return str(_import_formats().render_html(self))

    def save(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        highlight: bool = True,
        **subtitle_options: Any,
    ) -> None:
        """Write a file, whole or not at all, in place of any that has this name.

        Args:
            format: txt, srt, vtt, ass, md, docx, json, jsonl, tsv or rttm. By default the suffix decides.
            highlight: Whether docx highlights doubtful words.
            subtitle_options: See `to_srt`. Only subtitle formats use them.

        Raises:
            InputError: The format is unknown, or an option is out of range.
            OSError: The file cannot be written.
        """
        _import_formats().save(
            self, path, format, _import_formats().SubtitleOptions(**subtitle_options), highlight=highlight
        )

    def to_srt(self, **subtitle_options: Any) -> str:
        """SubRip subtitles. Unlike `save`, this adds no byte order mark.

        Args:
            subtitle_options: `max_line_width`, `max_line_count`, `max_cue_seconds` and `min_cue_gap`.

        Raises:
            InputError: An option is out of range.
        """
        return _import_formats().render_text(
            self, "srt", _import_formats().SubtitleOptions(**subtitle_options)
        )

    def to_vtt(self, **subtitle_options: Any) -> str:
        """WebVTT subtitles. See `to_srt` for `subtitle_options`."""
        return _import_formats().render_text(
            self, "vtt", _import_formats().SubtitleOptions(**subtitle_options)
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields of the JSON format, as plain lists and dicts."""
        return _import_formats().serialize_transcript(self)

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "Transcript":
        """The inverse of `to_dict`. The text comes from the words, so make any corrections in them.

        Raises:
            InputError: The fields are not a transcript's, or come from a newer release.
        """
        return _create_transcript(_import_formats().parse_transcript(fields))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Transcript":
        """Read a JSON file from `save`, the command or the server, of this release or an earlier one.

        Raises:
            InputError: The file cannot be read, is no transcript, or comes from a newer release.
        """
        return _create_transcript(_import_formats().load(path))


def _create_transcript(data: TranscriptData) -> Transcript:
    return Transcript(**{field.name: getattr(data, field.name) for field in dataclasses.fields(data)})


def _import_formats() -> ModuleType:
    """The import is deferred, to keep `import fa_eg2` fast."""
    from fa_eg2 import formats

    return formats
