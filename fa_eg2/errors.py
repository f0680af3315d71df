"""Errors that a user can act on. Each message is one line and names the cause."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fa_eg2.results import Transcript


class FaEg2Error(Exception):
    """Base class of all errors that fa-eg2 raises intentionally."""


class AudioError(FaEg2Error):
    """A recording cannot be read. `cause` is a stable code for programs, such as `empty_file`."""

    def __init__(self, message: str, cause: str = "unreadable_audio") -> None:
        super().__init__(message)
        self.cause = cause


class DamagedAudioError(AudioError):
    """A recording is truncated or partly corrupt. `transcript` covers the readable part."""

    transcript: "Transcript | None" = None
    damage_times: tuple[float, ...] = ()  # of decoding errors, in seconds from the start of the selected part


class ModelError(FaEg2Error):
    """The encoder, a model directory or a language model is missing or corrupt."""


class InputError(FaEg2Error, ValueError):
    """An option, config, manifest or text file is invalid."""


def format_error(error: Exception) -> str:
    """Return the user-facing message of `error`. An `OSError` is formatted as `FILE: cause`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
