"""Grouping sentences into the paragraphs of a document."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from fa_eg2.formats.gaps import GapSegment
from fa_eg2.formats.labels import collapse_whitespace, format_clock_time, format_speaker_name
from fa_eg2.transcript_data import Segment, Word

# The pause that ends a paragraph falls linearly from `_PAUSE_SECONDS` to 0 between these word counts.
_PAUSE_SECONDS = 2.0
_TARGET_WORD_COUNT, _MAX_WORD_COUNT = 50, 150


@dataclass(frozen=True)
class Paragraph:
    time: str  # as in `[01:23]`
    speaker: str  # empty if there is none
    words: tuple[Word, ...]
    is_gap: bool  # its text is a gap mark, which includes its own times

    @classmethod
    def from_segments(cls, segments: Sequence[Segment]) -> Self:
        first, words = segments[0], tuple(word for segment in segments for word in segment.words)
        time, is_gap = f"[{format_clock_time(first.start)}]", isinstance(first, GapSegment)
        return cls(time, format_speaker_name(first.speaker), words, is_gap)

    @property
    def text(self) -> str:
        return collapse_whitespace(" ".join(word.text for word in self.words))


def group_paragraphs(segments: Iterable[Segment]) -> Iterator[Paragraph]:
    """A paragraph starts where the speaker changes and after a long pause. Each gap is a paragraph."""
    group: list[Segment] = []
    word_count = 0
    for segment in segments:
        if group and _starts_paragraph(segment, group[-1], word_count):
            yield Paragraph.from_segments(group)
            group, word_count = [], 0
        group.append(segment)
        word_count += len(segment.words)
    if group:
        yield Paragraph.from_segments(group)


def _starts_paragraph(segment: Segment, previous: Segment, word_count: int) -> bool:
    pause_factor = min((_MAX_WORD_COUNT - word_count) / (_MAX_WORD_COUNT - _TARGET_WORD_COUNT), 1)
    return (
        segment.speaker != previous.speaker
        or segment.start - previous.end >= _PAUSE_SECONDS * pause_factor
        or isinstance(segment, GapSegment)
        or isinstance(previous, GapSegment)
    )
