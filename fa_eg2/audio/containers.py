"""Opening FFmpeg containers safely, and the properties of each container format."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import av
from av.container import InputContainer

from fa_eg2.audio.framing import FilePart, FilePartReader

if TYPE_CHECKING:  # only PyAV's type stubs make it generic
    Packet = av.Packet[Any]
else:
    Packet = av.Packet

# Formats that store timestamps. For others FFmpeg synthesises them, wrongly if the sample rate changes.
TIMESTAMPED_FORMATS = {
    "asf",
    "avi",
    "flac",
    "flv",
    "matroska",
    "mov",
    "mpeg",
    "mpegts",
    "mxf",
    "nut",
    "ogg",
    "rm",
}
# Unframed formats, in which padding and tags reach the decoder.
RAW_FRAME_FORMATS = {"aac", "ac3", "amr", "dts", "eac3", "flac", "loas", "mp3"}
# Formats in which timestamps can reset and the audio can move to another stream.
BROADCAST_FORMATS = {"mpeg", "mpegts"}
SEEKABLE_FORMATS = {
    "aiff",
    "caf",
    "flac",
    "matroska",
    "mov",
    "mp3",
    "ogg",
    "w64",
    "wav",
}  # with sample accuracy
_FORMATS_WITH_DURATION = {
    "au",
    "flac",
    "flv",
    "matroska",
    "mov",
}  # for others FFmpeg guesses it from the bit rate

_NO_EXTERNAL_REFERENCES = {"protocol_whitelist": "none"}  # a playlist cannot open other files or URLs
_LOW_LATENCY_OPTIONS = {
    "probesize": "2048",
    "analyzeduration": "1",
    "max_probe_packets": "1",
    "ignore_length": "1",
}
# Tags are often in a legacy encoding. PyAV 19 accepts those by itself, and has dropped the option.
_METADATA_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_MAX_CONSECUTIVE_ERRORS = 1000

OPEN_ERRORS = (av.FFmpegError, ValueError)  # raised for bytes that FFmpeg cannot parse


def open_part(part: FilePart) -> InputContainer:
    """Open a part of a file, detecting its format from its content. Raises one of `OPEN_ERRORS`."""
    file: Any = FilePartReader(part)
    return av.open(file, "r", container_options=_NO_EXTERNAL_REFERENCES, **_METADATA_OPTIONS)


def open_pipe(pipe: Any) -> InputContainer:
    """Open an object that has only `read`, with the smallest probe size that FFmpeg allows."""
    return av.open(
        pipe, "r", container_options=_NO_EXTERNAL_REFERENCES | _LOW_LATENCY_OPTIONS, **_METADATA_OPTIONS
    )


def get_format_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def demux_packets(container: InputContainer) -> Iterator[Packet | None]:
    """Yield every packet, or None for one that cannot be read."""
    error_count = 0
    while error_count < _MAX_CONSECUTIVE_ERRORS:
        try:
            for packet in container.demux():
                error_count = 0
                yield packet
            return
        except IndexError:  # PyAV raises this at the end, if a stream appeared after the header
            return
        except av.FFmpegError:
            error_count += 1
            yield None


def get_declared_duration(part: FilePart, container: InputContainer, stream: av.AudioStream) -> float:
    """Return the duration in seconds that the header declares, or 0 if it declares none."""
    if part.mp3_frame_count and (rate := stream.codec_context.sample_rate):
        return part.mp3_frame_count * (1152 if rate >= 32_000 else 576) / rate
    return (
        (container.duration or 0) / av.time_base
        if get_format_name(container) in _FORMATS_WITH_DURATION
        else 0.0
    )
