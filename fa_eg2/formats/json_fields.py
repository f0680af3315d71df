"""A transcript as the fields of the JSON format, and back."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from fa_eg2._io.files import StrPath
from fa_eg2._io.text_files import read_lines
from fa_eg2._io.versions import check_format_version
from fa_eg2.errors import InputError
from fa_eg2.transcript_data import Segment, SourceCue, Span, SubtitleFile, TranscriptData, Word

FORMAT_VERSION = 1  # release 0.2.0 wrote this version without stating it
_CUE_FLAGS = ("has_fixed_start", "has_fixed_end")

Fields = dict[str, Any]


def serialize_transcript(transcript: TranscriptData) -> Fields:
    """See `Transcript.to_dict`."""
    return {
        "format_version": FORMAT_VERSION,
        "path": transcript.path,
        "text": transcript.text,
        "duration": round(transcript.duration, 3),
        **({"error": transcript.error} if transcript.error else {}),
        **({"no_speech": True} if transcript.is_silent else {}),
        **(
            {"damaged_audio": [*map(_serialize_times, transcript.damaged_audio)]}
            if transcript.damaged_audio
            else {}
        ),
        "foreign_speech": [*map(_serialize_times, transcript.foreign_speech)],
        "unspoken_text": [*transcript.unspoken_text],
        "unmatched_speech": [*map(_serialize_times, transcript.unmatched_speech)],
        "segments": [*map(serialize_segment, transcript.segments)],
        **({"subtitle_file": _format_subtitle_file(source)} if (source := transcript.subtitle_file) else {}),
    }


def serialize_segment(segment: Segment) -> Fields:
    """One of a transcript's `segments`. Optional fields are omitted if unset."""
    return {
        **_serialize_times(segment),
        **({} if segment.speaker is None else {"speaker": segment.speaker}),
        "text": segment.text,
        "confidence": segment.confidence,
        **({"lines": [*segment.lines]} if segment.lines else {}),
        **({} if segment.cue_index is None else {"cue_index": segment.cue_index}),
        **{name: True for name in _CUE_FLAGS if getattr(segment, name)},
        "words": [
            {
                "text": w.text,
                **_serialize_times(w),
                "confidence": w.confidence,
                "alternatives": [*w.alternatives],
            }
            for w in segment.words
        ],
    }


def load(path: StrPath) -> TranscriptData:
    """See `Transcript.load`."""
    text = "\n".join(read_lines(path))
    try:
        return parse_transcript(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not the JSON of one transcript ({error})") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_transcript(fields: Mapping[str, Any]) -> TranscriptData:
    """See `Transcript.from_dict`."""
    try:
        check_format_version(fields.get("format_version", 1), FORMAT_VERSION, "this transcript")
        return TranscriptData(
            tuple(segment for segment in map(_parse_segment, fields["segments"]) if segment.words),
            _parse_number(fields["duration"]),
            foreign_speech=tuple(map(_parse_span, fields.get("foreign_speech", ()))),
            unspoken_text=tuple(map(_parse_text, fields.get("unspoken_text", ()))),
            unmatched_speech=tuple(map(_parse_span, fields.get("unmatched_speech", ()))),
            path=_parse_text(fields.get("path", "")),
            error=fields.get("error"),
            damaged_audio=tuple(map(_parse_span, fields.get("damaged_audio", ()))),
            subtitle_file=_parse_subtitle_file(source) if (source := fields.get("subtitle_file")) else None,
        )
    except KeyError as error:
        raise InputError(f"not a transcript: the field {error} is missing") from None
    except (TypeError, AttributeError) as error:
        raise InputError(f"not a transcript: {error}") from None


def _serialize_times(timed: Word | Segment | Span) -> Fields:
    return {"start": timed.start, "end": timed.end}


def _parse_segment(fields: Fields) -> Segment:
    speaker = fields.get("speaker")
    return Segment(
        tuple(map(_parse_word, fields["words"])),
        speaker=speaker if speaker is None or isinstance(speaker, int) else _parse_text(speaker),
        lines=tuple(map(_parse_text, fields.get("lines", ()))),
        cue_index=None if fields.get("cue_index") is None else int(_parse_number(fields["cue_index"])),
        **{name: fields.get(name) is True for name in _CUE_FLAGS},
    )


def _format_subtitle_file(subtitle_file: SubtitleFile) -> Fields:
    cues = [{**asdict(cue), "speakers": [*cue.speakers]} for cue in subtitle_file.cues]
    return {**asdict(replace(subtitle_file, cues=())), "cues": cues}


def _parse_subtitle_file(fields: Fields) -> SubtitleFile:
    if fields["format"] not in ("srt", "vtt", "ass") or fields["newline"] not in ("\n", "\r\n"):
        raise TypeError("subtitle_file has an unknown format or newline")
    cues = tuple(map(_parse_source_cue, fields["cues"]))
    return SubtitleFile(fields["format"], cues, _parse_text(fields["suffix"]), fields["newline"])


def _parse_source_cue(fields: Fields) -> SourceCue:
    start, end = fields["start"], fields["end"]  # a file's times may be negative
    if not all(abs(seconds) < 1e8 for seconds in (start, end)):
        raise TypeError(f"the cue times {start!r:.40} and {end!r:.40} are out of range")
    texts = (
        _parse_text(fields[name]) for name in ("text", "identifier", "settings", "prefix", "aligned_text")
    )
    text, identifier, settings, prefix, aligned_text = texts
    speakers = tuple(map(_parse_text, fields["speakers"]))
    return SourceCue(start, end, text, identifier, settings, prefix, aligned_text, speakers)


def _parse_word(fields: Fields) -> Word:
    span, alternatives = _parse_span(fields), tuple(map(_parse_text, fields.get("alternatives", ())))
    return Word(
        _parse_text(fields["text"]), span.start, span.end, _parse_number(fields["confidence"]), alternatives
    )


def _parse_span(fields: Fields) -> Span:
    return Span(_parse_number(fields["start"]), _parse_number(fields["end"]))


def _parse_number(value: object) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise TypeError(f"{value!r:.40} is not a number of 0 or more")
    return value


def _parse_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r:.40} is not text")
    return value
