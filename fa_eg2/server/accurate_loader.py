"""Loading accurate mode's second model in the background, and reporting the progress."""

import logging
import threading
from typing import Any

from fa_eg2._runtime.progress import download_observer
from fa_eg2.encoders.whisper import loading as whisper
from fa_eg2.errors import FaEg2Error, format_error
from fa_eg2.recognizer import Recognizer
from fa_eg2.server.errors import ApiError, to_api_error

log = logging.getLogger(__name__)

_UNSUPPORTED_MESSAGE = (
    "accurate mode is unavailable: the server's model has no second reader, "
    "or the server runs with --fast, --no-lm or --decoder words"
)
_FAILURE_MESSAGE = (
    "accurate mode's encoder could not be downloaded or prepared; check the server's network and that "
    "2 GB of disk space are free, then retry. The server's log names the cause"
)


class AccurateLoader:
    """Runs at most one load at a time, on a daemon thread, so that a download never delays shutdown."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self.is_loading = False
        self._is_loaded, self._has_failed = recognizer.accurate, False
        self._progress: tuple[int, int] | None = None  # the downloaded and the total bytes

    def start_loading(self) -> None:
        """Start or retry the load. Call it on the event loop. Raises `ApiError` without accurate mode."""
        if not self._recognizer.supports_accurate:
            raise ApiError(501, "not_in_model", _UNSUPPORTED_MESSAGE, "accurate")
        if not (self.is_loading or self._is_loaded):
            self.is_loading, self._has_failed, self._progress = True, False, None
            threading.Thread(target=self._load_model, name="accurate-loader", daemon=True).start()

    def check_loaded(self) -> None:
        """Raise `ApiError` unless a load has succeeded."""
        if not self._is_loaded:
            raise _create_failure()

    def get_status(self) -> dict[str, Any]:
        """Return the body of `GET /accurate`. It reads the disk, so call it in a thread."""
        device = self._recognizer.device
        downloaded_bytes, total_bytes = self._progress or (0, whisper.get_download_bytes(device))
        if not self._recognizer.supports_accurate:
            state = "unavailable"
        elif self.is_loading:
            state = "downloading" if 0 < downloaded_bytes < total_bytes else "preparing"
        elif self._has_failed:
            state = "failed"
        elif self._is_loaded or whisper.is_prepared(device):
            state, downloaded_bytes = "prepared", total_bytes
        else:
            state = "available"
        status = {"state": state, "downloaded_bytes": downloaded_bytes, "total_bytes": total_bytes}
        return status | (_create_failure().to_dict() if state == "failed" else {})

    def _load_model(self) -> None:
        download_observer.set(self._record_progress)
        try:
            self._recognizer.load_accurate()
            self._is_loaded = True
        except (FaEg2Error, OSError) as error:
            log.error("%s", format_error(error))
        except Exception as error:
            to_api_error(error)  # logs the traceback
        finally:
            self._has_failed = not self._is_loaded
            self.is_loading = False

    def _record_progress(self, downloaded_bytes: int, total_bytes: int) -> None:
        self._progress = downloaded_bytes, total_bytes


def _create_failure() -> ApiError:
    return ApiError(503, "download_failed", _FAILURE_MESSAGE, "accurate")
