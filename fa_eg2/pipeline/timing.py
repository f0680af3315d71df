"""Converting the frames of a word's letters to times in the recording."""

from collections.abc import Sequence

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.edges import LoudnessTracker
from fa_eg2.audio.rates import FRAME_RATE, SAMPLE_RATE
from fa_eg2.audio.vad import Vad
from fa_eg2.decoding.base import TimedWord
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.results import Word


class WordTimer:
    """Times one recording's words. `offset` is the stream's start in the recording, in seconds.

    CTC emits a letter with a delay. The model directory stores it as `start_lag` and `end_lag`.
    """

    def __init__(
        self, vad: Vad, directory: ModelDirectory, offset: float = 0.0, keep_loudness: bool = False
    ) -> None:
        self._vad, self._directory, self._offset = vad, directory, offset
        self._loudness, self._sample_count, self._last_word_end = LoudnessTracker(keep_loudness), 0, 0.0

    @property
    def end_time(self) -> float:
        """The end of the audio pushed so far."""
        return self._offset + self._sample_count / SAMPLE_RATE

    def push(self, samples: Floats) -> None:
        """Append the recording's next samples, from before the VAD."""
        self._loudness.push(samples)
        self._sample_count += len(samples)

    def frame_to_seconds(self, frame: int) -> float:
        """Return the time of an encoder frame in the recording."""
        return self._offset + self._vad.to_input_frame(frame) / FRAME_RATE

    def time_words(self, decoded_words: Sequence[TimedWord], *, final: bool = True) -> list[Word]:
        """Return a phrase's words, ordered and disjoint. If `final`, its ends snap to loudness edges."""
        offset = self._offset
        starts = [
            self.frame_to_seconds(word.first) - offset - self._directory.start_lag for word in decoded_words
        ]
        ends = [self.frame_to_seconds(word.last) - offset - self._directory.end_lag for word in decoded_words]
        if final:
            starts[0] = self._loudness.find_nearest_edge(starts[0], rising=True)
            ends[-1] = self._loudness.find_nearest_edge(ends[-1], rising=False)
        words, end, end_time = [], self._last_word_end, self.end_time - offset
        for word, start, raw_end, next_start in zip(
            decoded_words, starts, ends, [*starts[1:], end_time], strict=True
        ):
            start = min(max(start, end), end_time)
            end = min(max(min(raw_end, next_start), start + 1 / FRAME_RATE), end_time)
            span = round(offset + start, 3), round(offset + end, 3)
            words.append(Word(word.text, *span, round(word.confidence, 3), word.alternatives))
        if final:
            self._last_word_end = end
        return words
