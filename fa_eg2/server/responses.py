"""File responses: a rendered transcript, and the page's static files."""

from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from fa_eg2.formats import FORMATS, SubtitleOptions, render
from fa_eg2.results import Transcript

_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


async def create_file_response(
    transcript: Transcript, format_name: str, subtitle_options: SubtitleOptions, *, highlight: bool = True
) -> Response:
    """Render `transcript` in `format_name`, a key of `FORMATS`."""
    content = await run_in_threadpool(render, transcript, format_name, subtitle_options, highlight=highlight)
    return Response(content, media_type=FORMATS[format_name].media_type)


class StaticPageFiles(StaticFiles):
    """Static files with fixed media types. On Windows, `mimetypes` may map `.js` to text/plain."""

    def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = media_type
        return response
