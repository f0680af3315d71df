"""The retry policy for hub requests, and error messages that name the cause of a failure."""

import logging
import os
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import monotonic, sleep, time
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx2
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from fa_eg2._hub.credentials import is_official_endpoint
from fa_eg2.errors import ModelError

log = logging.getLogger(__name__)
T = TypeVar("T")

_BACKOFF_SECONDS = (0, 1, 2, 4, 8, 15, 30, 30)  # before each consecutive retry
_MAX_REQUESTED_DELAY_SECONDS = 600  # the hub's rate limit window is 300 s
# If the hub was never reached, the computer is probably offline, so the download fails early.
_MAX_CONNECT_RETRIES, _CONNECT_DEADLINE_SECONDS = 3, 20
_TRANSIENT_STATUSES = (408, 429, *range(500, 600))


def call_with_retries(repository: str, request: Callable[[], T]) -> T:
    """Return the result of `request`, retrying it after transient failures. Raises `ModelError`."""
    policy = RetryPolicy(repository)
    while True:
        try:
            return request()
        except Exception as error:
            policy.wait_or_raise(error)


class RetryPolicy:
    """Counts the consecutive failures of one download. Any received byte resets the count."""

    def __init__(self, repository: str) -> None:
        self._repository, self._failure_count, self._has_connected = repository, 0, False
        self._connect_deadline = monotonic() + _CONNECT_DEADLINE_SECONDS
        # GNOME and Windows give SOCKS proxies URL schemes that the transport rejects.
        for scheme, proxy in getproxies().items():
            if proxy.startswith(("socks://", "socks4://")):
                os.environ[f"{scheme}_proxy"] = f"socks5://{proxy.partition('://')[2]}"

    def record_progress(self) -> None:
        self._failure_count, self._has_connected = 0, True

    def wait_or_raise(self, error: BaseException) -> None:
        """Sleep until the next attempt is due, or raise `ModelError` if there should be none."""
        # The hub client wraps some HTTP errors in a "not found in the cache" error.
        while error.__cause__ and not isinstance(error, httpx2.HTTPError):
            error = error.__cause__
        endpoint, cause = _describe_endpoint(), _describe_error(error)
        requested_delay = _get_requested_delay(error.response) if isinstance(error, HfHubHTTPError) else 0
        if (
            self._failure_count >= self._get_max_retries(error)
            or requested_delay > _MAX_REQUESTED_DELAY_SECONDS
        ):
            advice = f"; run again in {requested_delay:.0f} s, as it requests" if requested_delay else ""
            raise ModelError(
                f"cannot download {self._repository} from {endpoint}: {cause}{advice}"
            ) from error
        if (delay := max(_BACKOFF_SECONDS[self._failure_count], requested_delay)) > 2:
            log.info("%s: %s; retrying in %.0f s", endpoint, cause, delay)
        self._failure_count += 1
        sleep(delay)

    def _get_max_retries(self, error: BaseException) -> int:
        if isinstance(error, HfHubHTTPError):
            is_transient = error.response.status_code in _TRANSIENT_STATUSES or _is_cdn_refusal(
                error.response
            )
            return len(_BACKOFF_SECONDS) if is_transient else 0
        if not isinstance(error, httpx2.TransportError) or _is_certificate_error(error):
            return 0
        if self._has_connected or isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError):
            return len(_BACKOFF_SECONDS)
        return _MAX_CONNECT_RETRIES if monotonic() < self._connect_deadline else 0


def _get_requested_delay(response: httpx2.Response) -> float:
    """The seconds to wait that the `Retry-After` and `RateLimit` headers request, or 0."""
    delays = [0.0]
    retry_after = response.headers.get("Retry-After", "").strip()
    if retry_after.isdecimal():
        delays.append(float(retry_after))
    else:
        with suppress(ValueError):  # the header is absent or malformed
            # The server's own clock is the reference, since the local one may be wrong.
            date = response.headers.get("Date")
            now = parsedate_to_datetime(date).timestamp() if date else time()
            delays.append(parsedate_to_datetime(retry_after).timestamp() - now)
    # The hub sends `RateLimit` with every response, also when the quota is not exhausted.
    if (limit := parse_ratelimit_headers(response.headers)) and limit.remaining == 0:
        delays.append(limit.reset_in_seconds + 1)  # the hub rounds the value down
    return max(delays)


def _is_cdn_refusal(response: httpx2.Response) -> bool:
    """Whether a redirect target answered 403. Its signed URL has expired, and a retry gets a new one."""
    is_redirected = bool(response.history) or not str(response.url).startswith(constants.ENDPOINT)
    is_hub_error = "X-Error-Code" in response.headers  # such as a gated repository that was renamed
    return response.status_code == HTTPStatus.FORBIDDEN and is_redirected and not is_hub_error


def _is_certificate_error(error: BaseException) -> bool:
    return any(isinstance(cause, ssl.SSLCertVerificationError) for cause in _iterate_causes(error))


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _describe_endpoint() -> str:
    """The URLs of the hub and the proxy, without credentials."""
    proxies = getproxies()
    proxy = proxies.get(urlsplit(constants.ENDPOINT).scheme) or proxies.get("all")
    description = f"{constants.ENDPOINT} through the proxy {proxy}" if proxy else constants.ENDPOINT
    return re.sub(r"[^\s/]*@", "", description)


def _describe_error(error: BaseException) -> str:
    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set"
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        advice = {
            401: "; check the name, or log in with `hf auth login`"
            if is_official_endpoint()
            else "; check the name. A mirror gets no token, so unset HF_ENDPOINT for a private repository",
            403: "; it refuses this account or network",
            404: "; it has no such repository, revision or file",
        }
        return f"it answers {status} {error.response.reason_phrase}{advice.get(status, '')}"
    detail = " ".join(str(error).split())[:200] or type(error).__name__
    if _is_certificate_error(error):
        return (
            f"its TLS certificate is not trusted ({detail}); check the computer's date or, if this network "
            "inspects HTTPS, set SSL_CERT_FILE to a PEM file with the network's root certificate"
        )
    if (certificate_path := os.environ.get("SSL_CERT_FILE")) and not _is_pem_file(certificate_path):
        return f"SSL_CERT_FILE is {certificate_path}, which is not a readable PEM file of certificates"
    return f"no connection ({detail})" if isinstance(error, httpx2.ConnectError) else detail


def _is_pem_file(path: str) -> bool:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        return False
    return True
