"""Gaps, the parts of a recording that have no text, and the marks that show them in documents."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from fa_eg2.formats.labels import format_clock_time
from fa_eg2.transcript_data import Segment, Span, TranscriptData, Word

GapKind = Literal["foreign_speech", "unmatched_speech", "damaged_audio", "incomplete", "no_speech"]

# Saved documents contain these texts, so `remove_gap_marks` must recognise every one that was ever released.
_DESCRIPTIONS: dict[GapKind, str] = {
    "foreign_speech": "گفتار به زبان دیگر",
    "unmatched_speech": "گفتار خارج از متن",
    "damaged_audio": "صدای خراب",
    "incomplete": "رونوشت ناتمام",
    "no_speech": "گفتاری شنیده نشد",
}
_SPELLING_VARIANTS = str.maketrans({"ی": "[یي]", " ": r"[\s\u200c\u200e\u200f\u202a-\u202e]{1,9}"})
_GAP_MARK = re.compile(
    rf"\\?\[\W{{0,3}}(?:{'|'.join(_DESCRIPTIONS.values()).translate(_SPELLING_VARIANTS)})[^\[\]]{{0,100}}\]"
)


@dataclass(frozen=True, order=True)
class Gap:
    """A time range without text, in seconds. `start` equals `end` if only one time is known."""

    start: float
    end: float
    kind: GapKind

    def format_mark(self) -> str:
        """For example `[گفتار به زبان دیگر، از 00:05 تا 01:05]`."""
        start, end = format_clock_time(self.start), format_clock_time(self.end)
        if self.kind == "no_speech":
            times = ""
        elif self.kind == "incomplete":
            times = f"، از {start} به بعد"
        else:
            times = f"، در {start}" if start == end else f"، از {start} تا {end}"
        return f"[{_DESCRIPTIONS[self.kind]}{times}]"


class GapSegment(Segment):
    """A gap's mark in the place of a segment. Its only word is the mark."""


def find_gaps(transcript: TranscriptData) -> list[Gap]:
    """The gaps in time order. A silent recording has one, of kind `no_speech`."""
    if transcript.is_silent:
        return [Gap(0.0, transcript.duration, "no_speech")]
    spans_by_kind: dict[GapKind, Iterable[Span]] = {
        "foreign_speech": transcript.foreign_speech,
        "unmatched_speech": transcript.unmatched_speech,
        "damaged_audio": transcript.damaged_audio,
    }
    gaps = [Gap(span.start, span.end, kind) for kind, spans in spans_by_kind.items() for span in spans]
    if transcript.error and not transcript.damaged_audio:
        end = max([0.0, *(gap.end for gap in gaps), *(segment.end for segment in transcript.segments)])
        gaps.append(Gap(end, end, "incomplete"))
    return sorted(gaps)


def insert_gap_segments(transcript: TranscriptData) -> Iterator[Segment]:
    """The segments, with a `GapSegment` at each gap."""
    pending_gaps = deque(find_gaps(transcript))
    for segment in transcript.segments:
        yield from split_at_gaps(segment, pending_gaps)
    yield from map(create_gap_segment, pending_gaps)


def split_at_gaps(segment: Segment, pending_gaps: deque[Gap]) -> Iterator[Segment]:
    """Yield `segment`, with the gaps that start before its last word inserted.

    Args:
        pending_gaps: Gaps in time order. The inserted ones are removed from it.
    """
    first_index = 0
    for index, word in enumerate(segment.words):
        while pending_gaps and pending_gaps[0].start < word.start:
            if index > first_index:
                yield replace(segment, words=segment.words[first_index:index])
                first_index = index
            yield create_gap_segment(pending_gaps.popleft())
    yield replace(segment, words=segment.words[first_index:]) if first_index else segment


def create_gap_segment(gap: Gap) -> GapSegment:
    return GapSegment((Word(gap.format_mark(), gap.start, gap.end, 1.0),))


def remove_gap_marks(text: str) -> str:
    """`text` with a space in place of each gap mark."""
    return _GAP_MARK.sub(" ", text)


def merge_spans(spans: Iterable[Span], max_distance: float = 0.0) -> tuple[Span, ...]:
    """Sort `spans`, and merge those that overlap or are at most `max_distance` seconds apart."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].end + max_distance:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return tuple(merged)
