"""Audio inputs, and the selection of a channel, track and time range."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from os import PathLike
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.media import (
    Media,
    MediaSource,
    get_source_name,
    is_rereadable,
    make_start_past_end_error,
    slice_blocks,
    spool_pipe,
)
from fa_eg2.audio.mixing import convert_to_mono
from fa_eg2.errors import AudioError, InputError

Audio = MediaSource | NDArray[Any] | tuple[NDArray[Any], int]


@dataclass(frozen=True)
class Selection:
    """A part of a recording. Channels and tracks count from 1, and `start` and `end` are seconds."""

    channel: int | None = None
    track: int | None = None
    start: float = 0.0
    end: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("channel", self.channel), ("track", self.track)):
            if value is not None and (
                isinstance(value, bool) or not isinstance(value, Integral) or value < 1
            ):
                raise InputError(f"{name} must be a number counted from 1, not {value!r}")
        if not isinstance(self.start, Real) or not isinstance(self.end, Real | None):
            raise InputError(f"start ({self.start!r}) and end ({self.end!r}) must be numbers of seconds")
        if not 0 <= self.start < (math.inf if self.end is None else self.end):
            raise InputError(f"start ({self.start}) must be 0 or more, and before end ({self.end})")


class AudioSource:
    """The selected part of a recording, as 16 kHz mono blocks. No file stays open between iterations.

    `audio` is a path, bytes, a binary file, an array with its `rate`, or a tuple of the last two. With
    `live`, a pipe is read as it arrives. Iterating raises `AudioError` as `Media` does.
    """

    def __init__(
        self,
        audio: Audio,
        rate: int | None = None,
        selection: Selection | None = None,
        name: str | None = None,
        live: bool = False,
    ) -> None:
        self._audio, self._rate = audio if isinstance(audio, tuple) else (audio, rate)
        self.selection = selection or Selection()
        self.name = name or get_source_name(self._audio)
        self._live = live
        self._is_pipe = _is_pipe(self._audio)
        self._duration: float | None = None  # of the whole recording

    @property
    def seconds(self) -> float | None:
        """The selection's duration, or None if the recording declares none or is an unread pipe."""
        if isinstance(self._audio, np.ndarray):
            self._duration = self._rate and max(self._audio.shape, default=0) / self._rate
        elif self._duration is None and not self._is_pipe and not self._live:
            with suppress(AudioError), self._open(self._audio) as media:
                self._duration = media.seconds or 0.0
        start, end = self.selection.start, self.selection.end or math.inf
        return max(min(self._duration, end) - start, 0) if self._duration else None

    def split_channels(self) -> list["AudioSource"]:
        """Return a source for each channel of the selected tracks. Raises `AudioError` if opening fails."""
        audio = self._audio
        if isinstance(audio, np.ndarray):
            channel_count = min(audio.shape) if audio.ndim == 2 else 1
        else:
            if self._is_pipe:
                with open(audio, "rb") if isinstance(audio, str | PathLike) else nullcontext(audio) as pipe:
                    audio = spool_pipe(cast(IO[bytes], pipe))
            with self._open(audio) as media:
                channel_count = media.channel_count
            _rewind(audio)
        selections = (replace(self.selection, channel=number + 1) for number in range(channel_count))
        return [AudioSource(audio, self._rate, selection, self.name) for selection in selections]

    def __iter__(self) -> Iterator[Floats]:
        audio, selection = self._audio, self.selection
        if not isinstance(audio, np.ndarray):
            with self._open(audio) as media:
                self._duration = media.seconds or 0.0
                yield from media
            return
        if not self._rate:
            raise AudioError("an array needs its rate: transcribe(samples, sample_rate=16000)")
        if selection.track not in (None, 1):
            raise AudioError(f"no track {selection.track}; an array has 1", "no_such_track")
        if selection.start and not self.seconds:
            raise make_start_past_end_error(self.name, self._duration or 0)
        yield from slice_blocks(
            convert_to_mono([audio], self._rate, selection.channel), selection.start, selection.end
        )

    def _open(self, source: MediaSource) -> Media:
        if not self._is_pipe:
            _rewind(source)
        return Media(source, name=self.name, live=self._live, **asdict(self.selection))


def _is_pipe(audio: Any) -> bool:
    """Whether `audio` can be read only once."""
    if isinstance(audio, str | PathLike):
        return os.path.exists(audio) and not os.path.isfile(audio) and not os.path.isdir(audio)
    return hasattr(audio, "read") and not isinstance(audio, io.TextIOBase) and not is_rereadable(audio)


def _rewind(audio: Any) -> None:
    if hasattr(audio, "seek"):
        audio.seek(0)
