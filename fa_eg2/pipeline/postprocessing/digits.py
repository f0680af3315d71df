"""The post-processor that writes spoken numbers in digits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fa_eg2.pipeline.postprocessing.chain import StreamContext
from fa_eg2.results import Segment, Word
from fa_eg2.text.numbers import find_numbers
from fa_eg2.text.numbers.context import WORDS_BEFORE
from fa_eg2.text.numbers.names import AND, POINT, SCALE_VALUES
from fa_eg2.text.numbers.runs import find_runs

MAX_PAUSE_SECONDS = 2.0  # inside one number
_MAX_BUFFERED_WORDS = 100  # so that endless counting does not become one segment


class DigitConverter:
    """Buffers a segment that ends in a number, and joins it to the next if the number continues.

    With `upcoming_words`, a live stream detects the end of the number before the current phrase ends.
    """

    def __init__(self) -> None:
        self._buffered: Segment | None = None
        self._previous_words: Sequence[Word] = ()  # the last words that were released, as they were spoken

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        released = []
        for segment in segments:
            if buffered := self._buffered:
                continues = _number_continues(buffered.words, segment.words)
                if continues and len(buffered.words) < _MAX_BUFFERED_WORDS:
                    segment = replace(buffered, words=buffered.words + segment.words)
                else:
                    released.append(self._convert_segment(buffered, segment.words if continues else ()))
            self._buffered = segment
            if not _ends_in_number(segment.words):
                released.append(self._convert_segment(segment))
        if self._buffered and self._is_timed_out(self._buffered, context):
            released.append(self._convert_segment(self._buffered))
        return released

    def get_buffered_words(self) -> list[Word]:
        return list(self._buffered.words) if self._buffered else []

    def _is_timed_out(self, buffered: Segment, context: StreamContext) -> bool:
        deadline = buffered.end + MAX_PAUSE_SECONDS
        if context.finalized_until > deadline:
            return True
        upcoming = context.upcoming_words if context.decoded_until > deadline else ()
        return bool(upcoming) and not _number_continues(buffered.words, upcoming)

    def _convert_segment(self, segment: Segment, after: Sequence[Word] = ()) -> Segment:
        """Rewrite the numbers that lie wholly in the segment. One that reaches outside it stays words."""
        before, words = self._previous_words, segment.words
        if before and segment.start - before[-1].end > MAX_PAUSE_SECONDS:
            is_interrupted = before[-1].text in (AND, POINT) or words[0].text in (AND, POINT, *SCALE_VALUES)
            before = before if is_interrupted else ()
        rewritten: list[Word] = []
        offset = 0
        for start, end, written in find_numbers([word.text for word in (*before, *words, *after)]):
            start, end = start - len(before), end - len(before)
            if start >= 0 and end <= len(words):
                rewritten += [*words[offset:start], *_create_timed_words(written.split(), words[start:end])]
                offset = end
        self._buffered, self._previous_words = None, (*before, *words)[-WORDS_BEFORE:]
        return replace(segment, words=(*rewritten, *words[offset:]))


def _number_continues(words: Sequence[Word], following: Sequence[Word]) -> bool:
    """Whether one number runs from the end of `words` into `following`."""
    if following[0].start - words[-1].end > MAX_PAUSE_SECONDS:
        return False
    runs = find_runs([word.text for word in (*words, *following)])
    return any(run.start < len(words) < run.end for run in runs)


def _ends_in_number(words: Sequence[Word]) -> bool:
    return any(run.end == len(words) for run in find_runs([word.text for word in words]))


def _create_timed_words(texts: Sequence[str], spoken: Sequence[Word]) -> Iterator[Word]:
    """The written words of a number, which share its time equally."""
    start, step = spoken[0].start, (spoken[-1].end - spoken[0].start) / len(texts)
    confidence = min(word.confidence for word in spoken)
    for index, text in enumerate(texts):
        yield Word(text, round(start + index * step, 3), round(start + (index + 1) * step, 3), confidence)
