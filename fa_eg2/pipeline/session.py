"""The transcription session: the loop that feeds a recording's blocks to its stream."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Protocol

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.source import AudioSource
from fa_eg2.errors import AudioError, DamagedAudioError
from fa_eg2.formats.gaps import merge_spans
from fa_eg2.results import Segment, Span, Transcript

# Receives the processed seconds of audio and the total, which is None while it is unknown.
ProgressCallback = Callable[[float, float | None], object]

_PRELOAD_SECONDS = 30.0
_DAMAGE_MERGE_SECONDS = 2.0  # decoding errors that are this close form one damaged span


class SegmentStream(Protocol):
    """Converts 16 kHz mono samples to segments. `TranscriptionStream` documents the methods."""

    @property
    def foreign_speech(self) -> Sequence[Span]: ...

    def submit(self, samples: Floats) -> bool: ...

    def read(self) -> list[Segment]: ...

    def drain(self) -> list[Segment]: ...

    def flush(self) -> None: ...

    def finish(self) -> list[Segment]: ...


class TranscriptionSession:
    """The transcription of one recording. Iterate it for all segments, or call `advance` repeatedly.

    Unreadable audio raises nothing here. The session ends with the words decoded so far and sets `error`,
    which is a `DamagedAudioError` if some audio was read first.

    Args:
        blocks: 16 kHz mono samples. An `AudioSource` also provides the recording's name and duration.
    """

    def __init__(self, stream: SegmentStream, blocks: Iterable[Floats]) -> None:
        self.stream, self._blocks = stream, iter(blocks)
        self._source = blocks if isinstance(blocks, AudioSource) else None
        self.error: AudioError | None = None
        self._damaged_audio: tuple[Span, ...] = ()
        self.done = self.stopped = False
        self._elapsed_seconds, self._sample_count, self._has_all_audio = 0.0, 0, False

    @property
    def duration(self) -> float:
        """Seconds of audio read so far."""
        return self._sample_count / SAMPLE_RATE

    @property
    def has_all_audio(self) -> bool:
        return self._has_all_audio

    def preload(self) -> None:
        """Start encoding the first `_PRELOAD_SECONDS`, while an earlier recording is decoded."""
        start_time = time.perf_counter()
        while self.duration <= _PRELOAD_SECONDS and (block := self._read_block()) is not None:
            self.stream.submit(block)
        self._elapsed_seconds += time.perf_counter() - start_time

    def advance(self, seconds: float = math.inf) -> Iterator[Segment]:
        """Read about `seconds` more audio and yield its segments. `done` is set at the end."""
        target_duration = self.duration + seconds
        while not self.done and self.duration < target_duration:
            start_time, block = time.perf_counter(), self._read_block()
            self.done = block is None
            if block is None:
                segments = self.stream.finish()
            else:
                segments = self.stream.read() if self.stream.submit(block) else []
            self._elapsed_seconds += time.perf_counter() - start_time
            yield from segments

    def drain(self) -> list[Segment]:
        """Wait for the pending encoder calls, so that they do not delay another recording."""
        return self.stream.drain()

    def iter_segments(self, progress: ProgressCallback | None = None) -> Iterator[Segment]:
        """Yield all segments. `progress` is called after each second of audio, and at the end."""
        while not self.done:
            yield from self.advance(1.0)
            if progress:
                declared = self._source.seconds if self._source else None
                progress(
                    self.duration, self.duration if self.done else declared and max(declared, self.duration)
                )

    def __iter__(self) -> Iterator[Segment]:
        return self.iter_segments()

    def build_transcript(self, segments: Iterable[Segment]) -> Transcript:
        """Combine the yielded `segments` with the session's duration, error and omitted spans."""
        return Transcript(
            tuple(segments),  # first, because iterating them may advance the session
            round(self.duration, 3),
            self.duration and self._elapsed_seconds / self.duration,
            foreign_speech=tuple(self.stream.foreign_speech),
            path=self._source.name if self._source else "",
            error=str(self.error) if self.error else None,
            damaged_audio=self._damaged_audio,
        )

    def run_to_completion(self, progress: ProgressCallback | None = None) -> Transcript | AudioError:
        """Return the transcript or the error. A `DamagedAudioError` holds the partial transcript."""
        transcript = self.build_transcript(self.iter_segments(progress))
        if isinstance(self.error, DamagedAudioError):
            self.error.transcript = transcript
        return self.error or transcript

    def stop(self) -> None:
        """Stop reading, but finalize the words so far. `stopped` is set if audio remains unread."""
        self.stopped = not self.has_all_audio

    def close(self) -> None:
        """Release the audio source of a session that is cancelled."""
        if isinstance(self._blocks, Generator):
            self._blocks.close()

    def _read_block(self) -> Floats | None:
        """Return the next block, or None at the end of the audio."""
        try:
            block = None if self.has_all_audio or self.stopped else next(self._blocks, None)
        except AudioError as error:
            error_type = DamagedAudioError if self.duration else AudioError
            block, self.error = None, error_type(str(error), error.cause)
            if isinstance(error, DamagedAudioError):
                offset = self._source.selection.start if self._source else 0.0
                times = (round(offset + seconds, 3) for seconds in error.damage_times)
                self._damaged_audio = merge_spans(
                    (Span(seconds, seconds) for seconds in times), _DAMAGE_MERGE_SECONDS
                )
        if block is None:
            self._has_all_audio = True
            self.stream.flush()
        else:
            self._sample_count += len(block)
        return block
