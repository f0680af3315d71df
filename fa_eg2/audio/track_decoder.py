"""Decoding one audio track from start to end, across concatenations, gaps and damage."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress

import av
import numpy as np
from av.container import InputContainer

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.containers import (
    BROADCAST_FORMATS,
    OPEN_ERRORS,
    SEEKABLE_FORMATS,
    TIMESTAMPED_FORMATS,
    Packet,
    demux_packets,
    get_declared_duration,
    get_format_name,
    open_part,
)
from fa_eg2.audio.damage import DamageTracker
from fa_eg2.audio.framing import FilePart
from fa_eg2.audio.mixing import MonoConverter
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.timestamps import JITTER_SECONDS, PlaybackClock
from fa_eg2.audio.tracks import describe_tracks, list_audio_streams, select_tracks
from fa_eg2.errors import AudioError

_MIN_SEEK_SECONDS = 30.0  # decoding up to an earlier start is as fast as seeking
_PRE_ROLL_SECONDS = 2.0  # decoded before the start, to prime the codec
_MAX_GAP_SECONDS = 3600.0  # a longer jump is an invalid timestamp
_MAX_BROADCAST_GAP_SECONDS = 10.0  # beyond what other streams fill, as in FFmpeg's own player
_MAX_FRAMING_BYTES = 1000  # container overhead between packets
_NO_TS_PACKET = re.compile(b"(?:^|G)[^G]{400}")  # MPEG-TS has its sync byte, G, about every 188 bytes
_MAX_AMR_SILENCE_BYTES = 7  # FFmpeg does not decode these comfort-noise frames
_MAX_INVALID_SAMPLES = SAMPLE_RATE // 10  # NaN samples per block that do not count as damage


class TrackDecoder:
    """Decodes one track to 16 kHz mono blocks, and records lost audio in `damage`.

    `number` is the track's number. `sibling_ids` are the other tracks' stream ids, to which it cannot move.
    """

    def __init__(self, converter: MonoConverter, number: int = 1, sibling_ids: Collection[int] = ()) -> None:
        self._converter, self._number, self._sibling_ids = converter, number, sibling_ids
        self.clock, self.damage = PlaybackClock(), DamageTracker()
        self.skipped_seconds = 0.0  # set by seeking, before the first block
        self._origin: float | None = None  # a part's first timestamp, until its first frame is placed
        self._is_seeking, self._invalid_count = False, 0

    def read(
        self, container: InputContainer, stream: av.AudioStream, parts: Sequence[FilePart], start: float = 0.0
    ) -> Iterator[Floats]:
        """Yield the track's blocks, from the beginning or from shortly before `start`.

        `container` is the first of `parts`, opened. A pipe has no parts.
        """
        self._origin = (container.start_time or 0) / av.time_base
        start = min(start, (container.duration or 0) / av.time_base)
        if (
            start > _MIN_SEEK_SECONDS
            and len(parts) == 1
            and get_format_name(container) in SEEKABLE_FORMATS
            and stream.time_base
        ):
            with suppress(av.FFmpegError):
                container.seek(
                    int((self._origin + start - _PRE_ROLL_SECONDS) / stream.time_base), stream=stream
                )
                self._is_seeking = True
        yield from self._decode(container, stream, parts[0] if parts else None)
        for part in parts[1:]:
            yield from self._decode_next_part(part)
        yield from self._finalize_blocks(self._converter.flush())

    def _decode_next_part(self, part: FilePart) -> Iterator[Floats]:
        """Continue decoding in a part that needs a new container."""
        with ExitStack() as resources:
            try:
                container = resources.enter_context(open_part(part))
                is_broadcast = get_format_name(container) in BROADCAST_FORMATS
                streams = list_audio_streams(container, part, verify_concurrent=is_broadcast)
                streams = [other for other in streams if not (is_broadcast and other.id in self._sibling_ids)]
                has_same_tracks = len(streams) == len(self._sibling_ids) + 1
                track = select_tracks(describe_tracks(streams), self._number if has_same_tracks else None)[0]
                stream = streams[track.number - 1]
            except (*OPEN_ERRORS, AudioError):
                self.damage.is_truncated |= not part.is_optional
                return
            if not is_broadcast:  # only a broadcast's timestamps continue across parts
                self._origin = math.inf
            yield from self._decode(container, stream, part)

    def _decode(
        self, container: InputContainer, stream: av.AudioStream, part: FilePart | None
    ) -> Iterator[Floats]:
        format_name, clock, start_time = get_format_name(container), self.clock, self.clock.elapsed
        is_timed, is_broadcast = format_name in TIMESTAMPED_FORMATS, format_name in BROADCAST_FORMATS
        demux_state, last_valid_packet, last_timestamp = _DemuxState(), None, 0.0
        for packet in demux_packets(container):
            frames = demux_state.process_packet(packet, stream)
            if frames is None and not self._is_seeking:
                self.damage.record_error(format_name, clock.elapsed, packet, last_valid_packet)
            if not frames or packet is None:
                continue
            # In a broadcast, only a packet that has a position has a timestamp of its own.
            has_time = self._origin is not None or (is_timed and packet.pos is not None)
            if has_time and (timestamp := frames[0].time) is not None:
                if is_broadcast and part and (demux_state.has_errors or abs(timestamp - last_timestamp) > 1):
                    yield from self._decode_relocated_audio(part, demux_state, packet.pos or 0)
                if gap := self._sync_clock(
                    timestamp, demux_state.get_max_gap(format_name, clock.elapsed - start_time)
                ):
                    if last_valid_packet and demux_state.has_lost_bytes(format_name, part):
                        self.damage.times.append(clock.elapsed - gap)
                    yield from self._finalize_blocks(self._converter.flush())
                    yield from _generate_silence(gap)
                last_timestamp = timestamp
            self._origin, last_valid_packet = None, packet
            demux_state.restart()
            for frame in frames:
                clock.elapsed += frame.samples / frame.sample_rate
                if blocks := self._converter.push(frame):
                    yield from self._finalize_blocks(blocks)
        if is_broadcast and part:
            yield from self._decode_relocated_audio(part, demux_state, part.end - part.start)
        declared_duration = get_declared_duration(part, container, stream) if part else 0.0
        self.damage.end_part(clock.elapsed, declares_duration=bool(declared_duration), is_pipe=not part)
        decoded_duration = max(clock.elapsed - start_time, last_timestamp, demux_state.other_streams_end)
        self.damage.is_truncated |= (
            bool(part and part.is_truncated) or decoded_duration < declared_duration - 2 * JITTER_SECONDS
        )

    def _decode_relocated_audio(
        self, part: FilePart, demux_state: "_DemuxState", end: int
    ) -> Iterator[Floats]:
        """Decode audio that moved to another stream or codec, from the track's last packet to the offset
        `end`.
        """
        if demux_state.start and end - demux_state.start > 4 * _MAX_FRAMING_BYTES:
            previous_elapsed, pending_error = self.clock.elapsed, self.damage.pop_pending_error()
            yield from self._decode_next_part(
                FilePart(part.file, part.start + demux_state.start, part.start + end, is_optional=True)
            )
            if self.clock.elapsed == previous_elapsed:
                self.damage.pending_error = pending_error
            else:
                demux_state.restart()

    def _sync_clock(self, timestamp: float, max_gap: float) -> float:
        """Pass a frame's timestamp to the clock, and return the seconds of silence that precede the frame."""
        if self._origin is not None and self._is_seeking:
            self.skipped_seconds = self.clock.elapsed = timestamp - self._origin
            self._is_seeking, self._origin = False, timestamp
        if self._origin is not None:
            self.clock.start(self._origin, timestamp)
        return self.clock.measure_gap(timestamp, max_gap)

    def _finalize_blocks(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        for block in blocks:
            self.damage.confirm_pending_error(self.clock.elapsed)
            if self._converter.normalizer.invalid_count - self._invalid_count > _MAX_INVALID_SAMPLES:
                self.damage.times.append(max(self.clock.elapsed - len(block) / SAMPLE_RATE, 0))
            self._invalid_count = self._converter.normalizer.invalid_count
            yield self.clock.correct_drift(block)


class _DemuxState:
    """Tracks the container's content between a track's frames, which distinguishes pauses from damage."""

    def __init__(self) -> None:
        self.start = 0  # offset after the track's last valid packet
        self.has_errors = False  # since `start`
        self.other_streams_end = 0.0  # latest timestamp of the video and the other tracks
        self._read_offset = self._track_end_offset = self._max_skipped_bytes = 0
        self._stream_durations: dict[int, float] = defaultdict(float)  # seconds, by stream index
        self._time_bases: dict[int, float] = {}  # floats, since fractions are slow

    def restart(self) -> None:
        self.start, self.has_errors, self._max_skipped_bytes = self._track_end_offset, False, 0

    def process_packet(self, packet: Packet | None, stream: av.AudioStream) -> list[av.AudioFrame] | None:
        """Return a packet's frames: an empty list if it belongs to another stream, or None if it is
        unreadable.
        """
        if packet is None:
            return None
        if (position := packet.pos) is not None:
            self._max_skipped_bytes = max(self._max_skipped_bytes, position - self._read_offset)
            self._read_offset = position + packet.size
        if packet.stream is stream:
            self._track_end_offset = self._track_end_offset if position is None else self._read_offset
            frames = _decode_packet(stream, packet)
            self.has_errors |= frames is None
            return frames
        index, length = packet.stream_index, packet.duration or 0
        time_base = self._time_bases.get(index) or self._time_bases.setdefault(
            index, float(packet.time_base or 0)
        )
        self._stream_durations[index] += length * time_base
        if packet.pts is not None:
            self.other_streams_end = max(self.other_streams_end, (packet.pts + length) * time_base)
        return []

    def get_max_gap(self, format_name: str, decoded_seconds: float) -> float:
        """Return the longest timestamp jump that a player would fill with silence."""
        if format_name in BROADCAST_FORMATS:
            return (
                _MAX_BROADCAST_GAP_SECONDS
                + max([decoded_seconds, *self._stream_durations.values()])
                - decoded_seconds
            )
        return _MAX_GAP_SECONDS

    def has_lost_bytes(self, format_name: str, part: FilePart | None) -> bool:
        """Whether a gap is damage. Otherwise it is a recording pause, which Ogg cannot represent."""
        if format_name == "mpegts" and part:
            return bool(
                _NO_TS_PACKET.search(part.read(part.start + self.start, self._track_end_offset - self.start))
            )
        return format_name == "ogg" or (
            self._max_skipped_bytes > _MAX_FRAMING_BYTES and format_name not in BROADCAST_FORMATS
        )


def _decode_packet(stream: av.AudioStream, packet: Packet) -> list[av.AudioFrame] | None:
    """Return a packet's frames, or None if it cannot be decoded."""
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        codec = stream.codec_context
        if not packet.size:  # the empty packet that ends a stream
            return []
        if not codec.name.startswith("amr") or packet.size > _MAX_AMR_SILENCE_BYTES:
            return None
        pause = av.AudioFrame.from_ndarray(np.zeros((1, codec.sample_rate // 50), np.float32), "fltp", "mono")
        pause.sample_rate = codec.sample_rate
        return [pause]


def _generate_silence(seconds: float) -> Iterator[Floats]:
    second_count, remainder = divmod(round(seconds * SAMPLE_RATE), SAMPLE_RATE)
    return (np.zeros(size, np.float32) for size in [SAMPLE_RATE] * second_count + [remainder])
