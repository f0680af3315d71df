"""Running a query over any number of indexes, and turning its occurrences into ranked hits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from fa_eg2.search.hits import SearchHit
from fa_eg2.search.query import Occurrence, Query
from fa_eg2.search.recording_index import RecordingIndex

_BATCH_FRAME_COUNT = 1 << 19  # about eight hours; memory is bounded by one batch
_CONTEXT_WORD_COUNT, _MAX_CONTEXT_GAP_MS = 5, 10_000
# More audio has more chance matches, so the default threshold rises with the log of its duration. The upper
# bound keeps misrecognized words findable in a large archive.
_LOG_ODDS_AT_ONE_HOUR, _LOG_ODDS_PER_LOG_HOUR, _MIN_LOG_ODDS, _MAX_LOG_ODDS = 0.55, 0.7, -0.8, 1.0

NamedIndex = tuple[str, RecordingIndex]


def search_indexes(query: Query, named_indexes: Iterable[NamedIndex]) -> list[SearchHit]:
    """Return the hits in order of decreasing score. Each index's name becomes its hits' `path`."""
    hits: list[SearchHit] = []
    duration_ms = 0
    for batch in _group_batches(named_indexes):
        duration_ms += sum(index.duration_ms for _, index in batch)
        # The threshold never falls as the duration grows, so an early batch loses no final hit.
        min_log_odds = _compute_threshold(query, duration_ms)
        occurrences = sorted(query.find_occurrences([index for _, index in batch], min_log_odds))
        for number, group in groupby(occurrences, attrgetter("recording_number")):
            name, index = batch[number]
            hits += _build_hits(name, index, _suppress_overlaps(group))
    min_score = _compute_score(_compute_threshold(query, duration_ms))
    return sorted((hit for hit in hits if hit.score >= min_score), key=lambda hit: -hit.score)[: query.limit]


def _group_batches(named_indexes: Iterable[NamedIndex]) -> Iterator[list[NamedIndex]]:
    batch, frame_count = [], 0
    for name, index in named_indexes:
        batch.append((name, index))
        frame_count += len(index.frames)
        if frame_count >= _BATCH_FRAME_COUNT:
            yield batch
            batch, frame_count = [], 0
    if batch:
        yield batch


def _compute_threshold(query: Query, duration_ms: int) -> float:
    """Return the minimum log odds of a hit."""
    if query.min_score is not None:
        return math.log(query.min_score / (1 - query.min_score))
    log_hours = math.log(max(duration_ms, 1) / 3_600_000)
    return min(max(_LOG_ODDS_AT_ONE_HOUR + _LOG_ODDS_PER_LOG_HOUR * log_hours, _MIN_LOG_ODDS), _MAX_LOG_ODDS)


def _compute_score(log_odds: float) -> float:
    return round(1 / (1 + math.exp(-log_odds)), 3)


def _suppress_overlaps(occurrences: Iterable[Occurrence]) -> list[Occurrence]:
    """Keep the best of any occurrences that share over half of the shorter one. They are sorted by start."""
    deduplicated: list[Occurrence] = []
    for occurrence in occurrences:
        if deduplicated and _is_duplicate(deduplicated[-1], occurrence):
            deduplicated[-1] = max(deduplicated[-1], occurrence, key=attrgetter("log_odds"))
        else:
            deduplicated.append(occurrence)
    return deduplicated


def _is_duplicate(earlier: Occurrence, later: Occurrence) -> bool:
    overlap_ms = min(earlier.end_ms, later.end_ms) - later.start_ms
    return 2 * overlap_ms >= min(earlier.end_ms - earlier.start_ms, later.end_ms - later.start_ms)


def _build_hits(path: str, index: RecordingIndex, occurrences: list[Occurrence]) -> Iterator[SearchHit]:
    texts = index.text.split("\n")
    midpoints = (index.words["start_ms"] // 2 + index.words["end_ms"] // 2).tolist()
    for _, start_ms, end_ms, log_odds in occurrences:
        first, stop = bisect_left(midpoints, start_ms), bisect_right(midpoints, end_ms)
        context_first = max(
            first - _CONTEXT_WORD_COUNT, bisect_left(midpoints, start_ms - _MAX_CONTEXT_GAP_MS)
        )
        context_stop = min(stop + _CONTEXT_WORD_COUNT, bisect_right(midpoints, end_ms + _MAX_CONTEXT_GAP_MS))
        before, text, after = texts[context_first:first], texts[first:stop], texts[stop:context_stop]
        span = start_ms / 1000, end_ms / 1000
        yield SearchHit(path, *span, _compute_score(log_odds), *map(" ".join, (before, text, after)))
