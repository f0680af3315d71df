"""The OpenAI-compatible endpoints."""

from collections.abc import AsyncIterator
from itertools import count
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, PlainTextResponse, Response

from fa_eg2.decoding.biasing.hotwords import extract_prompt_entries
from fa_eg2.formats import FORMATS, render_text
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.results import Transcript
from fa_eg2.server import openai_results as results
from fa_eg2.server.errors import ApiError
from fa_eg2.server.events import Event, create_sse_response
from fa_eg2.server.fields import SubtitleFields, UploadFields, resolve_language
from fa_eg2.server.recordings import SteppedSession
from fa_eg2.server.service import ServiceDependency, TranscriptionService
from fa_eg2.server.uploads import Upload, UploadDependency

router = APIRouter(prefix="/v1")

_ACCURATE_MODEL_NAME = "fa-eg2-accurate"


class _OpenAIFields(UploadFields, SubtitleFields):
    """Other fields, such as the model name or the temperature, are ignored."""

    model_config = ConfigDict(extra="ignore")

    model: str = ""
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = Field(["segment"])
    include: list[Literal["logprobs"]] = Field([])
    stream: bool = False
    keywords: list[str] = Field([])
    prompt: str = Field("", max_length=100_000)
    languages: list[str] = Field([])

    def get_hotword_entries(self) -> list[str]:
        """Return the entries with `keywords` last, so that their spellings override the prompt's."""
        return extract_prompt_entries(self.prompt) + self.hotwords + self.keywords

    @property
    def is_diarized(self) -> bool:
        return self.response_format == "diarized_json"

    def needs_speakers(self) -> bool:
        return self.is_diarized

    def merge_options(self, defaults: TranscriptionOptions) -> dict[str, Any]:
        values = super().merge_options(defaults)
        if self.accurate is None and self.model.strip().lower() == _ACCURATE_MODEL_NAME:
            values["accurate"] = True
        if self.languages:
            values["language"] = resolve_language(self.languages, "languages")
        return values

    def validate_combination(self) -> None:
        """Raise `ApiError` if the fields are incompatible."""
        if "word" in self.timestamp_granularities and self.response_format != "verbose_json":
            message = "word timestamps need `response_format` to be verbose_json"
            raise ApiError(400, "invalid_value", message, "timestamp_granularities")
        if self.stream and self.response_format not in ("json", "text", "diarized_json"):
            message = "`stream` needs `response_format` to be diarized_json, json or text"
            raise ApiError(400, "invalid_value", message, "stream")


@router.post("/audio/transcriptions")
async def create_transcription(upload: UploadDependency) -> Response:
    file, fields = upload.get_file(), _OpenAIFields.from_form(upload.form)
    fields.validate_combination()
    stepped = await upload.open_session(file, fields, await upload.create_session_factory(fields))
    if fields.stream:
        return create_sse_response(_generate_events(upload, stepped, fields))
    return await run_in_threadpool(_build_response, await upload.finish_session(stepped), fields)


@router.get("/models")
async def list_models(service: ServiceDependency) -> dict[str, Any]:
    names = [get_model_name(service), *[_ACCURATE_MODEL_NAME] * service.recognizer.supports_accurate]
    return {"object": "list", "data": [await retrieve_model(name, service) for name in dict.fromkeys(names)]}


@router.get("/models/{name:path}")
async def retrieve_model(name: str, service: ServiceDependency) -> dict[str, Any]:
    """Any name is accepted, and describes the one model."""
    created = int(service.recognizer.acoustic_model.directory.path.stat().st_mtime)
    return {"id": name, "object": "model", "created": created, "owned_by": "fa-eg2"}


def get_model_name(service: TranscriptionService) -> str:
    return service.recognizer.acoustic_model.directory.path.resolve().name


def _build_response(transcript: Transcript, fields: _OpenAIFields) -> Response:
    format_name, headers = fields.response_format, results.build_gap_headers(transcript)
    if format_name == "text":
        return PlainTextResponse(results.mark_gaps(transcript).text + "\n", headers=headers)
    if format_name in ("srt", "vtt"):
        # OpenAI's clients return the body as a string, in which a byte order mark would be text.
        text = render_text(results.mark_gaps(transcript), format_name, fields.get_subtitle_options())
        return Response(text, headers=headers, media_type=FORMATS[format_name].media_type)
    if format_name == "json":
        body = results.build_result(transcript, bool(fields.include))
    elif fields.is_diarized:
        body = results.build_diarized_result(transcript)
    else:
        body = results.build_verbose_result(transcript, fields.timestamp_granularities)
    return JSONResponse(body | results.build_usage(transcript.duration), headers=headers)


async def _generate_events(
    upload: Upload, stepped: SteppedSession, fields: _OpenAIFields
) -> AsyncIterator[Event | None]:
    include_logprobs, indices = bool(fields.include), count()
    async for segments in upload.run_steps(stepped):
        for segment, index in zip(segments, indices, strict=False):
            delta = {"type": "transcript.text.delta", "delta": " " * bool(index) + segment.text}
            delta |= results.build_logprobs([segment]) if include_logprobs else {}
            if fields.is_diarized:
                turn = results.build_diarized_segment(index, segment)
                yield delta | {"segment_id": turn["id"]}
                yield turn
            else:
                yield delta
        if not segments:
            yield None
    yield {
        "type": "transcript.text.done",
        **results.build_result(stepped.build_transcript(), include_logprobs),
    }
