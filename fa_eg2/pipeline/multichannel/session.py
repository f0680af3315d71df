"""Transcribing a recording that has a channel or track for each speaker."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from fa_eg2.audio.source import AudioSource
from fa_eg2.pipeline.multichannel.merging import ChannelMerger
from fa_eg2.pipeline.session import SegmentStream, TranscriptionSession
from fa_eg2.results import Segment, Transcript


class MultichannelSession(TranscriptionSession):
    """Transcribes the channels sequentially, and yields them merged, with one speaker for each.

    Args:
        create_stream: Creates one channel's stream.
        channels: One source for each channel or track.
        speaker_names: Names for the speakers, in order of first speech.
    """

    def __init__(
        self,
        create_stream: Callable[[], SegmentStream],
        channels: Sequence[AudioSource],
        speaker_names: Sequence[str],
    ) -> None:
        self._create_stream, self._channels = create_stream, channels
        self._merger = ChannelMerger(speaker_names, channels[0].selection.start)
        self._channel_transcripts: list[Transcript] = []
        self._channel_segments: list[Segment] = []
        self._session = TranscriptionSession(create_stream(), self._merger.measure_power(channels[0]))
        super().__init__(self._session.stream, channels[0])

    @property
    def duration(self) -> float:
        """The mean over the channels of the seconds read so far."""
        finished_seconds = sum(transcript.duration for transcript in self._channel_transcripts)
        return (finished_seconds + self._session.duration * (not self._session.done)) / len(self._channels)

    @property
    def has_all_audio(self) -> bool:
        return self.done

    def preload(self) -> None:
        self._session.preload()

    def advance(self, seconds: float = math.inf) -> Iterator[Segment]:
        target_duration = self.duration + seconds / len(self._channels)
        while not self.done and self.duration < target_duration:
            self._channel_segments += self._session.advance(seconds)
            if self._session.done:
                self._finish_channel()
                yield from self._merged.segments if self.done else ()

    def drain(self) -> list[Segment]:
        self._channel_segments += self._session.drain()
        return []

    def build_transcript(self, segments: Iterable[Segment]) -> Transcript:
        transcript = super().build_transcript(segments)
        if not self.done:
            return transcript
        return replace(
            self._merged, segments=transcript.segments, path=transcript.path, error=transcript.error
        )

    def stop(self) -> None:
        super().stop()
        self._session.stop()

    def close(self) -> None:
        self._session.close()

    def _finish_channel(self) -> None:
        self._channel_transcripts.append(self._session.build_transcript(self._channel_segments))
        self._channel_segments, self.error = [], self.error or self._session.error
        self.done = self.stopped or len(self._channel_transcripts) == len(self._channels)
        if self.done:
            self._merged = self._merger.merge(self._channel_transcripts)
        else:
            next_channel = self._channels[len(self._channel_transcripts)]
            self._session = TranscriptionSession(
                self._create_stream(), self._merger.measure_power(next_channel)
            )
            self.stream = self._session.stream
