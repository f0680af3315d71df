"""`fa-eg2 serve` under load, on loopback. The clients share its cores. Other flags go to the server."""

import argparse
import asyncio
import json
import re
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil
from common import (
    DEV,
    PEAR,
    ROOT,
    TEST,
    encode_pcm,
    print_table_header,
    print_table_row,
    start_server,
    write_wav,
)
from websockets.asyncio.client import connect

from fa_eg2 import Recognizer
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.manifest import read_manifest

PARTS = ("throughput", "waiting", "live", "memory")
CLIENT_COUNT, REQUEST_COUNT, ROUND_COUNT = 16, 400, 2
LIVE_SECONDS, LIVE_CHUNK_SECONDS = 20, 0.1
SHORT_CLIP = (ROOT / "sample_fa.wav").read_bytes()

# An event's arrival time in seconds from the stream's start, and the event.
TimedEvent = tuple[float, dict[str, Any]]


async def measure_seconds(awaitable: Awaitable[object]) -> float:
    start_time = time.perf_counter()
    await awaitable
    return time.perf_counter() - start_time


def format_percentiles(values: Sequence[float], scale: float, digits: int) -> list[str]:
    return [f"{scale * value:.{digits}f}" for value in np.percentile(values, [50, 99])]


class ServerBenchmark:
    def __init__(
        self,
        http: httpx2.AsyncClient,
        process: psutil.Process,
        long_recording_path: Path,
        options: argparse.Namespace,
    ) -> None:
        self.http = http
        self.process = process
        self.long_recording_path = long_recording_path
        self.streams = options.streams
        self.recognizer = Recognizer.from_pretrained(fast=options.fast)
        self.speech = np.concatenate([load_audio(path) for path in sorted(PEAR.parent.glob("audio/*"))[:4]])
        write_wav(long_recording_path, self.speech, 3600 * SAMPLE_RATE / len(self.speech))

    async def transcribe(self, file: bytes, **fields: str) -> str:
        response = await self.http.post("/v1/audio/transcriptions", files={"file": file}, data=fields)
        return response.raise_for_status().json()["text"]

    async def transcribe_concurrently(
        self, files: Sequence[bytes], client_count: int, **fields: str
    ) -> list[str]:
        queue, texts = enumerate(files), [""] * len(files)

        async def run_client() -> None:
            for index, file in queue:
                texts[index] = await self.transcribe(file, **fields)

        await asyncio.gather(*(run_client() for _ in range(client_count)))
        return texts

    async def sample_latencies(self, request: Callable[[], Awaitable[object]], count: int) -> list[float]:
        latencies = []
        for _ in range(count):
            latencies.append(await measure_seconds(request()))
            await asyncio.sleep(0.03)
        return latencies

    async def start_uploads(self, count: int) -> list[asyncio.Task[None]]:
        """Start `count` hour-long uploads, and return their tasks once all are being transcribed."""
        started = asyncio.Barrier(count + 1)

        async def upload() -> None:
            with self.long_recording_path.open("rb") as file:
                form = {"files": {"file": file}, "data": {"stream": "true"}}
                async with self.http.stream("POST", "/transcribe", **form) as response:
                    await started.wait()
                    await response.raise_for_status().aread()

        tasks = [asyncio.create_task(upload()) for _ in range(count)]
        await started.wait()
        return tasks

    async def cancel_uploads(self, uploads: list[asyncio.Task[None]]) -> None:
        for upload in uploads:
            upload.cancel()
        while (await self.http.get("/health")).json()["uploads"]:
            await asyncio.sleep(0.01)

    async def measure_throughput(self) -> None:
        """The measurements are interleaved, so that background load affects all of them equally."""
        files = [clip.path.read_bytes() for clip in read_manifest(TEST)]
        names = ("`transcribe_batch`, no server", f"{CLIENT_COUNT} clients", "1 client")
        seconds, match_counts, duration = np.zeros(3), np.zeros(3, int), 0.0
        self.recognizer.transcribe(SHORT_CLIP)
        await self.transcribe_concurrently([SHORT_CLIP] * 4, 4)
        for round_index in range(ROUND_COUNT):
            part, start_time = files[round_index::ROUND_COUNT], time.perf_counter()
            expected = self.recognizer.transcribe_batch(part)
            seconds[0] += time.perf_counter() - start_time
            duration += sum(transcript.duration for transcript in expected)
            match_counts[0] += len(part)
            for index, client_count in ((1, CLIENT_COUNT), (2, 1)):
                start_time = time.perf_counter()
                texts = await self.transcribe_concurrently(part, client_count)
                seconds[index] += time.perf_counter() - start_time
                match_counts[index] += sum(
                    text == transcript.text for text, transcript in zip(texts, expected, strict=True)
                )
        print_table_header(
            f"The {len(files)} test clips", "Times real time", "Relative to batch", "Same text as batch"
        )
        for name, elapsed, match_count in zip(names, seconds, match_counts, strict=True):
            print_table_row(name, duration / elapsed, f"{seconds[0] / elapsed:.0%}", match_count)

    async def measure_waiting(self) -> None:
        print_table_header(
            "Hour-long uploads running", "3 s clip, median s", "p99", "`/health`, median ms", "p99"
        )
        for count in (0, 1, 4):
            uploads = await self.start_uploads(count)
            clip_latencies = await self.sample_latencies(lambda: self.transcribe(SHORT_CLIP), 15)
            health_latencies = await self.sample_latencies(lambda: self.http.get("/health"), 100)
            print_table_row(
                count,
                *format_percentiles(clip_latencies, 1, 2),
                *format_percentiles(health_latencies, 1000, 1),
            )
            self.process.cpu_percent()
            await asyncio.sleep(1)
            busy_cpu_percent = self.process.cpu_percent()
            release_seconds = await measure_seconds(self.cancel_uploads(uploads))
        self.process.cpu_percent()
        await asyncio.sleep(1)
        print_table_header("When four hour-long uploads disconnect", "Value")
        print_table_row("until their slots are released", f"{release_seconds:.2f} s")
        print_table_row("the server's CPU in the second before", f"{busy_cpu_percent:.0f}%")
        print_table_row("and in the second after that", f"{self.process.cpu_percent():.0f}%")

    async def stream_audio(self, audio: bytes, delay: float) -> list[TimedEvent]:
        """Send `audio` in real time after `delay` seconds, and return the received events."""
        await asyncio.sleep(delay)
        url = f"ws://{self.http.base_url.netloc.decode()}/transcribe/live"
        async with connect(url, compression=None) as socket:
            start_time, size = time.perf_counter(), round(2 * SAMPLE_RATE * LIVE_CHUNK_SECONDS)

            async def send_audio() -> None:
                for start in range(0, len(audio), size):
                    await asyncio.sleep(start_time + (start + size) / 2 / SAMPLE_RATE - time.perf_counter())
                    await socket.send(audio[start : start + size])
                await socket.send('{"type": "end"}')

            sender = asyncio.create_task(send_audio())
            events = [(time.perf_counter() - start_time, json.loads(message)) async for message in socket]
            await sender
        return events

    async def measure_live(self) -> None:
        """Measure the lag and word delay of concurrent live streams.

        Lag runs from sending a sample to the result that covers it. Word delay runs from a word's end to the
        first result that includes it, so it includes the reader's look-ahead.
        """
        parts = np.resize(self.speech, (self.streams, LIVE_SECONDS * SAMPLE_RATE))
        audios = [encode_pcm(part) for part in parts]
        offline = self.recognizer.transcribe_batch(
            [np.frombuffer(audio, "<i2") for audio in audios], SAMPLE_RATE
        )
        expected = [strip_punctuation(transcript.text) for transcript in offline]
        cells = ("Lag, median s", "p99", "Word delay, median s", "p99", "Longest wait at the end")
        print_table_header(
            f"Live streams of {LIVE_SECONDS} s", *cells, "Same words as offline", "CPU", "Peak MB"
        )
        for streams, count in ((1, 0), (self.streams, 0), (self.streams, 2)):
            uploads = await self.start_uploads(count)
            self.process.cpu_percent()
            sessions = (
                self.stream_audio(audio, index / streams) for index, audio in enumerate(audios[:streams])
            )
            results = await asyncio.gather(*sessions)
            lags = [
                arrival - event["heard"]
                for events in results
                for arrival, event in events
                if "heard" in event
            ]
            delays = [delay for events in results for delay in compute_word_delays(events)]
            final_wait = max(events[-1][0] for events in results) - LIVE_SECONDS
            texts = (" ".join(word["text"] for word in list_final_words(events)) for events in results)
            match_count = sum(
                strip_punctuation(text) == expected_text
                for text, expected_text in zip(texts, expected, strict=False)
            )
            name = f"{streams}" + f", beside {count} hour-long uploads" * bool(count)
            cpu_load = f"{self.process.cpu_percent():.0f}%"
            print_table_row(
                name,
                *format_percentiles(lags, 1, 2),
                *format_percentiles(delays, 1, 2),
                f"{final_wait:.2f}",
                match_count,
                cpu_load,
                self.read_peak_megabytes(),
            )
            await self.cancel_uploads(uploads)

    async def measure_memory(self) -> None:
        files = cycle(clip.path.read_bytes() for clip in read_manifest(DEV))
        print_table_header(
            "Further requests: dev clips, with hotwords", "Resident MB", "Peak MB", "Open files", "Threads"
        )
        for request_count in range(0, REQUEST_COUNT + 1, REQUEST_COUNT // 4):
            if request_count:
                await self.transcribe_concurrently(
                    list(islice(files, REQUEST_COUNT // 4)),
                    CLIENT_COUNT,
                    prompt=f"N{request_count} = مهرآباد",
                )
            resident = self.process.memory_info().rss // 10**6
            print_table_row(
                request_count,
                resident,
                self.read_peak_megabytes(),
                len(self.process.open_files()),
                self.process.num_threads(),
            )

    def read_peak_megabytes(self) -> int:
        """Return the server's peak RSS since it started. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


def strip_punctuation(text: str) -> str:
    """Live punctuation has less look-ahead than offline punctuation, so it is not compared."""
    return re.sub("[.،؟]", "", text)


def list_final_words(events: Sequence[TimedEvent]) -> list[dict[str, Any]]:
    return [word for _, event in events if event["type"] == "final" for word in event["words"]]


def compute_word_delays(events: Sequence[TimedEvent]) -> list[float]:
    emitted = [(arrival, event["end"]) for arrival, event in events if "words" in event]
    return [
        next(arrival for arrival, end in emitted if end >= (word["start"] + word["end"]) / 2) - word["end"]
        for word in list_final_words(events)
    ]


async def run_benchmark(
    url: str, process: psutil.Process, long_recording_path: Path, options: argparse.Namespace
) -> None:
    limits = httpx2.Limits(keepalive_expiry=2)  # the server closes an idle connection after 5 s
    async with httpx2.AsyncClient(base_url=url, timeout=120, limits=limits, trust_env=False) as http:
        benchmark = ServerBenchmark(http, process, long_recording_path, options)
        for part in options.only:
            await getattr(benchmark, f"measure_{part}")()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--streams", type=int, default=16)
    parser.add_argument("--fast", action="store_true")
    options, flags = parser.parse_known_args()
    flags += ["--max-live", str(options.streams), *["--fast"] * options.fast]
    with start_server(flags) as (url, process), tempfile.TemporaryDirectory() as directory:
        asyncio.run(run_benchmark(url, process, Path(directory, "lecture.wav"), options))


if __name__ == "__main__":
    main()
