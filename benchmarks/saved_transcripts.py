"""Time the features that need no encoder, through each interface, at a typical size and ten times it.

Each input repeats the transcript or the search index of two minutes of real speech.
"""

import base64
import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import (
    HTTP,
    PEAR,
    measure_cli,
    measure_seconds,
    print_table_header,
    print_table_row,
    start_server,
)
from search import repeat_index, write_indexed_archive

from fa_eg2 import Recognizer, Transcript
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.source import AudioSource
from fa_eg2.search.recording_index import RecordingIndex

SOURCE_SECONDS = 120
TRANSCRIPT_HOURS, ARCHIVE_HOURS = (1, 10), (10, 100)
HOURS_PER_REQUEST = 10  # the page also splits a large search
AUDIO_BYTES_PER_HOUR = 128_000 // 8 * 3600
QUERY = "ترامپ"


def send_request(method: str, url: str, **content: object) -> None:
    HTTP.request(method, url, headers={"Origin": url[: url.index("/", 8)]}, **content).raise_for_status()


def repeat_transcript(transcript: Transcript, hours: int) -> Transcript:
    offsets = [index * transcript.duration for index in range(math.ceil(hours * 3600 / transcript.duration))]
    segments = tuple(
        replace(
            segment,
            words=tuple(replace(w, start=w.start + offset, end=w.end + offset) for w in segment.words),
        )
        for offset in offsets
        for segment in transcript.segments
    )
    return replace(transcript, segments=segments, duration=len(offsets) * transcript.duration)


def measure_conversion(transcript: Transcript, format_name: str, url: str, directory: Path) -> list[float]:
    transcript.save(input_path := directory / "talk.json")
    output_path = input_path.with_suffix(f".{format_name}")
    body = json.dumps(transcript.to_dict() | {"format": format_name})
    return [
        measure_seconds(lambda: Transcript.load(input_path).save(output_path)),
        measure_cli("convert", input_path, "-o", output_path, "--overwrite")[0],
        measure_seconds(send_request, "POST", f"{url}/export", content=body),
    ]


def measure_search(recognizer: Recognizer, index: RecordingIndex, hours: int, url: str) -> list[float]:
    field = base64.b64encode(index.to_bytes()).decode()
    indexes = [{"path": str(number), "search_index": field} for number in range(HOURS_PER_REQUEST)]
    body = json.dumps({"query": QUERY, "indexes": indexes})
    with tempfile.TemporaryDirectory() as directory:
        write_indexed_archive(Path(directory), index, hours)
        return [
            measure_seconds(recognizer.search, QUERY, directory),
            measure_cli("search", QUERY, directory)[0],
            sum(
                measure_seconds(send_request, "POST", f"{url}/search", content=body)
                for _ in range(hours // HOURS_PER_REQUEST)
            ),
        ]


def measure_disk_copy(transcript: Transcript, hours: int, url: str) -> tuple[float, float]:
    """Return the seconds to copy the text, as after a correction, and to copy the audio."""
    manifest = {"stem": "talk", "audio_suffix": ".mp3", "revision": 1}
    record, copy_url = json.dumps(transcript.to_dict(), ensure_ascii=False), f"{url}/copies/1.{hours}"
    body = json.dumps({"manifest": manifest, "record": record, "subtitles": transcript.to_srt()})
    files = {"file": ("talk.mp3", bytes(hours * AUDIO_BYTES_PER_HOUR))}
    return (
        measure_seconds(send_request, "PUT", copy_url, content=body),
        measure_seconds(send_request, "PUT", f"{copy_url}/audio", files=files),
    )


def main(directory: Path, url: str) -> None:
    recognizer = Recognizer.from_pretrained()
    samples = np.concatenate([*map(load_audio, sorted(PEAR.parent.glob("audio/*"))[:3])])
    samples = samples[: SOURCE_SECONDS * SAMPLE_RATE]
    source = recognizer.transcribe(samples, SAMPLE_RATE)
    index = repeat_index(recognizer.build_search_index(AudioSource(samples, SAMPLE_RATE))[0], 60)
    print_table_header("Seconds", "In Python", "By the command", "Through the server")
    for hours in TRANSCRIPT_HOURS:
        transcript = repeat_transcript(source, hours)
        for format_name in ("docx", "srt"):
            timings = measure_conversion(transcript, format_name, url, directory)
            print_table_row(f"convert {hours} h to {format_name}", *(f"{value:.2f}" for value in timings))
        for part, seconds in zip(("text", "audio"), measure_disk_copy(transcript, hours, url), strict=True):
            print_table_row(f"copy the {part} of {hours} h to disk", "", "", f"{seconds:.2f}")
    for hours in ARCHIVE_HOURS:
        timings = measure_search(recognizer, index, hours, url)
        print_table_row(f"search {hours} indexed hours", *(f"{value:.2f}" for value in timings))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name, start_server([]) as (server_url, _):
        main(Path(directory_name), server_url)
