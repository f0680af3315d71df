"""The table of output formats, and writing a transcript in one of them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fa_eg2._io.files import StrPath, encode_utf8, write_atomically
from fa_eg2.errors import InputError
from fa_eg2.formats import documents, writers
from fa_eg2.formats.json_fields import serialize_transcript
from fa_eg2.formats.speakers import remove_monologue_label
from fa_eg2.formats.subtitle_options import DEFAULT_SUBTITLE_OPTIONS, SubtitleOptions
from fa_eg2.formats.subtitles.retiming import render_subtitles
from fa_eg2.formats.subtitles.writing import write_subtitles
from fa_eg2.transcript_data import TranscriptData

BYTE_ORDER_MARK = "\ufeff"

Writer = Callable[..., Iterator[str]]


@dataclass(frozen=True)
class Format:
    """How a transcript is written.

    Attributes:
        render: Returns the bytes of a file.
        writer: Takes segments and the recording's name, and yields text as the segments arrive. It is None
            for a format that needs the whole transcript first.
        has_cues: Whether it is a subtitle format. If so, `render` and `writer` also take the keyword
            argument `subtitle_options`.
        is_document: Whether it is prose for people to read, in which gaps are marked.
        has_highlights: Whether `render` takes the keyword argument `highlight`.
        has_byte_order_mark: Whether its files start with one, without which players assume Windows-1256.
    """

    media_type: str
    render: Callable[..., bytes]
    writer: Writer | None = None
    has_cues: bool = False
    is_document: bool = False
    has_highlights: bool = False
    has_byte_order_mark: bool = False

    def bind_options(self, subtitle_options: SubtitleOptions) -> "Format":
        """This format with `subtitle_options` applied, if it has cues."""
        if not self.has_cues:
            return self
        writer = self.writer and partial(self.writer, subtitle_options=subtitle_options)
        return replace(self, render=partial(self.render, subtitle_options=subtitle_options), writer=writer)


def _create_table_format(media_type: str, writer: Writer) -> Format:
    return Format(
        media_type,
        lambda transcript: encode_utf8("".join(writer(transcript.segments, transcript.path))),
        writer,
    )


def _create_subtitle_format(name: str, media_type: str, *, has_byte_order_mark: bool) -> Format:
    def render_file(transcript: TranscriptData, subtitle_options: SubtitleOptions) -> bytes:
        text, source = render_subtitles(transcript, name, subtitle_options), transcript.subtitle_file
        newline = source.newline if source and source.format == name else "\n"
        return encode_utf8(BYTE_ORDER_MARK * has_byte_order_mark + text.replace("\n", newline))

    writer = partial(write_subtitles, subtitle_format=name)
    return Format(media_type, render_file, writer, has_cues=True, has_byte_order_mark=has_byte_order_mark)


def _render_json(transcript: TranscriptData, indent: int | None) -> bytes:
    return encode_utf8(json.dumps(serialize_transcript(transcript), ensure_ascii=False, indent=indent) + "\n")


def _render_docx(transcript: TranscriptData, highlight: bool = True) -> bytes:
    from fa_eg2.formats.word_file import render_docx  # python-docx is slow to import

    return render_docx(transcript, highlight=highlight)


def _create_document_format(
    media_type: str, render_document: Callable[[TranscriptData], str], writer: Writer
) -> Format:
    return Format(
        media_type, lambda transcript: encode_utf8(render_document(transcript)), writer, is_document=True
    )


FORMATS = {
    "txt": _create_document_format("text/plain", documents.render_plain_text, documents.write_plain_text),
    "srt": _create_subtitle_format("srt", "text/plain", has_byte_order_mark=True),
    "vtt": _create_subtitle_format("vtt", "text/vtt", has_byte_order_mark=False),
    "ass": _create_subtitle_format("ass", "text/x-ssa", has_byte_order_mark=True),
    "md": _create_document_format("text/markdown", documents.render_markdown, documents.write_markdown),
    "docx": Format(
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        _render_docx,
        is_document=True,
        has_highlights=True,
    ),
    "json": Format("application/json", partial(_render_json, indent=1)),
    "jsonl": Format("application/x-ndjson", partial(_render_json, indent=None)),
    "tsv": _create_table_format("text/tab-separated-values", writers.write_tsv),
    "rttm": _create_table_format("text/plain", writers.write_rttm),
}


def render(
    transcript: TranscriptData,
    kind: str,
    subtitle_options: SubtitleOptions = DEFAULT_SUBTITLE_OPTIONS,
    *,
    highlight: bool = True,
) -> bytes:
    """The bytes of a file in the format `kind`, a key of `FORMATS`. All but docx are UTF-8 text."""
    if kind not in FORMATS:
        raise InputError(f"there is no format {kind!r}; choose from {', '.join(FORMATS)}")
    output_format = FORMATS[kind].bind_options(subtitle_options)
    if output_format.is_document or output_format.has_cues:
        transcript = remove_monologue_label(transcript)
    if output_format.has_highlights:
        return output_format.render(transcript, highlight=highlight)
    return output_format.render(transcript)


def render_text(
    transcript: TranscriptData, kind: str, subtitle_options: SubtitleOptions = DEFAULT_SUBTITLE_OPTIONS
) -> str:
    """`render` as a string, with LF line endings and no byte order mark."""
    return render(transcript, kind, subtitle_options).decode("utf-8-sig").replace("\r\n", "\n")


def get_format_from_suffix(path: Path) -> str:
    """The format that a file's suffix names, in any letter case. Raises `InputError` if it names none."""
    if (kind := path.suffix[1:].lower()) not in FORMATS:
        raise InputError(f"{path}: its suffix names no format; end it in .{', .'.join(FORMATS)}")
    return kind


def save(
    transcript: TranscriptData,
    path: StrPath,
    kind: str | None = None,
    subtitle_options: SubtitleOptions = DEFAULT_SUBTITLE_OPTIONS,
    *,
    highlight: bool = True,
) -> None:
    """See `Transcript.save`."""
    content = render(
        transcript,
        kind.lower() if kind else get_format_from_suffix(Path(path)),
        subtitle_options,
        highlight=highlight,
    )
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(content)
