"""Streamed results: WebSocket messages, JSON lines, and server-sent events."""

import json
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse

from fa_eg2.formats import serialize_segment
from fa_eg2.results import Segment, Transcript
from fa_eg2.server.errors import to_api_error

Event = dict[str, Any]


def build_segment_events(segments: Iterable[Segment]) -> Iterator[Event]:
    return (
        {"type": "final" if segment.final else "partial", **serialize_segment(segment)}
        for segment in segments
    )


def build_done_event(transcript: Transcript) -> Event:
    """Return the last event of a successful stream: the duration, and any lists of omissions."""
    fields = replace(transcript, segments=()).to_dict()
    subtitle_fields = {"subtitle_file": fields["subtitle_file"]} if transcript.subtitle_file else {}
    return {"type": "done", "duration": fields["duration"], **list_omissions(transcript), **subtitle_fields}


def list_omissions(transcript: Transcript) -> Event:
    """Return the transcript's non-empty lists of omissions, keyed as in its JSON."""
    fields = replace(transcript, segments=(), subtitle_file=None).to_dict()
    return {name: value for name, value in fields.items() if isinstance(value, list) and value}


def build_error_event(error: Exception) -> Event:
    return {"type": "error", **to_api_error(error).to_dict()}


def create_ndjson_response(events: AsyncIterator[Event]) -> StreamingResponse:
    return _create_streaming_response(events, "application/x-ndjson", lambda event: f"{_to_json(event)}\n")


def create_sse_response(events: AsyncIterator[Event | None]) -> StreamingResponse:
    """Stream server-sent events. None becomes a keep-alive comment, to prevent client timeouts."""
    return _create_streaming_response(
        events, "text/event-stream", lambda event: f"event: {event['type']}\ndata: {_to_json(event)}\n\n"
    )


def _to_json(event: Event) -> str:
    return json.dumps(event, ensure_ascii=False)


def _create_streaming_response(
    events: AsyncIterator[Event | None], media_type: str, format_event: Callable[[Event], str]
) -> StreamingResponse:
    async def generate_lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield format_event(event) if event else ":\n\n"
        except ClientDisconnect:
            pass
        except Exception as error:  # the status is already sent, so report it as the last event
            yield format_event(build_error_event(error))

    return StreamingResponse(generate_lines(), media_type=media_type, headers={"X-Accel-Buffering": "no"})
