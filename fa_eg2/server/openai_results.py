"""Conversion of transcripts to OpenAI's response types. Each word is reported as one token."""

import math
import zlib
from collections.abc import Container, Sequence
from dataclasses import asdict, replace
from typing import Any

from fa_eg2.formats.gaps import GapSegment, find_gaps, insert_gap_segments
from fa_eg2.results import Segment, Transcript

JsonObject = dict[str, Any]

_GAP_CUE_SECONDS = 3.0


def mark_gaps(transcript: Transcript) -> Transcript:
    """Add a segment for each gap, for the response formats that have no fields.

    A silent recording gets none, because dictation clients type the response as it is.
    """
    if transcript.is_silent:
        return transcript
    return replace(transcript, segments=tuple(map(_limit_gap_duration, insert_gap_segments(transcript))))


def build_gap_headers(transcript: Transcript) -> dict[str, str]:
    """A header with the kinds of gap. It omits their times, since proxies limit a header's size."""
    kinds = sorted({gap.kind for gap in find_gaps(transcript)})
    return {"X-Transcript-Gaps": ", ".join(kinds)} if kinds else {}


def build_usage(duration: float) -> JsonObject:
    return {"usage": {"type": "duration", "seconds": math.ceil(duration)}}


def build_logprobs(segments: Sequence[Segment]) -> JsonObject:
    words = (word for segment in segments for word in segment.words)
    return {
        "logprobs": [
            {"token": word.text, "logprob": _to_logprob(word.confidence), "bytes": list(word.text.encode())}
            for word in words
        ]
    }


def build_result(transcript: Transcript, include_logprobs: bool = False) -> JsonObject:
    """The fields that all JSON responses share. `gaps` is an extension, which clients ignore or pass on."""
    # `und` is the ISO 639-2 code for an undetermined language.
    codes = ["fa"] * bool(transcript.segments) + ["und"] * bool(transcript.foreign_speech)
    fields: JsonObject = {"text": transcript.text, "languages": [{"code": code} for code in codes]}
    if gaps := find_gaps(transcript):
        fields["gaps"] = [asdict(gap) for gap in gaps]
    return fields | (build_logprobs(transcript.segments) if include_logprobs else {})


def build_verbose_result(transcript: Transcript, granularities: Container[str]) -> JsonObject:
    language = "persian" if transcript.segments else "unknown"
    fields = {"task": "transcribe", "language": language, "duration": transcript.duration}
    if "segment" in granularities:
        fields["segments"] = [
            _build_segment(index, segment) for index, segment in enumerate(transcript.segments)
        ]
    if "word" in granularities:
        fields["words"] = [
            {"word": word.text, "start": word.start, "end": word.end} for word in transcript.words
        ]
    return build_result(transcript) | fields


def build_diarized_result(transcript: Transcript) -> JsonObject:
    segments = [build_diarized_segment(index, segment) for index, segment in enumerate(transcript.segments)]
    fields = {"task": "transcribe", "duration": transcript.duration, "segments": segments}
    return build_result(transcript) | fields


def build_diarized_segment(index: int, segment: Segment) -> JsonObject:
    """A segment of `diarized_json`, which is also its streamed event. Speakers with no name are A, B, ..."""
    speaker = segment.speaker or 1
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{index}",
        "start": segment.start,
        "end": segment.end,
        "speaker": speaker if isinstance(speaker, str) else chr(ord("A") + speaker - 1),
        "text": segment.text,
    }


def _build_segment(index: int, segment: Segment) -> JsonObject:
    """The client's type requires Whisper's own fields too. Those with no meaning here are zero or empty."""
    encoded = segment.text.encode()
    return {
        "id": index,
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "avg_logprob": _to_logprob(segment.confidence),
        "compression_ratio": round(len(encoded) / len(zlib.compress(encoded)), 3),
        "no_speech_prob": 0.0,
        "seek": 0,
        "temperature": 0.0,
        "tokens": [],
    }


def _limit_gap_duration(segment: Segment) -> Segment:
    """A mark that lasted as long as its gap would be split over several cues."""
    if not isinstance(segment, GapSegment):
        return segment
    return GapSegment((replace(segment.words[0], end=min(segment.end, segment.start + _GAP_CUE_SECONDS)),))


def _to_logprob(confidence: float) -> float:
    return round(math.log(max(confidence, 1e-3)), 4)
