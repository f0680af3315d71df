"""Size-limited reading of request bodies. Files are spooled to unnamed temporary files."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

from python_multipart.multipart import parse_options_header
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from fa_eg2.decoding.biasing.hotwords import MAX_ENTRY_COUNT
from fa_eg2.server.errors import ApiError, create_disk_full_error
from fa_eg2.server.limits import ServerLimits

_T = TypeVar("_T")
_MAX_FIELDS = MAX_ENTRY_COUNT + 100  # each of `keywords[]` is a field
MISSING_FILE_MESSAGE = "send the recording's bytes as the file `file` of a multipart/form-data request"


async def await_with_timeout(awaitable: Awaitable[_T], timeout_seconds: float) -> _T:
    """Await client data. Raises a 408 `ApiError` after `timeout_seconds`, which frees the slot."""
    try:
        async with asyncio.timeout(timeout_seconds):
            return await awaitable
    except TimeoutError:
        raise ApiError(408, "stalled", f"no data received for {timeout_seconds:g} s; try again") from None


async def read_body_chunks(
    request: Request, max_bytes: int, idle_seconds: float
) -> AsyncGenerator[bytes, None]:
    """Yield the body, up to `max_bytes`. Bytes are counted, as a chunked body has no Content-Length."""
    received_bytes, stream = 0, request.stream()
    while max(received_bytes, _get_content_length(request)) <= max_bytes:
        if (chunk := await await_with_timeout(anext(stream, None), idle_seconds)) is None:
            return
        received_bytes += len(chunk)
        yield chunk
    raise ApiError(413, "too_large", f"the request is over the limit of {max_bytes:,} bytes")


async def read_body(request: Request, max_size: int, idle_seconds: float) -> bytearray:
    """Read a body of at most `max_size` bytes into memory."""
    body = bytearray()
    async for chunk in read_body_chunks(request, max_size, idle_seconds):
        body += chunk
    return body


@asynccontextmanager
async def parse_form(request: Request, limits: ServerLimits) -> AsyncIterator[FormData]:
    """Parse a multipart form. Its files are closed when the block exits."""
    if parse_options_header(request.headers.get("content-type"))[0].lower() != b"multipart/form-data":
        raise ApiError(400, "missing_file", MISSING_FILE_MESSAGE, "file")
    if shutil.disk_usage(tempfile.gettempdir()).free < _get_content_length(request) <= limits.upload_bytes:
        raise create_disk_full_error()
    async with aclosing(read_body_chunks(request, limits.upload_bytes, limits.idle_seconds)) as body:
        parser = _LimitedFormParser(request, body, limits)
        try:
            fields = await parser.parse()
        except MultiPartException as error:
            if error.message.startswith(("Too many", "Part exceeded")):
                raise ApiError(413, "too_large", error.message) from None
            raise ApiError(400, "invalid_form", error.message) from None
    try:
        if not parser.is_complete:
            raise ApiError(400, "invalid_form", "the form breaks off before its last boundary; send it again")
        yield fields
    finally:
        await fields.close()


def _get_content_length(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


class _LimitedFormParser(MultiPartParser):
    """Adds two checks to Starlette's parser: the total size of the text fields, and truncation."""

    def __init__(self, request: Request, body: AsyncGenerator[bytes, None], limits: ServerLimits) -> None:
        super().__init__(
            request.headers,
            body,
            max_files=limits.batch_files,
            max_fields=_MAX_FIELDS,
            max_part_size=limits.text_bytes,
        )
        self.is_complete, self._text_bytes = False, 0

    def on_part_end(self) -> None:
        super().on_part_end()
        name, value = self.items[-1]
        self._text_bytes += len(name.encode()) + (len(value.encode()) if isinstance(value, str) else 0)
        if self._text_bytes > self.max_part_size:
            raise ApiError(413, "too_large", f"the fields are over the limit of {self.max_part_size:,} bytes")

    def on_end(self) -> None:
        self.is_complete = True
