"""Distinguishing decoding errors that lose audio from those caused by padding and tags."""

from typing import NamedTuple

from fa_eg2.audio.containers import BROADCAST_FORMATS, RAW_FRAME_FORMATS, Packet
from fa_eg2.audio.framing import TAG_SIGNATURE

_MAX_SPURIOUS_AUDIO_SECONDS = 0.5  # padding and tags can decode to a few frames by accident


class PendingError(NamedTuple):
    """A decoding error that counts as damage if valid audio follows it."""

    time: float
    is_audio_frame: bool  # the bytes start like an audio frame, so they count at the end of a file too
    is_packet: bool


class DamageTracker:
    """Records the `times` at which a track lost audio, and whether it is truncated."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.is_truncated = self.has_errors = False
        self.pending_error: PendingError | None = None

    def record_error(
        self, format_name: str, time: float, packet: Packet | None, last_valid_packet: Packet | None
    ) -> None:
        """Record a `packet` that does not decode. None stands for bytes that form no packet."""
        self.has_errors = True
        if (
            packet is not None and format_name not in RAW_FRAME_FORMATS | BROADCAST_FORMATS
        ):  # the container marks it as audio
            self.times.append(time)
        # A capture can start inside a frame, so errors before the first valid packet are ignored.
        elif last_valid_packet is not None and self.pending_error is None:
            head = b"" if packet is None else bytes(packet)[:8]
            if not TAG_SIGNATURE.match(head):
                has_sync_word = head[:2] == bytes(last_valid_packet)[:2]
                self.pending_error = PendingError(
                    time, has_sync_word or (bool(head) and format_name in BROADCAST_FORMATS), bool(head)
                )

    def pop_pending_error(self) -> PendingError | None:
        pending_error, self.pending_error = self.pending_error, None
        return pending_error

    def confirm_pending_error(self, time: float) -> None:
        """Count the pending error as damage if enough audio was decoded between it and `time`."""
        if self.pending_error and time - self.pending_error.time > _MAX_SPURIOUS_AUDIO_SECONDS:
            self.times.append(self.pending_error.time)
            self.pending_error = None

    def end_part(self, time: float, *, declares_duration: bool, is_pipe: bool) -> None:
        """Resolve the pending error at the end of a part. With `declares_duration`, the duration decides
        instead.

        A pipe's framing cannot be inspected, so with `is_pipe` bytes that form no packet count as damage too.
        """
        self.confirm_pending_error(time)
        pending_error = self.pop_pending_error()
        if (
            pending_error
            and not declares_duration
            and (pending_error.is_audio_frame or (is_pipe and not pending_error.is_packet))
        ):
            self.times.append(pending_error.time)
