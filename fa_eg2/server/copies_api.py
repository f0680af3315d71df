"""`/copies`: the page's write-only access to the transcript directory."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Request
from pydantic import Field, TypeAdapter
from starlette.concurrency import run_in_threadpool

from fa_eg2.server.bodies import read_body
from fa_eg2.server.copies import CopyStore, Manifest, TranscriptId
from fa_eg2.server.errors import ApiError
from fa_eg2.server.fields import RequestFields
from fa_eg2.server.guard import is_local_request, is_same_origin
from fa_eg2.server.service import ServiceDependency, TranscriptionService
from fa_eg2.server.uploads import UploadDependency

_T = TypeVar("_T")
_MAX_COPY_COUNT = 100_000
_validate_id = TypeAdapter(TranscriptId).validate_python


def find_copy_store(request: Request, service: ServiceDependency) -> CopyStore | None:
    """Return the store, unless it is off or the request comes from another origin or through a proxy."""
    return service.copy_store if is_same_origin(request) and is_local_request(request) else None


async def _require_copy_store(request: Request, service: ServiceDependency) -> CopyStore:
    if store := find_copy_store(request, service):
        return store
    raise ApiError(403, "copies_disabled", "copies are off, or the request is not from the local page")


_Store = Annotated[CopyStore, Depends(_require_copy_store)]
router = APIRouter(prefix="/copies", dependencies=[Depends(_require_copy_store)])


class _Revision(RequestFields):
    id: TranscriptId
    revision: int
    with_audio: bool = False


class _CheckRequest(RequestFields):
    copies: list[_Revision] = Field(max_length=_MAX_COPY_COUNT, fail_fast=True)


class _WriteRequest(RequestFields):
    manifest: Manifest
    record: str
    subtitles: str
    audio_size: int = 0
    restored_from: _Revision | None = None


@router.post("/check")
async def check_copies(request: Request, service: ServiceDependency, store: _Store) -> dict[str, list[str]]:
    body = await _read_json_body(request, service)

    def list_outdated_ids() -> list[str]:
        return [
            copy.id
            for copy in _CheckRequest.model_validate_json(body).copies
            if not store.is_current(copy.id, copy.revision, with_audio=copy.with_audio)
        ]

    return {"outdated": await _run_operation(list_outdated_ids)}


@router.put("/{transcript_id}")
async def write_copy_text(
    transcript_id: str, request: Request, service: ServiceDependency, store: _Store
) -> dict[str, bool]:
    _validate_id(transcript_id)
    body = await _read_json_body(request, service)

    def write_text() -> dict[str, bool]:
        fields = _WriteRequest.model_validate_json(body)
        if source := fields.restored_from:
            store.adopt_copy(transcript_id, source.id, source.revision)
        audio_size = store.write_text(transcript_id, fields.manifest, fields.record, fields.subtitles)
        return {"needs_audio": audio_size < fields.audio_size}

    return await _run_operation(write_text)


@router.put("/{transcript_id}/audio", status_code=204)
async def write_copy_audio(
    transcript_id: str, store: _Store, upload: UploadDependency, service: ServiceDependency
) -> None:
    _validate_id(transcript_id)
    file, max_size = upload.get_file(), service.limits.copy_audio_bytes
    if (size := file.size or 0) > max_size:
        raise ApiError(413, "too_large", f"the audio is over the limit of {max_size:,} bytes", "file")
    if not await _run_operation(lambda: store.write_audio(transcript_id, file.file, size)):
        raise ApiError(404, "not_found", "the copy's text must be written before its audio")


@router.delete("/{transcript_id}", status_code=204)
async def delete_copy(transcript_id: str, store: _Store) -> None:
    _validate_id(transcript_id)
    await _run_operation(lambda: store.delete_copy(transcript_id))


async def _read_json_body(request: Request, service: TranscriptionService) -> bytearray:
    with service.admit_request("uploads"):
        return await read_body(request, service.limits.copy_text_bytes, service.limits.idle_seconds)


async def _run_operation(operation: Callable[[], _T]) -> _T:
    try:
        return await run_in_threadpool(operation)
    except OSError as error:
        raise ApiError(507, "copy_failed", f"cannot write the copy: {error.strerror}") from None
