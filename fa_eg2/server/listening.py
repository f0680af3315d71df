"""The listening socket and the uvicorn server."""

import asyncio
import logging
import os
import re
import socket
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from fa_eg2.errors import InputError
from fa_eg2.server.app import create_app
from fa_eg2.server.guard import API_KEY_VARIABLE, is_loopback
from fa_eg2.server.service import TranscriptionService

log = logging.getLogger(__name__)

_MIN_KEY_LENGTH = 16
_SHUTDOWN_GRACE_SECONDS = 5  # time for running requests to finish
# On Windows, `select` raises an error that stops the event loop if it is given more than 512 sockets.
_MAX_CONNECTIONS = 480 if sys.platform == "win32" else sys.maxsize
_KEY_HINT = f'set {API_KEY_VARIABLE} to the output of: python -c "import secrets; print(secrets.token_hex())"'


def read_api_key() -> str | None:
    """Return the API key from the environment, if set. A flag would be visible to other users."""
    key = os.environ.get(API_KEY_VARIABLE) or None
    if key and not re.fullmatch(f"[!-~]{{{_MIN_KEY_LENGTH},}}", key):
        raise InputError(f"the key needs {_MIN_KEY_LENGTH} or more ASCII characters, no spaces: {_KEY_HINT}")
    return key


def create_listener(host: str, port: int, key: str | None) -> socket.socket:
    """Return a listening socket. Without `key`, a non-loopback `host` is rejected before binding."""
    if key is None and not is_loopback(host):
        raise InputError(f"other machines can reach {host}, so it needs a key: {_KEY_HINT}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot bind {host}:{port}: {error}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio omits it for this socket
    return listener


class _HeaderTimeoutProtocol(H11Protocol):
    """Closes a connection whose next request headers do not arrive within `head_seconds`.

    Uvicorn's keep-alive timer starts only after a response, and any received byte cancels it.
    """

    def __init__(self, *args: Any, service: TranscriptionService, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._service = service
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > _MAX_CONNECTIONS:
            transport.abort()
        self._restart_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._restart_timer()

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(self._service.limits.head_seconds, self._close_if_idle)

    def _close_if_idle(self) -> None:
        is_http = self in self.connections  # an upgrade to WebSocket removes it
        if is_http and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()


class TranscriptionServer(uvicorn.Server):
    """The uvicorn server. On shutdown, clients receive their final segments before the error.

    Raises:
        InputError: `tls_cert` or `tls_key` cannot be loaded.
    """

    def __init__(
        self,
        service: TranscriptionService,
        key: str | None,
        origins: Collection[str] = (),
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
    ) -> None:
        config = uvicorn.Config(
            create_app(service, key, origins),
            http=partial(_HeaderTimeoutProtocol, service=service),  # type: ignore[arg-type]
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=service.limits.text_bytes,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # pongs queue behind unread audio; `idle_seconds` detects dead clients
            log_config=None,
            log_level="warning",  # uvicorn's info logs contain the URL
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2 * _SHUTDOWN_GRACE_SECONDS,
            ssl_certfile=tls_cert,
            ssl_keyfile=tls_key,
        )
        try:
            config.load()
        except OSError as error:
            raise InputError(f"cannot use {tls_cert} and its key, which must be PEM files: {error}") from None
        super().__init__(config)
        self._service = service

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        """Serve on a selector event loop.

        With the proactor loop, the default on Windows, one reset connection closes the listening socket:
        https://github.com/python/cpython/issues/93821
        """
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(self.serve(sockets))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for host, port, *_ in (listener.getsockname() for listener in sockets or ()):
            name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            scheme = "https" if self.config.is_ssl else "http"
            log.info("Open %s://%s:%d in a browser. Ctrl-C stops the server.", scheme, name, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stopping.set()
        asyncio.get_running_loop().call_later(_SHUTDOWN_GRACE_SECONDS, self._service.grace_expired.set)
        with suppress(TimeoutError):  # uvicorn closes WebSockets immediately, so let them finish first
            async with asyncio.timeout(_SHUTDOWN_GRACE_SECONDS):
                while self._service.load["live_streams"] and not self.force_exit:
                    await asyncio.sleep(0.01)
        await super().shutdown(sockets)
