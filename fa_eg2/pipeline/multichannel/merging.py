"""Merging the transcripts of a recording's channels or tracks into one dialogue."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.formats.gaps import merge_spans
from fa_eg2.formats.speakers import assign_speaker_names
from fa_eg2.pipeline.multichannel.crosstalk import POWER_RATE, Channel, find_crosstalk
from fa_eg2.results import Segment, Span, Transcript

_MIN_REPLY_PAUSE_SECONDS = 0.8  # speech that starts in a shorter pause overlaps the sentence


class ChannelMerger:
    """Assigns a speaker to each channel. Pass each channel through `measure_power`, then call `merge`.

    Args:
        speaker_names: Names for the speakers, in the order that they first speak.
        offset: The time in the recording at which the audio starts, in seconds.
    """

    def __init__(self, speaker_names: Sequence[str] = (), offset: float = 0.0) -> None:
        self._speaker_names, self._offset = speaker_names, offset
        self._channel_powers: list[array[float]] = []

    def measure_power(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Yield the next channel's 16 kHz blocks unchanged, and record their power."""
        self._channel_powers.append(array("f"))
        return _record_power(blocks, self._channel_powers[-1])

    def merge(self, transcripts: Sequence[Transcript]) -> Transcript:
        """Merge one transcript for each measured channel, given in the same order, into time order.

        A word that is in several channels is kept once, in the channel where its power is highest.
        """
        channels = [
            Channel(transcript.words, powers, self._offset)
            for transcript, powers in zip(transcripts, self._channel_powers, strict=True)
        ]
        crosstalk = find_crosstalk(channels)
        segments = [
            Segment(tuple(words), speaker=index)
            for index, transcript in enumerate(transcripts)
            for segment in transcript.segments
            for is_crosstalk, words in groupby(segment.words, crosstalk[index].__contains__)
            if not is_crosstalk
        ]
        segments = sorted(_split_at_replies(segments), key=lambda segment: segment.start)
        duration = max(transcript.duration for transcript in transcripts)
        return replace(
            transcripts[0],
            segments=assign_speaker_names(segments, self._speaker_names),
            duration=duration,
            rtf=duration
            and sum(transcript.rtf * transcript.duration for transcript in transcripts) / duration,
            foreign_speech=merge_spans(
                span for transcript in transcripts for span in transcript.foreign_speech
            ),
            damaged_audio=merge_spans(  # a channel's session does not know the offset
                Span(self._offset + span.start, self._offset + span.end)
                for transcript in transcripts
                for span in transcript.damaged_audio
            ),
        )


def _split_at_replies(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Split each sentence at the pauses in which another segment starts, so that time order is kept."""
    starts = sorted(segment.start for segment in segments)
    for segment in segments:
        words, first_index = segment.words, 0
        for index, (word, next_word) in enumerate(pairwise(words), 1):
            has_reply = bisect_left(starts, next_word.start) > bisect_left(starts, word.end)
            if has_reply and next_word.start - word.end >= _MIN_REPLY_PAUSE_SECONDS:
                yield replace(segment, words=words[first_index:index])
                first_index = index
        yield replace(segment, words=words[first_index:])


def _record_power(blocks: Iterable[Floats], powers: "array[float]") -> Iterator[Floats]:
    window_size, remainder = SAMPLE_RATE // POWER_RATE, np.zeros(0, np.float32)
    for block in blocks:
        samples = np.concatenate([remainder, block])
        windows, remainder = np.split(samples, [len(samples) // window_size * window_size])
        powers.extend(windows.reshape(-1, window_size).var(axis=1).tolist())
        yield block
