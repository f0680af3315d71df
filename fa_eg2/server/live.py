"""`/transcribe/live`: PCM in, partial and final segments out, over a WebSocket."""

import asyncio
import math
import time
from functools import partial
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from fa_eg2.audio.mixing import MonoConverter
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.pipeline.posterior_stream import LIVE_CHUNK_SECONDS
from fa_eg2.results import Segment, Transcript
from fa_eg2.server.bodies import await_with_timeout
from fa_eg2.server.errors import ApiError, create_shutdown_error, to_api_error
from fa_eg2.server.events import build_done_event, build_error_event, build_segment_events
from fa_eg2.server.fields import TranscriptionFields, reject_query_string
from fa_eg2.server.scheduler import STEP_SECONDS
from fa_eg2.server.search_api import encode_index_field
from fa_eg2.server.service import ServiceDependency, TranscriptionService

router = APIRouter()

_SUBPROTOCOL = "fa-eg2"
_SAMPLE_BYTES = 2
_MAX_LEAD_SECONDS = 1.0  # how far audio may run ahead of real time and still have live priority
_CONTAINER_SIGNATURES = (b"RIFF", b"OggS", b"fLaC", b"\x1a\x45\xdf\xa3")  # not raw PCM
_CLOSE_CODES = {413: 1009, 429: 1013, 500: 1011, 501: 1011, 503: 1012}  # by status; any other is 1008


class _StartMessage(TranscriptionFields):
    type: Literal["start"] = "start"
    sample_rate: Annotated[int, Field(ge=8000, le=192_000)] = SAMPLE_RATE
    progress: bool = False  # send a heartbeat event for each second of audio
    search_index: bool = False


class _EndMessage(BaseModel):
    type: Literal["end"]


@router.websocket("/transcribe/live")
async def transcribe_live(socket: WebSocket, service: ServiceDependency) -> None:
    await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
    try:  # errors are sent as messages, since a browser hides why a handshake failed
        await reject_query_string(socket)
        with service.admit_request("live_streams"):
            first_message = await _receive_message(socket, service)
            start = (
                _StartMessage.model_validate_json(first_message)
                if isinstance(first_message, str)
                else _StartMessage()
            )
            stream = await run_in_threadpool(_LiveConnection, socket, service, start)
            await socket.send_json({"type": "ready"})
            await stream.run(first_message if isinstance(first_message, bytes) else b"")
    except WebSocketDisconnect:
        raise
    except Exception as error:
        response_error = to_api_error(error)
        await socket.send_json(build_error_event(response_error))
        await socket.close(_CLOSE_CODES.get(response_error.status, 1008))
    else:
        await socket.close()


class _LiveConnection:
    """One client's stream. It receives and transcribes concurrently.

    If it falls behind, it processes longer chunks, which cost less per second of audio.
    """

    def __init__(self, socket: WebSocket, service: TranscriptionService, start: _StartMessage) -> None:
        self._socket, self._service, self._sample_rate = socket, service, start.sample_rate
        self._index_builder = service.create_index_builder() if start.search_index else None
        options, self._mono_mixer = service.build_options(start), MonoConverter()
        self._stream = service.recognizer.create_stream(options, live=True, index_builder=self._index_builder)
        self._bytes_per_second = self._sample_rate * _SAMPLE_BYTES
        self._min_chunk_bytes = LIVE_CHUNK_SECONDS * self._bytes_per_second
        self._next_progress = 0.0 if start.progress else math.inf
        self._pcm = bytearray()
        self._data_received, self._data_consumed = asyncio.Event(), asyncio.Event()

    async def run(self, first_message: bytes) -> None:
        """Transcribe until the audio ends. A connected client gets its final segments before any error."""
        receiver = asyncio.create_task(self._receive_audio(first_message))
        start_time = time.monotonic()
        is_last = False
        receiver.add_done_callback(lambda _: self._data_received.set())
        try:
            while not is_last:
                while len(self._pcm) < self._min_chunk_bytes and not receiver.done():
                    self._data_received.clear()
                    await self._data_received.wait()
                # Real-time audio bypasses the upload queue. Faster audio is scheduled like an upload.
                lead_seconds = self._stream.duration - (time.monotonic() - start_time)
                batcher, scheduler = self._service.live_batcher, self._service.scheduler
                run = run_in_threadpool if lead_seconds > _MAX_LEAD_SECONDS else batcher.run
                async with (
                    scheduler.acquire_slot(lead_seconds)
                    if lead_seconds > _MAX_LEAD_SECONDS
                    else batcher.join_batch()
                ):
                    if receiver.done() and isinstance(receiver.exception(), WebSocketDisconnect):
                        receiver.result()
                    pcm = self._pop_pcm()
                    is_last = receiver.done() and not self._pcm
                    # All streams of a batch submit their audio before any of them waits for the encoder.
                    has_output = await run(partial(self._submit_pcm, pcm, is_last))
                    segments = (
                        await run(self._stream.finish if is_last else self._stream.read) if has_output else []
                    )
                await self._send_segments(segments)
            receiver.result()
            foreign_spans = tuple(self._stream.foreign_speech)
            await self._socket.send_json(
                build_done_event(Transcript((), self._stream.duration, foreign_speech=foreign_spans))
                | await encode_index_field(self._index_builder, self._stream.duration)
            )
        finally:
            receiver.cancel()
            await asyncio.gather(receiver, return_exceptions=True)

    async def _receive_audio(self, message: bytes | str) -> None:
        received_bytes = 0
        while isinstance(message, bytes):
            if not received_bytes and message.startswith(_CONTAINER_SIGNATURES):
                raise ApiError(400, "not_pcm", "send bare 16-bit PCM with no header; files go to /transcribe")
            received_bytes += len(message)
            self._service.check_duration(received_bytes / self._bytes_per_second)
            self._pcm += message
            self._data_received.set()
            while len(self._pcm) > STEP_SECONDS * self._bytes_per_second:  # backpressure bounds memory use
                self._data_consumed.clear()
                await self._data_consumed.wait()
            message = await _receive_message(self._socket, self._service)
        _EndMessage.model_validate_json(message)

    def _pop_pcm(self) -> bytes:
        pcm = bytes(self._pcm[: int(STEP_SECONDS * self._bytes_per_second)])
        del self._pcm[: len(pcm)]
        self._data_consumed.set()
        return pcm

    def _submit_pcm(self, pcm: bytes, is_last: bool) -> bool:
        """Submit `pcm` to the stream, and return whether there is output to read."""
        blocks = [
            *self._mono_mixer.push_chunk(pcm, self._sample_rate),
            *(self._mono_mixer.flush() if is_last else ()),
        ]
        return (bool(blocks) and self._stream.submit(np.concatenate(blocks))) or is_last

    async def _send_segments(self, segments: list[Segment]) -> None:
        events, processed_seconds = list(build_segment_events(segments)), round(self._stream.duration, 3)
        if processed_seconds >= self._next_progress:
            events.append({"type": "progress"})
            self._next_progress = processed_seconds + 1
        for event in events:
            await self._socket.send_json(event | {"heard": processed_seconds})


async def _receive_message(socket: WebSocket, service: TranscriptionService) -> bytes | str:
    """Return the client's next message. Raises `ApiError` on idle timeout or server shutdown."""
    receive_task = asyncio.ensure_future(socket.receive())
    stop_task = asyncio.ensure_future(service.stopping.wait())
    try:
        first_completed = asyncio.wait([receive_task, stop_task], return_when=asyncio.FIRST_COMPLETED)
        await await_with_timeout(first_completed, service.limits.idle_seconds)
    finally:
        receive_task.cancel()
        stop_task.cancel()
    if service.stopping.is_set():
        raise create_shutdown_error()
    if (message := receive_task.result())["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return message.get("text") or message.get("bytes") or b""
