"""The audio tracks of a file, and their selection."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import av
from av.container import InputContainer
from av.stream import Disposition

from fa_eg2.audio.containers import demux_packets, open_part
from fa_eg2.audio.framing import FilePart
from fa_eg2.errors import AudioError

_PERSIAN_CODE = re.compile(r"(fa|fas|per|pes|prs)\b")
_PERSIAN_NAME = re.compile("persian|[fp]arsi|فارس[یي]", re.IGNORECASE)
_NO_LANGUAGE = ("und", "unk", "mis", "mul")
_SECONDARY = Disposition.comment | Disposition.visual_impaired


@dataclass(frozen=True)
class Track:
    """An audio track. `number` counts from 1, and `language` is its tag, or empty if it has none."""

    number: int
    language: str
    channels: int  # 0 if it cannot be decoded
    title: str = ""
    is_default: bool = False
    is_secondary: bool = False  # a commentary or an audio description

    @property
    def is_persian(self) -> bool:
        return bool(
            _PERSIAN_CODE.match(self.language) or _PERSIAN_NAME.search(f"{self.language} {self.title}")
        )

    def __str__(self) -> str:
        return f"{self.number} ({self.language})" if self.language.isalpha() else str(self.number)


def describe_tracks(streams: Sequence[av.AudioStream]) -> list[Track]:
    """Return a track for each stream, in order."""
    tracks = []
    for number, stream in enumerate(streams, 1):
        language = (stream.language or "").lower()
        tracks.append(
            Track(
                number,
                "" if language in _NO_LANGUAGE else language,
                max(stream.codec_context.channels, 1) if stream.codec_context else 0,
                stream.metadata.get("title", ""),
                is_default=bool(stream.disposition & Disposition.default),
                is_secondary=bool(stream.disposition & _SECONDARY),
            )
        )
    return tracks


def select_tracks(tracks: Sequence[Track], number: int | None = None) -> list[Track]:
    """Return the tracks to mix: the one with this `number`, or else those most likely to be Persian.

    Raises `AudioError` if there is no such track, or if it cannot be decoded.
    """
    if not tracks:
        raise AudioError("the file has no sound track", "no_sound_track")
    if number is not None and not 1 <= number <= len(tracks):
        raise AudioError(f"no track {number}; the file has {', '.join(map(str, tracks))}", "no_such_track")
    candidates = _select_persian_tracks(tracks) if number is None else [tracks[number - 1]]
    if not (decodable := [track for track in candidates if track.channels]):
        raise AudioError("its sound is in a format that cannot be decoded", "unsupported_codec")
    return decodable


def _select_persian_tracks(tracks: Sequence[Track]) -> list[Track]:
    main = [track for track in tracks if not track.is_secondary] or list(tracks)
    persian = [track for track in tracks if track.is_persian]
    persian = [track for track in persian if track in main] or persian
    untagged = [track for track in main if not track.language]
    if untagged and not persian:
        return untagged
    # Tracks with one language tag are microphones, whatever the tag. With several languages they are dubs of
    # a film, which must not be mixed.
    if len({track.is_persian or track.language for track in tracks if track.language}) <= 1:
        return persian or main
    return [max(persian or main, key=lambda track: (track.channels > 0, track.is_default))]


def list_audio_streams(
    container: InputContainer, part: FilePart, *, verify_concurrent: bool
) -> list[av.AudioStream]:
    """Return the audio streams of an opened part; with `verify_concurrent`, only those that play together.

    In a broadcast, FFmpeg also lists empty streams, and streams to which the audio moves later.
    """
    streams = list(container.streams.audio)
    if not verify_concurrent:
        return streams
    run_counts: Counter[int] = Counter()  # each stream's runs of packets, in order of first sound
    with open_part(part) as probe:
        nonempty_packets = (packet for packet in demux_packets(probe) if packet and packet.size)
        audio_packets = (
            packet for packet in nonempty_packets if packet.stream and packet.stream.type == "audio"
        )
        for index, _ in groupby(packet.stream_index for packet in audio_packets):
            run_counts[index] += 1
            if len(streams) == 1 or all(run_counts[stream.index] > 1 for stream in streams):
                break
    return [
        stream
        for stream in streams
        if run_counts[stream.index] > 1 or stream.index == next(iter(run_counts), None)
    ]
