"""Access control and security headers."""

import ipaddress
import logging
import re
import secrets
import time
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from fa_eg2.errors import InputError
from fa_eg2.server.errors import ApiError, to_api_error

log = logging.getLogger(__name__)

API_KEY_VARIABLE = "FA_EG2_API_KEY"
# These need no API key: the page must load before it can prompt for one.
_PUBLIC_PATHS = re.compile(r"/(health|static(/[\w-]+)+\.\w+)?")
_PROXY_HEADERS = {"forwarded", "x-forwarded-for"}
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def is_local_request(request: HTTPConnection) -> bool:
    """Return whether the client addressed this machine directly.

    A site that points its own name at this machine (DNS rebinding) sends that name as the host, and a proxy
    or a tunnel makes other machines' requests arrive on loopback.
    """
    host = re.sub(r":\d+$", "", request.headers.get("host", "").lower())
    return is_loopback(host) and not _PROXY_HEADERS & set(request.headers)


def is_same_origin(request: HTTPConnection) -> bool:
    """Return whether the request has the server's own origin, or none."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    return origin is None or origin.lower() in (f"http://{host}", f"https://{host}")


def parse_origin(text: str) -> str:
    """Normalize an origin as browsers do. Raises `InputError` for a wildcard or a URL with a path."""
    origin = text.strip().lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z\d+.-]*://[^/*?#@\s]+", origin):
        raise InputError(f"{text!r} is not one origin; write it as app://obsidian.md or https://example.com")
    return re.sub(r"^(http://.+):80$|^(https://.+):443$", r"\1\2", origin)


class GuardMiddleware:
    """Validates each request's origin, host and API key, and converts uncaught errors to responses.

    Args:
        origins: The allowed origins besides the server's own, normalized by `parse_origin`.
    """

    def __init__(self, app: ASGIApp, api_key: str | None, origins: Collection[str]) -> None:
        self._app, self._api_key, self._origins = app, api_key, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, status = time.perf_counter(), None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            status = status or message.get("status", 101)
            await send(message)

        try:
            self._authorize_request(HTTPConnection(scope))
            await self._app(scope, receive, send_with_headers)
        except (ClientDisconnect, WebSocketDisconnect):
            pass
        except Exception as error:
            response = to_api_error(error).to_response()
            if status is None:
                await response(scope, receive, send_with_headers)
        # Log the route's path template, which contains no client-controlled data.
        path = getattr(scope.get("route"), "path", "")
        is_autosave = path.startswith("/copies") and status in (200, 204)  # one follows each correction
        if path and scope.get("method") not in ("GET", "HEAD") and not is_autosave:
            log.info("%s %s %.2f s", path, status or "dropped", time.perf_counter() - start_time)

    def _authorize_request(self, request: HTTPConnection) -> None:
        if not is_same_origin(request) and request.headers["origin"].lower() not in self._origins:
            message = "a page from another origin may not use this server, unless --allow-origin names it"
            raise ApiError(403, "foreign_origin", message)
        if self._api_key is None:
            if not is_local_request(request):
                message = f"without a key, this server answers only its own machine; set {API_KEY_VARIABLE}"
                raise ApiError(403, "foreign_host", message)
        elif not (_PUBLIC_PATHS.fullmatch(request.scope["path"]) or _has_valid_key(request, self._api_key)):
            raise ApiError(401, "invalid_api_key", "send the server's key as `Authorization: Bearer KEY`")


def _has_valid_key(request: HTTPConnection, key: str) -> bool:
    """Check the Authorization header and the subprotocols: browsers cannot set WebSocket headers."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    pairs = [(name, f"bearer.{key.encode().hex()}") for name in request.scope.get("subprotocols", ())]
    pairs.append((f"{scheme.lower()} {token.strip()}", f"bearer {key}"))
    return any(secrets.compare_digest(actual.encode(), expected.encode()) for actual, expected in pairs)
