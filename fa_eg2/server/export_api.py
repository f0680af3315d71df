"""`/export`: a corrected transcript in any of the formats."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request
from pydantic import AfterValidator, BaseModel, Field, model_validator
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from fa_eg2.formats.labels import collapse_whitespace
from fa_eg2.results import Transcript
from fa_eg2.server.bodies import read_body
from fa_eg2.server.errors import ApiError
from fa_eg2.server.fields import FormatName, SubtitleFields
from fa_eg2.server.responses import create_file_response
from fa_eg2.server.service import ServiceDependency

router = APIRouter()

_Seconds = Annotated[float, Field(ge=0, lt=1e7)]
_MAX_CHARACTERS = 2 * 10**6  # days of speech
_Text = Annotated[str, Field(max_length=10_000)]


class _ExportSpan(BaseModel):
    start: _Seconds
    end: _Seconds


class _ExportWord(_ExportSpan):
    text: Annotated[_Text, AfterValidator(collapse_whitespace)]  # a line break would end the word's cue
    confidence: Annotated[float, Field(ge=0, le=1)] = 1.0
    alternatives: tuple[_Text, ...] = Field((), fail_fast=True)


class _ExportSegment(BaseModel):
    words: list[_ExportWord] = Field(fail_fast=True)
    speaker: int | Annotated[str, Field(max_length=100)] | None = None
    lines: list[_Text] = Field([], fail_fast=True)
    cue_index: Annotated[int, Field(ge=0)] | None = None
    has_fixed_start: bool = False
    has_fixed_end: bool = False


class _ExportRequest(SubtitleFields):
    """The fields of `/transcribe`'s JSON that affect the export. Others are ignored."""

    format: FormatName
    highlight: bool = True
    path: _Text = ""
    duration: _Seconds = 0.0
    segments: list[_ExportSegment] = Field(fail_fast=True)
    foreign_speech: list[_ExportSpan] = Field([], fail_fast=True)
    unmatched_speech: list[_ExportSpan] = Field([], fail_fast=True)
    damaged_audio: list[_ExportSpan] = Field([], fail_fast=True)
    error: _Text | None = None
    unspoken_text: tuple[str, ...] = Field((), fail_fast=True)
    subtitle_file: dict[str, Any] | None = None  # `Transcript.from_dict` validates it

    @model_validator(mode="after")
    def _validate_words(self) -> Self:
        words = [word for segment in self.segments for word in segment.words]
        if sum(len(word.text) for word in words) > _MAX_CHARACTERS:
            raise ApiError(413, "too_large", f"the text is over the limit of {_MAX_CHARACTERS:,} characters")
        # A dialogue's segments may overlap, so only segment starts and each segment's words must be ordered.
        word_lists = [segment.words for segment in self.segments if segment.words]
        is_ordered = all(
            a.start <= b.start
            for sequence in (*word_lists, [word_list[0] for word_list in word_lists])
            for a, b in pairwise(sequence)
        )
        if not is_ordered or any(word.end < word.start for word in words):
            raise ValueError("the words must be in order of time, and none may end before it starts")
        return self

    def to_transcript(self) -> Transcript:
        fields = self.model_dump()
        for segment in fields["segments"]:
            segment["words"] = [word for word in segment["words"] if word["text"]]
        transcript = Transcript.from_dict(fields)
        return replace(
            transcript, duration=max([self.duration, *(segment.end for segment in transcript.segments)])
        )


@router.post("/export")
async def export_transcript(request: Request, service: ServiceDependency) -> Response:
    limits = service.limits
    with service.admit_request("uploads"):
        body = await read_body(request, limits.export_bytes, limits.idle_seconds)
        fields = await run_in_threadpool(_ExportRequest.model_validate_json, body)
        transcript = await run_in_threadpool(fields.to_transcript)
        return await create_file_response(
            transcript, fields.format, fields.get_subtitle_options(), highlight=fields.highlight
        )
