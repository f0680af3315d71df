"""Audio for the report's players."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

import av
from tqdm import tqdm

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import Clip
from fa_eg2.errors import AudioError

EMBEDDED_SECONDS = 3 * 3600  # about 45 MB of the page
_BIT_RATE = 24_000


def build_audio_urls(clips: Sequence[Clip], report_directory: Path) -> list[str | None]:
    """Return each clip as a data URL, or None if it is unreadable.

    Clips beyond the size budget get a URL relative to `report_directory`.
    """
    loader, remaining_bytes = ClipLoader(), EMBEDDED_SECONDS * _BIT_RATE // 8
    urls: list[str | None] = [None] * len(clips)
    first_index = {clip.path: index for index, clip in reversed(list(enumerate(clips)))}
    ordered_clips = sorted(enumerate(clips), key=lambda item: (first_index[item[1].path], item[1].start))
    for index, clip in tqdm(ordered_clips, "Adding audio", unit="clip", disable=None, leave=False):
        if not os.path.isfile(clip.path):
            continue
        try:
            mp3 = _encode_mp3(loader.iterate_blocks(clip), remaining_bytes) if remaining_bytes else None
        except AudioError:
            continue
        remaining_bytes = remaining_bytes - len(mp3) if mp3 else 0
        urls[index] = (
            f"data:audio/mpeg;base64,{base64.b64encode(mp3).decode()}"
            if mp3
            else _build_file_url(clip, report_directory)
        )
    return urls


def _encode_mp3(blocks: Iterable[Floats], max_bytes: int) -> bytes | None:
    """Encode `blocks` as MP3, which every browser plays. Returns None if the result exceeds `max_bytes`."""
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream(
            "mp3", SAMPLE_RATE, {"compression_level": "7"}, layout="mono", bit_rate=_BIT_RATE
        )
        assert isinstance(stream, av.AudioStream)
        for block in filter(len, blocks):
            frame = av.AudioFrame.from_ndarray(block[None].clip(-1, 1), "fltp", "mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
            if file.tell() > max_bytes:
                return None
        container.mux(stream.encode(None))
    return file.getvalue() if file.tell() <= max_bytes else None


def _build_file_url(clip: Clip, report_directory: Path) -> str:
    try:
        url = quote(
            os.fsencode(Path(os.path.relpath(clip.path.resolve(), report_directory.resolve())).as_posix())
        )
    except ValueError:  # another drive
        url = clip.path.resolve().as_uri()
    end = "" if clip.end is None else f",{clip.end}"
    return f"{url}#t={clip.start}{end}" if clip.is_excerpt else url
