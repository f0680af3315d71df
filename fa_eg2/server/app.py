"""The FastAPI application, and the routes that describe the server."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, Response

from fa_eg2 import __version__
from fa_eg2._io.files import encode_utf8
from fa_eg2.formats import FORMATS
from fa_eg2.formats.subtitle_options import describe_subtitle_options
from fa_eg2.server import accurate_api, copies_api, export_api, live, native_api, openai_api, search_api
from fa_eg2.server.errors import to_api_error
from fa_eg2.server.guard import GuardMiddleware
from fa_eg2.server.responses import StaticPageFiles
from fa_eg2.server.service import ServiceDependency, TranscriptionService

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_REPORTED_DEFAULTS = ("numbers", "punctuation", "speakers", "language", "accurate")

router = APIRouter()
_ROUTERS = (
    router,
    openai_api.router,
    native_api.router,
    live.router,
    export_api.router,
    search_api.router,
    accurate_api.router,
    copies_api.router,
)


def create_app(service: TranscriptionService, api_key: str | None, origins: Collection[str]) -> FastAPI:
    """Create the application. `origins` are the other web origins that may use it."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)  # its docs pages load external assets
    app.state.service = service
    app.add_middleware(GuardMiddleware, api_key=api_key, origins=origins)
    if origins:  # added outside the guard, because a CORS preflight request has no API key
        app.add_middleware(
            CORSMiddleware, allow_origins=list(origins), allow_methods=["*"], allow_headers=["*"]
        )
    app.add_exception_handler(HTTPException, _handle_http_error)
    app.mount("/static", StaticPageFiles(directory=_STATIC_DIRECTORY))
    for api_router in _ROUTERS:
        app.include_router(api_router)
    return app


@router.get("/")
async def get_page() -> Response:
    return FileResponse(_STATIC_DIRECTORY / "index.html", media_type="text/html")


@router.get("/health")
async def get_health(service: ServiceDependency) -> dict[str, Any]:
    return {"status": "ok", **service.load}


@router.get("/info")
async def get_info(request: Request, service: ServiceDependency) -> dict[str, Any]:
    copy_store = copies_api.find_copy_store(request, service)
    return {
        "version": __version__,
        "model": openai_api.get_model_name(service),
        "language": "fa",
        "decoder": service.recognizer.decoder.name,
        "language_model": service.recognizer.decoder.lm is not None,
        "can_punctuate": service.recognizer.decoder.text_encoder is not None,
        "can_use_accurate": service.recognizer.supports_accurate,
        "can_search": service.recognizer.acoustic_model.directory.has_character_head,
        "transcript_directory": copy_store and encode_utf8(str(copy_store.directory)).decode(),
        "numbers": service.defaults.numbers,
        "defaults": {name: getattr(service.defaults, name) for name in _REPORTED_DEFAULTS},
        "subtitle_options": describe_subtitle_options(),
        "workers": service.workers,
        "formats": list(FORMATS),
        "limits": asdict(service.limits),
        "endpoints": [
            getattr(route, "path_format", "") for api_router in _ROUTERS for route in api_router.routes
        ],
    }


async def _handle_http_error(_: Request, error: Exception) -> Response:
    return to_api_error(error).to_response()
