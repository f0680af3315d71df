"""Splitting an aligned recording at its pauses, and filtering the spans by agreement with their text."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from fa_eg2.pipeline.alignment.matching import TokenMatch, compute_mean_agreement
from fa_eg2.results import Transcript, Word

NOT_IN_TEXT, LOW_AGREEMENT = "speech that is not in the text", "speech that agrees poorly with the text"

_MAX_SPAN_SECONDS = 15.0
_SENTENCE_PAUSE, _LONG_PAUSE = 0.15, 1.0  # seconds that end a span: after a sentence, and anywhere
_MARGIN = 0.25  # seconds of the pause that are kept at each end
_MIN_AGREEMENT = 0.45


class AlignedSpan(NamedTuple):
    """A span of a recording, in seconds. It is used for training unless it has an `exclusion_reason`."""

    start: float
    end: float
    text: str = ""
    exclusion_reason: str = ""


def split_at_pauses(
    transcript: Transcript, matches: Sequence[TokenMatch], offset: float = 0.0
) -> list[AlignedSpan]:
    """Split all of the recording's speech into spans, in time order.

    Args:
        matches: One for each of the transcript's words.
        offset: The time at which the aligned audio starts.
    """
    words, unmatched = transcript.words, transcript.unmatched_speech
    sentence_starts = set(accumulate(len(segment.words) for segment in transcript.segments))
    # For each word, how many spans of unmatched speech come before it.
    unmatched_counts = [bisect_left(unmatched, word.start, key=lambda span: span.start) for word in words]
    boundaries = [
        index
        for index in range(1, len(words))
        if _get_pause_before(words, index) >= (_SENTENCE_PAUSE if index in sentence_starts else _LONG_PAUSE)
        or unmatched_counts[index] > unmatched_counts[index - 1]
    ]
    spans = [AlignedSpan(span.start, span.end, exclusion_reason=NOT_IN_TEXT) for span in unmatched]
    ranges = pairwise([0, *boundaries, len(words)])
    for start, end in (part for bounds in ranges for part in _split_long_range(words, *bounds)):
        span_matches = matches[start:end]
        exclusion_reason = LOW_AGREEMENT if compute_mean_agreement(span_matches) < _MIN_AGREEMENT else ""
        text = " ".join(map(_get_spoken_form, span_matches))
        spans.append(AlignedSpan(words[start].start, words[end - 1].end, text, exclusion_reason))
    return list(_add_margins(sorted(spans), offset, offset + transcript.duration))


def _split_long_range(words: Sequence[Word], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Split a range of word indices recursively, at the longest pause near its middle."""
    if end - start < 2 or words[end - 1].end - words[start].start <= _MAX_SPAN_SECONDS:
        yield start, end
        return
    min_part_length = math.ceil((end - start) / 5)
    index = max(
        range(start + min_part_length, end - min_part_length + 1),
        key=lambda index: _get_pause_before(words, index),
    )
    yield from _split_long_range(words, start, index)
    yield from _split_long_range(words, index, end)


def _get_pause_before(words: Sequence[Word], index: int) -> float:
    return words[index].start - words[index - 1].end


def _get_spoken_form(match: TokenMatch) -> str:
    """The token's text, or its pronunciation if that is not the default one that training would assume."""
    token = match.token
    return token.text if match.sounds == token.default_sounds else token.pronunciations[match.sounds]


def _add_margins(spans: list[AlignedSpan], start_time: float, end_time: float) -> Iterator[AlignedSpan]:
    boundaries = [
        start_time,
        *((before.end + after.start) / 2 for before, after in pairwise(spans)),
        end_time,
    ]
    for span, (earliest, latest) in zip(spans, pairwise(boundaries), strict=True):
        start, end = max(span.start - _MARGIN, earliest), min(span.end + _MARGIN, latest)
        if end - start > 0.01:
            yield span._replace(start=round(start, 3), end=round(end, 3))
