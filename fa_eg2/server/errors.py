"""Conversion of exceptions to an HTTP status and a body in OpenAI's error schema."""

import errno
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from fa_eg2.errors import AudioError, DamagedAudioError, FaEg2Error, InputError, ModelError

log = logging.getLogger(__name__)

_ERROR_TYPE_BY_STATUS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}


class ApiError(FaEg2Error):
    """An error response.

    Args:
        code: A stable, machine-readable identifier.
        param: The name of the invalid field.
        details: Additional fields of the error's JSON.
    """

    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param, self.details = status, code, param, details

    def to_dict(self) -> dict[str, Any]:
        error_type = (
            "server_error"
            if self.status >= 500
            else _ERROR_TYPE_BY_STATUS.get(self.status, "invalid_request_error")
        )
        error = {"message": str(self), "type": error_type, "param": self.param, "code": self.code}
        return {"error": error | self.details}

    def to_response(self) -> JSONResponse:
        return JSONResponse(self.to_dict(), self.status, _HEADERS_BY_STATUS.get(self.status))


@contextmanager
def translate_input_errors(code: str, param: str | None = None) -> Iterator[None]:
    """Convert an `InputError` in the block to an `ApiError` with `code` instead of `invalid_value`."""
    try:
        yield
    except InputError as error:
        raise ApiError(400, code, str(error), param) from None


def create_shutdown_error() -> ApiError:
    return ApiError(503, "stopping", "the server is stopping")


def create_disk_full_error() -> ApiError:
    return ApiError(507, "no_room", "the server's temporary directory (TMPDIR) has no space for this upload")


def to_api_error(error: Exception) -> ApiError:
    """Convert `error` to an `ApiError`.

    An unexpected error is logged without its message, which could contain user data.
    """
    match error:
        case ApiError():
            return error
        case DamagedAudioError():
            cause = "cut_off" if error.cause == "cut_off" else "damaged_audio"
            return ApiError(422, "damaged_audio", str(error), "file", cause=cause)
        case AudioError():
            return ApiError(400, "unreadable_audio", str(error), "file", cause=error.cause)
        case InputError():
            return ApiError(400, "invalid_value", str(error))
        case ModelError():  # its message contains server paths
            log.error("%s", error)
            return ApiError(501, "not_in_model", "the server's model cannot do this; its log says why")
        case ValidationError():
            return _convert_validation_error(error)
        case HTTPException():
            message = f"{error.detail}; GET /info lists the endpoints"
            return ApiError(error.status_code, error.detail.lower().replace(" ", "_"), message)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return create_disk_full_error()
        case OSError(errno=errno.EMFILE | errno.ENFILE):
            return ApiError(429, "busy", "the server has too many uploads open; try again shortly")
    log.error("%s in %s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return ApiError(500, "internal_error", "the server failed; its log says where")


def _convert_validation_error(error: ValidationError) -> ApiError:
    """Report the first invalid field. A union of two types has one reason for each."""
    details = error.errors()
    field = details[0]["loc"][:1]
    reasons = dict.fromkeys(detail["msg"] for detail in details[:2] if detail["loc"][:1] == field)
    reason = "no such field" if details[0]["type"] == "extra_forbidden" else "; or: ".join(reasons)
    param = str(field[0])[:100] if field else None
    return ApiError(400, "invalid_value", f"{param}: {reason}" if param else reason, param)
