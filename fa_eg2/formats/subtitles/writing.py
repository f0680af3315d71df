"""Serializing cues as SRT, WebVTT or ASS."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pysubs2 import SSAFile, SSAStyle

from fa_eg2._cue_markup import DIRECTION_MARK, MARKUPS, STYLE_TAG
from fa_eg2.formats.bidi import add_direction_marks
from fa_eg2.formats.cues import Cue, generate_cues
from fa_eg2.formats.labels import format_speaker_name
from fa_eg2.formats.subtitle_options import DEFAULT_SUBTITLE_OPTIONS, SubtitleOptions
from fa_eg2.formats.subtitles.timestamps import format_timestamp
from fa_eg2.transcript_data import Segment, SourceCue

# Players lay a line out left to right by default, which misplaces punctuation, digits and Latin words.
_RIGHT_TO_LEFT_EMBEDDING, _POP_DIRECTION = "\u202b", "\u202c"
_FINAL_PUNCTUATION = tuple(".!?؟،؛")
_ASS_INFO = {"WrapStyle": "0", "ScaledBorderAndShadow": "yes", "PlayResX": "1920", "PlayResY": "1080"}
_ASS_STYLE = SSAStyle(fontname="Tahoma", fontsize=64, outline=3, shadow=0, marginl=60, marginr=60, marginv=50)


def write_subtitles(
    segments: Iterable[Segment],
    _path: str,
    subtitle_options: SubtitleOptions = DEFAULT_SUBTITLE_OPTIONS,
    *,
    subtitle_format: str,
) -> Iterator[str]:
    """Yield a new file's text as the segments arrive."""
    return write_cues(create_cues(segments, subtitle_options, subtitle_format), subtitle_format)


def create_cues(segments: Iterable[Segment], options: SubtitleOptions, subtitle_format: str) -> Iterator[Cue]:
    """SRT has no field for the speaker, so there the name is part of the text."""
    return generate_cues(segments, options, name_speakers=subtitle_format == "srt")


def write_cues(new_cues: Iterable[Cue], subtitle_format: str) -> Iterator[str]:
    """Yield the header of a new file, and then the text of each cue."""
    if subtitle_format != "srt":
        yield "WEBVTT\n\n" if subtitle_format == "vtt" else _format_ass_header()
    for number, cue in enumerate(new_cues, 1):
        source_cue = SourceCue(cue.start, cue.end, _format_text(cue, subtitle_format))
        name = escape_speaker_name(format_speaker_name(cue.speaker), subtitle_format)
        if subtitle_format == "srt":
            source_cue = replace(source_cue, identifier=str(number))
        elif subtitle_format == "ass":
            source_cue = replace(source_cue, identifier="Dialogue: 0,", settings=f",Default,{name},0,0,0,,")
        elif name:
            source_cue = replace(source_cue, text=f"<v {name}>{source_cue.text}")
        yield format_cue(source_cue, subtitle_format) + get_cue_separator(subtitle_format)


def format_cue(cue: SourceCue, subtitle_format: str) -> str:
    """The cue's text in a file, without its `prefix`."""
    start, end = format_timestamp(cue.start, subtitle_format), format_timestamp(cue.end, subtitle_format)
    if subtitle_format == "ass":
        return f"{cue.identifier}{start},{end}{cue.settings}{cue.text}"
    return "\n".join(filter(None, [cue.identifier, f"{start} --> {end}{cue.settings}", cue.text]))


def get_cue_separator(subtitle_format: str) -> str:
    return "\n" if subtitle_format == "ass" else "\n\n"


def escape_speaker_name(name: str, subtitle_format: str) -> str:
    """A comma would end the Name field of an ASS event."""
    return MARKUPS[subtitle_format].escape(name.replace(",", "،") if subtitle_format == "ass" else name)


def _format_ass_header() -> str:
    subtitles = SSAFile()
    subtitles.info, subtitles.styles = dict(_ASS_INFO), {"Default": _ASS_STYLE}
    return subtitles.to_string("ass", header_notice="")


def _format_text(cue: Cue, subtitle_format: str) -> str:
    escape = MARKUPS[subtitle_format].escape
    line_break = r"\N" if subtitle_format == "ass" else "\n"
    if not cue.is_users:
        return line_break.join(_embed_right_to_left(escape(add_direction_marks(line))) for line in cue.lines)
    lines = cue.lines
    if subtitle_format == "ass" and not any(map(_has_explicit_direction, lines)):
        lines = tuple(map(_embed_right_to_left, lines))
    parts = STYLE_TAG.split("\n".join(lines))
    parts[::2] = [escape(text).replace("\n", line_break) for text in parts[::2]]
    if subtitle_format == "ass":
        parts[1::2] = [rf"{{\{tag[-2]}{int('/' not in tag)}}}" for tag in parts[1::2]]
    else:  # an ASS override needs no closing tag, and a cue may have been split between two speakers
        last_tags = {tag[-2]: tag for tag in parts[1::2]}
        parts += [f"</{name}>" for name, tag in reversed(last_tags.items()) if "/" not in tag]
    return "".join(parts)


def _embed_right_to_left(line: str) -> str:
    return f"{_RIGHT_TO_LEFT_EMBEDDING}{line}{_POP_DIRECTION}"


def _has_explicit_direction(line: str) -> bool:
    """Files for left-to-right players have direction marks, or put a line's final punctuation first."""
    return bool(DIRECTION_MARK.search(line)) or STYLE_TAG.sub("", line).startswith(_FINAL_PUNCTUATION)
