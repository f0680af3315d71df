"""Any audio or video, as a stream of 16 kHz mono blocks."""

import io
import logging
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from types import SimpleNamespace
from typing import IO, Any, Self

import av
import numpy as np
from av.container import InputContainer

from fa_eg2._io.files import StrPath
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.containers import BROADCAST_FORMATS, OPEN_ERRORS, get_format_name, open_part, open_pipe
from fa_eg2.audio.framing import FilePart, find_parts
from fa_eg2.audio.levels import ScaleNormalizer
from fa_eg2.audio.mixing import MonoConverter, check_channel, mix_tracks
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.track_decoder import TrackDecoder
from fa_eg2.audio.tracks import Track, describe_tracks, list_audio_streams, select_tracks
from fa_eg2.errors import AudioError, DamagedAudioError

log = logging.getLogger(__name__)

MediaSource = StrPath | bytes | IO[bytes]

_MAX_SECONDS = 1e9
_SCALE_PROBE_BLOCK_COUNT = 30


class Media:
    """An open recording. The format is detected from the content; `name` is used only in messages.

    Iterating it once yields its blocks from `start` to `end`, in seconds. If some audio could not be decoded,
    `DamagedAudioError` follows the last block. Any other failure, here or on opening, is an `AudioError`.

    `tracks` lists the audio tracks, and `selected_tracks` those that are decoded: the one numbered `track`,
    or else those most likely to be Persian. Their channels are numbered together from 1, and mixed unless
    `channel` selects one. With `live`, a pipe is read as it arrives; otherwise it is spooled, to allow
    seeking.
    """

    def __init__(
        self,
        source: MediaSource,
        *,
        name: str | None = None,
        channel: int | None = None,
        track: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        live: bool = False,
    ) -> None:
        self.name = name or get_source_name(source)
        self._channel, self._track, self._start, self._end, self._live = channel, track, start, end, live
        self._parts: list[FilePart] = []
        self._decoders: list[TrackDecoder] = []
        with ExitStack() as self._resources, self._prefix_errors():
            self._container = self._resources.enter_context(self._open(source))
            self._streams = self._list_audio_streams()
            self.tracks = describe_tracks(self._streams)
            self.selected_tracks = select_tracks(self.tracks, track)[
                : 1 if live else None
            ]  # a pipe can be read only once
            self._resources = self._resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def channel_count(self) -> int:
        """The total number of channels in the selected tracks."""
        return sum(track.channels for track in self.selected_tracks)

    @property
    def seconds(self) -> float | None:
        """The whole recording's length, if the file states it or it can be estimated."""
        total = self._container.duration or 0
        for part in self._parts[1:]:
            with suppress(*OPEN_ERRORS), open_part(part) as container:
                total += container.duration or 0
        return total / av.time_base or None

    def __iter__(self) -> Iterator[Floats]:
        if len(self.tracks) > 1 and self._track is None and self._channel in (None, 1):
            selected, available = (
                ", ".join(map(str, tracks)) for tracks in (self.selected_tracks, self.tracks)
            )
            log.warning("%s has sound tracks %s; using %s. --track picks one", self.name, available, selected)
        is_empty = True
        with self._prefix_errors():
            for block in mix_tracks(
                [self._read_track(track, channel) for track, channel in self._select_channels()]
            ):
                is_empty = False
                yield block
        decoded_seconds = max(decoder.clock.elapsed for decoder in self._decoders)
        if not decoded_seconds and any(decoder.damage.has_errors for decoder in self._decoders):
            raise AudioError(f"{self.name}: none of its sound can be decoded")
        is_cut_off = decoded_seconds < (self._end or math.inf) and any(
            each.damage.is_truncated for each in self._decoders
        )
        self.check_undamaged(self._start, self._end, cut_off_time=decoded_seconds if is_cut_off else None)
        if is_cut_off:
            raise DamagedAudioError(f"{self.name}: cut off at {decoded_seconds:.1f} s", "cut_off")
        if is_empty and self._start:
            raise make_start_past_end_error(self.name, decoded_seconds)

    def check_undamaged(self, start: float, end: float | None, cut_off_time: float | None = None) -> None:
        """Raise `DamagedAudioError` if damage has been detected between `start` and `end`."""
        times = [
            time
            for decoder in self._decoders
            for time in decoder.damage.times
            if start <= time < (end or math.inf)
        ]
        if times:
            error = DamagedAudioError(f"{self.name}: damaged at {min(times):.1f} s")
            times += [] if cut_off_time is None else [cut_off_time]
            error.damage_times = tuple(time - start for time in times)
            raise error

    def _open(self, source: MediaSource) -> InputContainer:
        file: Any = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source
        if isinstance(file, str | os.PathLike):
            file = self._resources.enter_context(open(file, "rb"))  # noqa: SIM115
        if not hasattr(file, "read") or isinstance(file, io.TextIOBase):
            raise AudioError("expected a path, bytes, a binary file, or an array with its rate")
        try:
            if self._live:
                return open_pipe(SimpleNamespace(read=getattr(file, "read1", file.read)))
            if not is_rereadable(file):
                file = self._resources.enter_context(spool_pipe(file))
            self._parts = find_parts(file)
            if not self._parts[0].end:
                raise AudioError("the file is empty", "empty_file")
            return open_part(self._parts[0])
        except OPEN_ERRORS:
            if self._parts and (self._parts[0].is_truncated or self._parts[0].read(4, 4) == b"ftyp"):
                raise AudioError("cut off or too damaged to open", "cut_off") from None
            raise AudioError("not audio or video, or too damaged to open", "not_media") from None

    def _list_audio_streams(self) -> list[av.AudioStream]:
        streams = list(self._container.streams.audio)
        if len(streams) > 1 and self._parts:
            return list_audio_streams(
                self._container,
                self._parts[0],
                verify_concurrent=get_format_name(self._container) in BROADCAST_FORMATS,
            )
        return streams

    def _select_channels(self) -> list[tuple[Track, int | None]]:
        """Return the tracks to decode, each with its selected channel, or None for all channels."""
        if self._channel is None or len(self.selected_tracks) == 1:
            return [(track, self._channel) for track in self.selected_tracks]
        check_channel(self._channel, self.channel_count)
        channels = [(track, number + 1) for track in self.selected_tracks for number in range(track.channels)]
        return [channels[self._channel - 1]]

    def _read_track(self, track: Track, channel: int | None) -> Iterator[Floats]:
        """Yield one track's blocks. Each additional track opens its own container, so none is buffered."""
        stream = self._streams[track.number - 1]
        is_float = self._parts and stream.codec_context.name.startswith("pcm_f")
        normalizer = ScaleNormalizer(self._detect_float_scale(stream.index) if is_float else 1.0)
        siblings = [other.id for other in self._streams if other is not stream]
        decoder = TrackDecoder(MonoConverter(channel, normalizer, live=self._live), track.number, siblings)
        container = (
            self._resources.enter_context(open_part(self._parts[0])) if self._decoders else self._container
        )
        self._decoders.append(decoder)
        blocks = decoder.read(container, _get_audio_stream(container, stream.index), self._parts, self._start)
        first = next(blocks, None)
        if first is not None:
            end = None if self._end is None else self._end - decoder.skipped_seconds
            yield from slice_blocks(chain([first], blocks), self._start - decoder.skipped_seconds, end)

    def _detect_float_scale(self, index: int) -> float:
        """Read ahead, since a quiet start at integer scale looks like loud audio at unit scale."""
        converter = MonoConverter(live=False)
        with open_part(self._parts[0]) as container:
            blocks = TrackDecoder(converter).read(container, _get_audio_stream(container, index), self._parts)
            nonzero_blocks = list(islice(filter(np.any, blocks), _SCALE_PROBE_BLOCK_COUNT))
        if converter.normalizer.invalid_count and not nonzero_blocks:
            raise AudioError("its samples are not numbers (NaN), so it holds no sound")
        return converter.normalizer.scale

    @contextmanager
    def _prefix_errors(self) -> Iterator[None]:
        try:
            yield
        except AudioError as error:
            raise AudioError(f"{self.name}: {error}", error.cause) from None
        except (av.FFmpegError, OSError) as error:
            raise AudioError(f"{self.name}: {error.strerror or error}") from None


def load_audio(source: MediaSource) -> Floats:
    """Decode a whole recording to `[samples]` at 16 kHz. Raises `AudioError` as `Media` does."""
    with Media(source) as media:
        return np.concatenate([np.zeros(0, np.float32), *media])


def get_source_name(source: object) -> str:
    """Return the name of `source` for messages."""
    return str(source if isinstance(source, str | os.PathLike) else getattr(source, "name", "the audio"))


def is_rereadable(file: IO[bytes]) -> bool:
    """Whether `file` is seekable and at offset 0."""
    return hasattr(file, "seekable") and file.seekable() and file.tell() == 0


def spool_pipe(pipe: IO[bytes]) -> IO[bytes]:
    """Copy the rest of `pipe` to a temporary file, which the caller closes."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(pipe, file)
    file.seek(0)
    return file


def slice_blocks(blocks: Iterable[Floats], start: float, end: float | None) -> Iterator[Floats]:
    """Yield the samples from `start` to `end`, in seconds, without consuming later blocks."""
    first, last = round(start * SAMPLE_RATE), round(min(end or math.inf, _MAX_SECONDS) * SAMPLE_RATE)
    position = 0
    for block in blocks:
        offset, position = position, position + len(block)
        if position > first:
            yield block[max(first - offset, 0) : max(last - offset, 0)]
        if position >= last:
            return


def make_start_past_end_error(name: str, seconds: float) -> AudioError:
    return AudioError(
        f"{name}: the recording ends at {seconds:.1f} s, before the start given", "start_past_end"
    )


def _get_audio_stream(container: InputContainer, index: int) -> av.AudioStream:
    return next(stream for stream in container.streams.audio if stream.index == index)
