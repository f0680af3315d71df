"""File endpoints: transcription, alignment, and audio conversion for playback in the page."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from fastapi import APIRouter, Depends
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response, StreamingResponse

from fa_eg2.audio.source import AudioSource
from fa_eg2.formats.scripts import Script, parse_script, read_script
from fa_eg2.pipeline.session import TranscriptionSession
from fa_eg2.search.recording_index import IndexBuilder
from fa_eg2.server.errors import ApiError, to_api_error, translate_input_errors
from fa_eg2.server.events import (
    Event,
    build_done_event,
    build_segment_events,
    create_ndjson_response,
    list_omissions,
)
from fa_eg2.server.fields import (
    FormatName,
    RequestFields,
    SelectionFields,
    SubtitleFields,
    UploadFields,
    reject_query_string,
)
from fa_eg2.server.recordings import SteppedSession, compute_peaks, convert_to_mp3
from fa_eg2.server.responses import create_file_response
from fa_eg2.server.search_api import encode_index_field
from fa_eg2.server.service import ServiceDependency
from fa_eg2.server.uploads import Upload, UploadDependency, get_display_name, open_audio_source

router = APIRouter(dependencies=[Depends(reject_query_string)])

_RESPONSE_CHUNK_BYTES = 2**18


class _ResponseFields(SubtitleFields, RequestFields):
    format: FormatName = "json"
    highlight: bool = True
    stream: bool = False

    def model_post_init(self, _: Any) -> None:
        if self.stream and self.format not in ("json", "jsonl"):
            message = "a stream is JSON lines; leave out `format` or `stream`"
            raise ApiError(400, "invalid_value", message, "format")


class _TranscribeFields(UploadFields, _ResponseFields):
    search_index: bool = False

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if self.search_index and not (self.stream or self.format == "json"):
            raise ApiError(400, "invalid_value", "search_index requires format=json or a stream", "format")

    def needs_speakers(self) -> bool:
        return self.format == "rttm"


class _AlignFields(SelectionFields, _ResponseFields):
    script: str = ""  # the text itself, if it does not come as a file


@router.post("/transcribe")
async def transcribe_file(upload: UploadDependency, service: ServiceDependency) -> Response:
    file, fields = upload.get_file(), _TranscribeFields.from_form(upload.form)
    builder = service.create_index_builder() if fields.search_index else None
    stepped = await upload.open_session(file, fields, await upload.create_session_factory(fields, builder))
    if fields.stream:
        return create_ndjson_response(_generate_events(upload, stepped, builder))
    if builder:
        transcript = await upload.finish_session(stepped)
        index_field = await encode_index_field(builder, transcript.duration)
        return await run_in_threadpool(lambda: JSONResponse(transcript.to_dict() | index_field))
    return await create_file_response(
        await upload.finish_session(stepped),
        fields.format,
        fields.get_subtitle_options(),
        highlight=fields.highlight,
    )


@router.post("/transcribe/batch")
async def transcribe_batch(upload: UploadDependency, service: ServiceDependency) -> Response:
    files, fields = upload.get_files(), UploadFields.from_form(upload.form)
    fields.to_selection()  # an invalid selection fails the request, not each file
    create_session, pending_files = await upload.create_session_factory(fields), enumerate(files)
    results: list[dict[str, Any]] = [{}] * len(files)

    async def run_worker() -> None:
        for index, file in pending_files:
            try:
                transcript = await upload.finish_session(
                    await upload.open_session(file, fields, create_session)
                )
                results[index] = await run_in_threadpool(transcript.to_dict)
            except ClientDisconnect:
                raise
            except Exception as error:  # keep the other files' results
                results[index] = {"path": get_display_name(file), **to_api_error(error).to_dict()}

    # No worker is cancelled for another's failure, since its thread would still be reading the file.
    for failure in await asyncio.gather(
        *(run_worker() for _ in range(service.workers)), return_exceptions=True
    ):
        if failure:
            raise failure
    return await run_in_threadpool(JSONResponse, {"results": results})


@router.post("/align")
async def align_file(upload: UploadDependency, service: ServiceDependency) -> Response:
    file, fields = upload.get_file(exclude="script"), _AlignFields.from_form(upload.form)
    script_file = upload.form.get("script")

    def load_script() -> Script:
        if isinstance(script_file, UploadFile):
            return read_script(
                script_file.file.read(service.limits.script_bytes + 1), get_display_name(script_file)
            )
        return parse_script(fields.script)

    def create_session(source: AudioSource) -> TranscriptionSession:
        with translate_input_errors("invalid_script", "script"):
            return service.recognizer.create_alignment(source, load_script())

    if not (script_file and (fields.script or isinstance(script_file, UploadFile))):
        raise ApiError(400, "invalid_script", "send the text, or a file that holds it, as `script`", "script")
    stepped = await upload.open_session(file, fields, create_session)

    async def generate_alignment_events() -> AsyncIterator[Event]:
        with translate_input_errors("wrong_script", "script"):
            async for event in _generate_events(upload, stepped):
                yield event

    if fields.stream:
        return create_ndjson_response(generate_alignment_events())
    with translate_input_errors("wrong_script", "script"):
        return await create_file_response(
            await upload.finish_session(stepped),
            fields.format,
            fields.get_subtitle_options(),
            highlight=fields.highlight,
        )


@router.post("/sound")
async def convert_audio(upload: UploadDependency) -> Response:
    source = open_audio_source(upload.get_file(), SelectionFields.from_form(upload.form))
    mp3_file = upload.resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    await upload.run_generator(convert_to_mp3(source, mp3_file))
    mp3_file.seek(0)
    return StreamingResponse(
        iter(partial(mp3_file.read, _RESPONSE_CHUNK_BYTES), b""), media_type="audio/mpeg"
    )


@router.post("/waveform")
async def get_waveform(upload: UploadDependency) -> Response:
    source, peaks = open_audio_source(upload.get_file(), SelectionFields.from_form(upload.form)), bytearray()
    await upload.run_generator(compute_peaks(source, peaks))
    return Response(bytes(peaks), media_type="application/octet-stream")


async def _generate_events(
    upload: Upload, stepped: SteppedSession, builder: IndexBuilder | None = None
) -> AsyncIterator[Event]:
    def build_progress_event() -> Event:
        return {
            "type": "progress",
            "heard": round(stepped.session.duration, 3),
            "total": round(stepped.total_seconds, 3),
        }

    yield build_progress_event()
    try:
        async for segments in upload.run_steps(stepped):
            for event in (*build_segment_events(segments), build_progress_event()):
                yield event
    except ApiError as error:
        if stepped.session.error:  # no "done" event follows to list the gaps
            error.details |= list_omissions(stepped.build_transcript())
        raise
    transcript = stepped.build_transcript()
    index_field = await encode_index_field(builder, transcript.duration)
    yield build_done_event(transcript) | index_field | ({"no_speech": True} if transcript.is_silent else {})
