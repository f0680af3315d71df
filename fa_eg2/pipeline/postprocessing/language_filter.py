"""The post-processor that removes speech in other languages, and records its time spans."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.pipeline.postprocessing.chain import StreamContext
from fa_eg2.results import Segment, Span, Word

# Evidence is the language head's log odds, summed over seconds of speech.
_FOREIGN_THRESHOLD = 8.0  # the evidence that starts a foreign span
_PERSIAN_THRESHOLD = 2.0  # the evidence that ends it; lower, because removing Persian is the worse error
_PERSIAN_BIAS = 0.5  # subtracted from every frame's log odds, for the same reason
_MAX_EVIDENCE_RATE = 3.0  # per second, so that a short phrase is never removed
_HIGH_CONFIDENCE = 0.8  # above this confidence, a word counts as evidence for Persian
_LAG_SECONDS = 0.4  # the causal encoder's delay
_LOOKBACK_SECONDS = 1.0  # audio before a word is attributed to it, as foreign speech may give few words
_MAX_BUFFER_SECONDS = 30.0  # the maximum time for which words stay undecided
_LIVE_PAUSE_SECONDS = 0.6  # after this much silence, a live stream flushes undecided words


class LanguageFilter:
    """A CUSUM test over words, which accumulates evidence against the current language.

    Words are buffered only while the sum is positive, so clear Persian is not delayed. `spans` lists the
    removed time spans.
    """

    def __init__(self, live: bool) -> None:
        self._frames: deque[tuple[float, float]] = deque()  # each frame's time and foreign log odds
        self.spans: list[Span] = []
        self._live, self._is_foreign, self._cusum = live, False, 0.0
        self._undecided: list[tuple[Segment, Word]] = []  # each word with its source segment
        self._extends_span = False

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        for block in context.frame_blocks:
            if block.foreign_log_odds is not None:
                self._frames += zip(block.times, block.foreign_log_odds.tolist(), strict=True)
        kept: list[tuple[Segment, Word]] = []
        for segment in segments:
            for word in segment.words:
                self._undecided.append((segment, word))
                evidence = self._compute_evidence(word)
                self._cusum = max(self._cusum + (-evidence if self._is_foreign else evidence), 0.0)
                if self._cusum > (_PERSIAN_THRESHOLD if self._is_foreign else _FOREIGN_THRESHOLD):
                    self._is_foreign, self._cusum = not self._is_foreign, 0.0
                if not self._cusum:
                    kept += self._flush_words(is_foreign=self._is_foreign)
                elif word.end - self._undecided[0][1].start > _MAX_BUFFER_SECONDS:
                    kept += self._flush_words(is_foreign=False)
        is_paused = (
            self._undecided and context.finalized_until - self._undecided[-1][1].end > _LIVE_PAUSE_SECONDS
        )
        if context.is_final or (self._live and is_paused):
            kept += self._flush_words(is_foreign=self._is_foreign and self._cusum < _PERSIAN_THRESHOLD / 2)
        while self._frames and self._frames[0][0] < context.finalized_until - 2 * _LOOKBACK_SECONDS:
            self._frames.popleft()
        groups = (list(group) for _, group in groupby(kept, lambda pair: id(pair[0])))
        return [replace(group[0][0], words=tuple(word for _, word in group)) for group in groups]

    def get_buffered_words(self) -> list[Word]:
        return [word for _, word in self._undecided]

    def _compute_evidence(self, word: Word) -> float:
        """Return the evidence against Persian, which decreases as the word's confidence rises."""
        total, frame_count = 0.0, 0
        while self._frames and self._frames[0][0] < word.end + _LAG_SECONDS:
            time, log_odds = self._frames.popleft()
            if time >= word.start + _LAG_SECONDS - _LOOKBACK_SECONDS:
                total, frame_count = total + log_odds - _PERSIAN_BIAS, frame_count + 1
        if total > 0:
            total = min(total, _MAX_EVIDENCE_RATE * frame_count) * (1 - word.confidence / _HIGH_CONFIDENCE)
        return total / FRAME_RATE

    def _flush_words(self, *, is_foreign: bool) -> list[tuple[Segment, Word]]:
        """Empty the buffer, and return its words unless `is_foreign`."""
        words, self._undecided = self._undecided, []
        if words and is_foreign:
            start = self.spans.pop().start if self._extends_span else words[0][1].start
            self.spans.append(Span(start, words[-1][1].end))
        self._extends_span = is_foreign if words else self._extends_span
        return [] if is_foreign else words
