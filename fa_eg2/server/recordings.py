"""Processing of an upload in blocking steps, between which other requests can be scheduled."""

from collections.abc import Generator
from contextlib import suppress
from itertools import islice
from typing import IO

import av
import numpy as np

from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.source import AudioSource
from fa_eg2.errors import DamagedAudioError
from fa_eg2.pipeline.session import TranscriptionSession
from fa_eg2.results import Segment, Transcript
from fa_eg2.server.scheduler import STEP_SECONDS

# Blocks of about 1 s decoded per step. These steps take about as long as a transcription step.
_SCAN_BLOCKS_PER_STEP, _MP3_BLOCKS_PER_STEP = 200, 50
_SAMPLES_PER_PEAK = SAMPLE_RATE // 100
_MP3_BIT_RATE = 48_000  # a constant rate lets a player seek exactly


class SteppedSession:
    """A transcription session and its segments so far. `total_seconds` is the duration estimate."""

    def __init__(self, session: TranscriptionSession, total_seconds: float) -> None:
        self.session, self.total_seconds = session, total_seconds
        self.segments: list[Segment] = []

    def run_step(self, is_contended: bool) -> list[Segment]:
        """Process another `STEP_SECONDS` of audio, and return the new segments.

        Normally the encoder keeps prefetching after the step. If `is_contended`, that work would bypass the
        scheduler, so the step waits for it.
        """
        new_segments = list(self.session.advance(STEP_SECONDS))
        if is_contended and not self.session.done:
            new_segments += self.session.drain()
        self.segments += new_segments
        self.total_seconds = (
            self.session.duration if self.session.done else max(self.total_seconds, self.session.duration)
        )
        return new_segments

    def build_transcript(self) -> Transcript:
        return self.session.build_transcript(self.segments)


def measure_duration(source: AudioSource) -> Generator[float, None, None]:
    """Yield the duration in seconds: once if the header has it, or else after each decoding step.

    Raises:
        AudioError: The first block cannot be read. Later damage is reported by the session, with its partial
            transcript.
    """
    blocks, sample_count = iter(source), 0
    with suppress(DamagedAudioError):
        sample_count += sum(map(len, islice(blocks, 1)))
        while not source.seconds and (
            step_sample_count := sum(map(len, islice(blocks, _SCAN_BLOCKS_PER_STEP)))
        ):
            sample_count += step_sample_count
            yield sample_count / SAMPLE_RATE
    yield source.seconds or sample_count / SAMPLE_RATE


def convert_to_mp3(source: AudioSource, file: IO[bytes]) -> Generator[float, None, None]:
    """Write `source` to `file` as MP3, which every browser plays. Yields the seconds processed."""
    sample_count = 0
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=_MP3_BIT_RATE)
        with suppress(DamagedAudioError):  # the readable part is still playable
            for block_count, block in enumerate(source, 1):
                frame = av.AudioFrame.from_ndarray(block[None], "fltp", "mono")
                frame.sample_rate, frame.pts = SAMPLE_RATE, sample_count
                container.mux(stream.encode(frame) if len(block) else [])
                sample_count += len(block)
                if block_count % _MP3_BLOCKS_PER_STEP == 0:
                    yield sample_count / SAMPLE_RATE
        container.mux(stream.encode(None))


def compute_peaks(source: AudioSource, peaks: bytearray) -> Generator[float, None, None]:
    """Append one byte per 10 ms of the recording to `peaks`. Yields the seconds done.

    A byte is 255 times the square root of the peak amplitude, which keeps quiet recordings visible.
    """
    remainder = np.empty(0, np.float32)
    with suppress(DamagedAudioError):
        for block_count, block in enumerate(source, 1):
            samples = np.concatenate([remainder, block])
            samples, remainder = np.split(samples, [len(samples) - len(samples) % _SAMPLES_PER_PEAK])
            amplitudes = np.abs(samples).reshape(-1, _SAMPLES_PER_PEAK).max(axis=1).clip(max=1)
            peaks += np.rint(255 * np.sqrt(amplitudes)).astype(np.uint8).tobytes()
            if block_count % _SCAN_BLOCKS_PER_STEP == 0:
                yield len(peaks) * _SAMPLES_PER_PEAK / SAMPLE_RATE
