"""`/search` and `/search/index`. The server stores no index: the client keeps each recording's index."""

import base64
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response

from fa_eg2.errors import InputError
from fa_eg2.pipeline.options import INDEXING_OPTIONS
from fa_eg2.search.hits import serialize_hits
from fa_eg2.search.query import Query
from fa_eg2.search.ranking import NamedIndex, search_indexes
from fa_eg2.search.recording_index import IndexBuilder, RecordingIndex
from fa_eg2.server.bodies import read_body
from fa_eg2.server.errors import ApiError, translate_input_errors
from fa_eg2.server.fields import RequestFields, SelectionFields, reject_query_string
from fa_eg2.server.service import ServiceDependency
from fa_eg2.server.uploads import UploadDependency

router = APIRouter(dependencies=[Depends(reject_query_string)])

_MAX_INDEX_COUNT, _MAX_HIT_COUNT, _DEFAULT_HIT_COUNT = 20_000, 10_000, 100


class _IndexField(RequestFields):
    path: Annotated[str, Field(max_length=1000)]
    search_index: str


class _SearchRequest(RequestFields):
    query: str
    indexes: list[_IndexField] = Field(max_length=_MAX_INDEX_COUNT, fail_fast=True)
    limit: Annotated[int, Field(gt=0, le=_MAX_HIT_COUNT)] = _DEFAULT_HIT_COUNT
    min_score: Annotated[float, Field(ge=0.1, lt=1)] | None = None


@router.post("/search")
async def search_recordings(request: Request, service: ServiceDependency) -> Response:
    limits = service.limits
    with service.admit_request("uploads"):
        body = await read_body(request, limits.search_bytes, limits.idle_seconds)
        async with service.scheduler.acquire_slot(0.0):
            return await run_in_threadpool(_run_search, body)


@router.post("/search/index")
async def build_search_index(upload: UploadDependency, service: ServiceDependency) -> Response:
    builder = service.create_index_builder()
    create_session = partial(
        service.recognizer.create_session, options=INDEXING_OPTIONS, index_builder=builder
    )
    stepped = await upload.open_session(
        upload.get_file(), SelectionFields.from_form(upload.form), create_session
    )
    try:
        await upload.finish_session(stepped)
    except ApiError as error:
        if stepped.session.error:  # the readable part of a damaged recording can be searched
            error.details |= await encode_index_field(builder, stepped.session.duration)
        raise
    return JSONResponse(await encode_index_field(builder, stepped.session.duration))


async def encode_index_field(builder: IndexBuilder | None, duration: float) -> dict[str, str]:
    """Return the field `search_index` of a response, or no field if the request did not ask for it."""
    if builder is None:
        return {}
    data = await run_in_threadpool(lambda: builder.build_index(duration).to_bytes())
    return {"search_index": base64.b64encode(data).decode()}


def _run_search(body: bytearray) -> Response:
    fields = _SearchRequest.model_validate_json(body)
    with translate_input_errors("invalid_query", "query"):
        query = Query(fields.query, fields.limit, fields.min_score)
    return JSONResponse(serialize_hits(search_indexes(query, _decode_indexes(fields.indexes))))


def _decode_indexes(fields: list[_IndexField]) -> Iterator[NamedIndex]:
    for field in fields:
        try:
            yield field.path, RecordingIndex.from_bytes(base64.b64decode(field.search_index, validate=True))
        except ValueError as error:
            reason = error if isinstance(error, InputError) else "search_index is not base64"
            raise ApiError(
                400, "invalid_index", f"{field.path}: {reason}", "indexes", path=field.path
            ) from None
