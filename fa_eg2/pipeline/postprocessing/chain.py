"""The chain of post-processors between the search's timed words and the transcript.

Data flows one way: a post-processor receives all its input as arguments of `push`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from fa_eg2._runtime.arrays import Floats
from fa_eg2.results import Segment, Word


@dataclass(frozen=True)
class FrameBlock:
    """The audio heads' output for consecutive frames, one row for each. It is None for an unused head."""

    times: Sequence[float]  # in the recording, in seconds
    foreign_log_odds: Floats | None = None
    speaker_embeddings: Floats | None = None


@dataclass(frozen=True)
class StreamContext:
    """The state of the stages before a post-processor. Times are in seconds, and infinite at the end.

    Attributes:
        decoded_until: The time up to which the search has run.
        finalized_until: Every word that starts before this time has been pushed to the post-processor.
        frame_blocks: The frames that were encoded since the previous push.
        received_duration: The length of the audio received so far.
        upcoming_words: In a live stream, the words that are decoded but not yet pushed. They may change.
    """

    decoded_until: float
    finalized_until: float
    frame_blocks: Sequence[FrameBlock] = ()
    received_duration: float = math.inf
    upcoming_words: Sequence[Word] = ()

    @property
    def is_final(self) -> bool:
        return math.isinf(self.decoded_until)


END_OF_STREAM = StreamContext(math.inf, math.inf)


class PostProcessor(Protocol):
    """Rewrites or regroups words. It may buffer some until it has seen their right context."""

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        """Take zero or more segments, and return those that are finished: all, if `context.is_final`."""

    def get_buffered_words(self) -> Iterable[Word]:
        """The buffered words, in order. Live partial results include them."""


class PostProcessorChain:
    """Post-processors in series. The chain is a `PostProcessor` itself."""

    def __init__(self, processors: Sequence[PostProcessor], *, live: bool) -> None:
        self._processors, self._live = processors, live

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        for processor in self._processors:
            segments = processor.push(segments, context)
            if earliest := next(iter(processor.get_buffered_words()), None):
                context = replace(context, finalized_until=min(context.finalized_until, earliest.start))
                if self._live:
                    context = replace(
                        context, upcoming_words=(*processor.get_buffered_words(), *context.upcoming_words)
                    )
        return list(segments)

    def get_buffered_words(self) -> list[Word]:
        return [word for processor in reversed(self._processors) for word in processor.get_buffered_words()]
