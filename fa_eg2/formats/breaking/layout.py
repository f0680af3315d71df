"""Choosing all cue and line breaks of a word sequence together, by dynamic programming."""

from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from fa_eg2.formats.subtitle_options import SubtitleOptions
from fa_eg2.transcript_data import Word

MIN_CUE_SECONDS = 1.0
_CHARACTERS_PER_SECOND = 17  # the reading speed

# Weights, in the unit of the break costs.
_CUE_COST = 2.0
_CUE_BREAK_WEIGHT = 1.3  # a break between cues is more disruptive than one between lines
_SHORT_LINE_COST = 5.0  # times the square of the unused share of the line width
_ORPHAN_COST, _MIN_LINE_FRACTION = 6.0, 0.25  # for a line shorter than this fraction of the line width
_SHORT_CUE_COST = 30.0  # times the missing share of `MIN_CUE_SECONDS`
_READING_COST = 10.0  # times the missing share of the reading time
_PAUSE_COST, _MAX_FREE_PAUSE_SECONDS = 8.0, 0.7  # per second of silence inside a cue

# These bound the work per word, so that time is linear in the word count.
_BEAM_WIDTH, _MAX_LINE_WORDS = 4, 40


class _PartialLayout(NamedTuple):
    """A layout of the words before index `end`, as a linked list of lines."""

    cost: float
    end: int
    cue_start: int  # the index of the first word of the cue that the next line joins
    line_count: int  # the lines that this cue already has
    previous: "_PartialLayout | None"


def get_reading_seconds(character_count: int) -> float:
    return max(MIN_CUE_SECONDS, character_count / _CHARACTERS_PER_SECOND)


def find_layout(
    words: Sequence[Word], break_costs: Sequence[float], next_start: float, options: SubtitleOptions
) -> list[list[Sequence[Word]]]:
    """Split `words` into cues, each a list of lines. Only a single word can exceed the limits of `options`.

    Args:
        break_costs: The cost of a break before each word.
        next_start: The start time of the cue that follows `words`, or infinity.
    """
    offsets = [0, *accumulate(len(word.text) + 1 for word in words)]
    starts = [*(word.start for word in words), next_start]
    pauses = (
        start - word.end - _MAX_FREE_PAUSE_SECONDS
        for word, start in zip(words[:-1], starts[1:], strict=False)
    )
    pause_costs = [0.0, *accumulate(_PAUSE_COST * max(pause, 0) for pause in pauses)]
    break_costs = [*break_costs, 0.0]

    def compute_cue_cost(start: int, end: int) -> float:
        seconds = max(starts[end] - starts[start] - options.min_cue_gap, 0)
        cost = _CUE_COST + pause_costs[end - 1] - pause_costs[start]
        reading_seconds = get_reading_seconds(offsets[end] - offsets[start] - 1)
        if seconds < reading_seconds:
            cost += _READING_COST * (1 - seconds / reading_seconds)
            cost += _SHORT_CUE_COST * max(1 - seconds / MIN_CUE_SECONDS, 0)
        return cost

    # For each index: the best path whose cue ends there, then the best ones whose cue continues.
    paths_by_end = [[_PartialLayout(0.0, 0, 0, 0, None)]]
    for end in range(1, len(words) + 1):
        closed: list[tuple[float, _PartialLayout]] = []
        continuing: dict[tuple[int, int], tuple[float, _PartialLayout]] = {}
        earliest_start = words[end - 1].end - options.max_cue_seconds
        for start in range(end - 1, max(end - 1 - _MAX_LINE_WORDS, -1), -1):
            width = offsets[end] - offsets[start] - 1
            if width > options.max_line_width and start < end - 1:
                break
            line_cost = _SHORT_LINE_COST * max(1 - width / options.max_line_width, 0) ** 2
            line_cost += _ORPHAN_COST * (width < _MIN_LINE_FRACTION * options.max_line_width)
            for path in paths_by_end[start]:
                if starts[path.cue_start] < earliest_start and path.cue_start < end - 1:
                    continue
                cost, state = path.cost + line_cost, (path.cue_start, path.line_count + 1)
                closed.append((cost + compute_cue_cost(path.cue_start, end), path))
                if state[1] < options.max_line_count and (
                    state not in continuing or cost < continuing[state][0]
                ):
                    continuing[state] = cost, path
        cost, path = min(closed, key=itemgetter(0))
        paths = [_PartialLayout(cost + _CUE_BREAK_WEIGHT * break_costs[end], end, end, 0, path)]
        for cost, path in sorted(continuing.values(), key=itemgetter(0))[:_BEAM_WIDTH]:
            paths.append(
                _PartialLayout(cost + break_costs[end], end, path.cue_start, path.line_count + 1, path)
            )
        paths_by_end.append(paths)
    return _backtrack(paths_by_end[-1][0], words)


def _backtrack(path: _PartialLayout, words: Sequence[Word]) -> list[list[Sequence[Word]]]:
    cues: list[list[Sequence[Word]]] = []
    while path.previous:
        if path.line_count == 0:
            cues.append([])
        cues[-1].insert(0, words[path.previous.end : path.end])
        path = path.previous
    return cues[::-1]
