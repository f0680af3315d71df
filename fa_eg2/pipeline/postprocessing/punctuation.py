"""The post-processor that punctuates words and regroups them into sentences."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.heads.punctuation import FULL_STOP, MARKS, NO_MARK, choose_mark
from fa_eg2.pipeline.postprocessing.chain import StreamContext
from fa_eg2.results import Segment, Word

# Takes words and the pause after each, and gives `[words, marks]` probabilities. See `PunctuationHead`.
MarkPredictor = Callable[[Sequence[str], Sequence[float]], Floats]

MAX_SEGMENT_WORDS, MAX_SEGMENT_SECONDS = 40, 30.0  # a longer sentence is split where a mark is most probable
MAX_SENTENCE_PAUSE_SECONDS = 5.0  # a longer pause always ends a sentence
LIVE_TIMEOUT_SECONDS = 1.2  # the maximum buffering of a live word; the next chunk adds up to 0.2 s

_WINDOW_WORDS = 72  # the head's input length
_LOOK_AHEAD_WORDS = 5  # required after a sentence end in a window; the next window repeats them
_CONTEXT_WORDS = 16  # emitted words of an unfinished sentence that remain as left context
_LIVE_LOOK_AHEAD_WORDS = 2
_CONFIDENT_END_PROBABILITY = 0.9  # above this, a live stream does not wait for right context
_FINAL_MARKS = (*MARKS[FULL_STOP:], "!", "?", "…")


class Punctuator:
    """Processes fixed windows of words, so the result does not depend on push boundaries."""

    def __init__(self, head: MarkPredictor) -> None:
        self._head = head
        self._words: list[Word] = []
        self._context: list[Word] = []  # without punctuation

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        emitted = []
        for word in (word for segment in segments for word in segment.words):
            emitted += self._end_at_pause(word.start)
            self._words.append(word)
            if len(self._context) + len(self._words) >= _WINDOW_WORDS:
                emitted += self._emit_sentences(self._predict_marks(), len(self._words) - _LOOK_AHEAD_WORDS)
        return emitted + self._end_at_pause(context.finalized_until)

    def get_buffered_words(self) -> list[Word]:
        return list(self._words)

    def _end_at_pause(self, silent_until: float) -> list[Segment]:
        if (
            not (words := self._words or self._context)
            or silent_until - words[-1].end <= MAX_SENTENCE_PAUSE_SECONDS
        ):
            return []
        self._context = self._context if self._words else []
        return (
            self._emit_sentences(self._predict_marks(), len(self._words), force_end=True)
            if self._words
            else []
        )

    def _predict_marks(self, upcoming: Sequence[Word] = ()) -> Floats:
        """Return the mark probabilities of each buffered word."""
        words = [*self._context, *self._words, *upcoming]
        pauses = [*(next_word.start - word.end for word, next_word in pairwise(words)), math.inf]
        return self._head([word.text for word in words], pauses)[len(self._context) :][: len(self._words)]

    def _emit_sentences(
        self, probabilities: Floats, stable_count: int, *, due_count: int = 0, force_end: bool = False
    ) -> list[Segment]:
        """Emit the sentences that end within the first `stable_count` words.

        Args:
            probabilities: From `_predict_marks`.
            due_count: The number of words to emit even if their sentence has not ended.
            force_end: The last word ends a sentence.
        """
        words, segments, start = self._words, [], 0
        marks = [
            choose_mark(row, ends_sentence=force_end and index == len(probabilities) - 1)
            for index, row in enumerate(probabilities)
        ]
        while start < len(words):
            end = next((index + 1 for index in range(start, stable_count) if marks[index] >= FULL_STOP), None)
            if (limit := _find_max_end(words, start)) < (end or stable_count):
                earliest = start + (limit - start) // 3
                end = earliest + int(np.argmin(probabilities[earliest:limit, NO_MARK])) + 1
            if (end := end or due_count) <= start:
                break
            segments.append(Segment(tuple(map(append_mark, words[start:end], marks[start:end]))))
            continues = marks[end - 1] < FULL_STOP
            self._context = [*self._context, *words[start:end]][-_CONTEXT_WORDS:] if continues else []
            start = end
        self._words = words[start:]
        return segments


class LivePunctuator(Punctuator):
    """Buffers a word for at most `LIVE_TIMEOUT_SECONDS`, so a sentence may be emitted in parts."""

    def __init__(self, head: MarkPredictor) -> None:
        super().__init__(head)
        self._deadlines: list[float] = []  # one for each buffered word

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        emitted, now = super().push(segments, context), context.received_duration
        deadlines = self._deadlines + [
            now + LIVE_TIMEOUT_SECONDS for segment in segments for _ in segment.words
        ]
        due_count = bisect_right(deadlines[len(deadlines) - len(self._words) :], now)
        if self._words and (segments or due_count):
            upcoming = context.upcoming_words[:_LOOK_AHEAD_WORDS]
            probabilities, count = self._predict_marks(upcoming), len(self._words)
            is_confident = probabilities[-1, FULL_STOP:].sum() > _CONFIDENT_END_PROBABILITY
            stable_count = (
                count if is_confident else min(count + len(upcoming) - _LIVE_LOOK_AHEAD_WORDS, count)
            )
            emitted += self._emit_sentences(probabilities, max(stable_count, due_count), due_count=due_count)
        self._deadlines = deadlines[len(deadlines) - len(self._words) :]
        return emitted


def append_mark(word: Word, mark: int) -> Word:
    """Append the mark, unless the word is a hotword that already ends with one."""
    return word if mark == NO_MARK or ends_sentence(word) else replace(word, text=word.text + MARKS[mark])


def ends_sentence(word: Word) -> bool:
    return word.text.endswith(_FINAL_MARKS)


def _find_max_end(words: Sequence[Word], start: int) -> int:
    """Return the maximum end index of a segment that starts at `words[start]`."""
    end_by_time = bisect_right(words, words[start].start + MAX_SEGMENT_SECONDS, key=lambda word: word.end)
    return max(min(end_by_time, start + MAX_SEGMENT_WORDS), start + 1)
