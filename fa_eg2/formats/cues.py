"""Converting segments into timed subtitle cues."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from textwrap import wrap

from fa_eg2.formats.breaking.costs import FORBIDDEN, INSIDE_PHRASE, compute_break_costs
from fa_eg2.formats.breaking.layout import MIN_CUE_SECONDS, find_layout, get_reading_seconds
from fa_eg2.formats.labels import add_speaker_label, collapse_whitespace
from fa_eg2.formats.subtitle_options import DEFAULT_SUBTITLE_OPTIONS, SubtitleOptions
from fa_eg2.transcript_data import Segment, Word

_TRAILING_SECONDS = 0.1  # a cue stays visible for this long after its last word
_MIN_DISPLAY_MILLISECONDS = 10
_MAX_GROUP_WORDS, _MAX_GROUP_PAUSE_SECONDS = 100, 1.5
_MAX_WORD_LENGTH = 40  # a longer word is split if it exceeds the line width


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    lines: tuple[str, ...]
    speaker: int | str | None
    is_users: bool  # it comes from the user's subtitle file, and was not cut here
    has_fixed_end: bool = False


@dataclass
class _Group:
    """Consecutive segments of one speaker, whose breaks are chosen together."""

    segments: list[Segment]
    label: str
    word_count: int = 0


def generate_cues(
    segments: Iterable[Segment],
    options: SubtitleOptions = DEFAULT_SUBTITLE_OPTIONS,
    *,
    name_speakers: bool = False,
) -> Iterator[Cue]:
    """Cues in order, at least `options.min_cue_gap` apart, each of one speaker.

    A segment that has its own `lines` is one cue with these lines, whatever its width and duration.

    Args:
        name_speakers: Start the first cue of each turn with the speaker's name.
    """
    groups = _group_segments(segments, options, name_speakers)
    return _assign_display_times(_break_groups(groups, options), options)


def _group_segments(
    segments: Iterable[Segment], options: SubtitleOptions, name_speakers: bool
) -> Iterator[_Group]:
    """Group the consecutive segments of one speaker that may have to share a cue."""
    group = None
    for segment in segments:
        previous = group.segments[-1] if group else None
        is_new_turn = segment.speaker != (previous.speaker if previous else None)
        if (
            group
            and previous
            and not (is_new_turn or previous.lines or segment.lines)
            and not (previous.has_fixed_end or segment.has_fixed_start)
            and _may_share_cue(previous, segment, options)
            and group.word_count < _MAX_GROUP_WORDS
        ):
            group.segments.append(segment)
        else:
            if group:
                yield group
            group = _Group(
                [segment],
                add_speaker_label(segment.speaker, "").strip() if name_speakers and is_new_turn else "",
            )
        group.word_count += len(segment.words)
    if group:
        yield group


def _may_share_cue(first: Segment, second: Segment, options: SubtitleOptions) -> bool:
    """Whether `second` starts too soon for `first` to be read, or continues a phrase of it, as «را» does."""
    if second.start < first.start or second.start - first.end > _MAX_GROUP_PAUSE_SECONDS:
        return False
    if second.start - first.start < MIN_CUE_SECONDS + options.min_cue_gap:
        return True
    tail = first.words[-2:]
    return compute_break_costs([*tail, *second.words[:2]])[len(tail)] >= FORBIDDEN


def _break_groups(groups: Iterable[_Group], options: SubtitleOptions) -> Iterator[Cue]:
    """Yield cues with the times of their speech."""
    for group, following in pairwise(chain(groups, [None])):
        assert group is not None
        first = group.segments[0]
        label = [Word(group.label, first.start, first.start, 1)] if group.label else []
        if first.lines:
            lines = replace(first, words=(*label, *first.words)).lines  # `lines` follows `words`
            lines = tuple(filter(None, map(collapse_whitespace, lines)))
            yield Cue(first.start, first.end, lines, first.speaker, True, first.has_fixed_end)
            continue
        source_words = [*label, *(word for segment in group.segments for word in segment.words)]
        words, inner_indexes = _split_words(source_words, options.max_line_width)
        if not words:
            continue
        break_costs = compute_break_costs(words)
        for index in inner_indexes:
            break_costs[index] += INSIDE_PHRASE
        if label and (label_length := len(_split_words(label, options.max_line_width)[0])) < len(words):
            break_costs[label_length] += INSIDE_PHRASE
        next_start = following.segments[0].start if following else math.inf
        for cue_lines in find_layout(words, break_costs, next_start, options):
            texts = tuple(" ".join(word.text for word in line) for line in cue_lines)
            last_word = cue_lines[-1][-1]
            has_fixed_end = group.segments[-1].has_fixed_end and last_word is words[-1]
            yield Cue(cue_lines[0][0].start, last_word.end, texts, first.speaker, False, has_fixed_end)


def _split_words(words: Sequence[Word], max_line_width: int) -> tuple[list[Word], list[int]]:
    """Split the words that contain spaces, as a name, a hotword or a correction can, or that are too long.

    Returns:
        The new words, and the indexes of those that continue an original word.
    """
    max_length = max(max_line_width, _MAX_WORD_LENGTH)
    new_words: list[Word] = []
    inner_indexes: list[int] = []
    for word in words:
        if len(word.text) <= max_length and word.text.isalpha():
            new_words.append(word)
            continue
        pieces = collapse_whitespace(word.text).split()
        if len(word.text) > max_length:
            pieces = [piece for text in pieces for piece in wrap(text, max_length)]
        inner_indexes += range(len(new_words) + 1, len(new_words) + len(pieces))
        for index, piece in enumerate(pieces):
            step = (word.end - word.start) / len(pieces)
            new_words.append(
                Word(piece, word.start + index * step, word.start + (index + 1) * step, word.confidence)
            )
    return new_words, inner_indexes


def _assign_display_times(spoken_cues: Iterable[Cue], options: SubtitleOptions) -> Iterator[Cue]:
    """Extend each cue to its reading time, as far as the next cue and `max_cue_seconds` allow.

    It computes in milliseconds, so that the gaps are exact in the written file.
    """
    gap = math.ceil(round(options.min_cue_gap * 1000, 6))
    max_duration = int(options.max_cue_seconds * 1000) - 1
    earliest_start = 0
    for cue, following in pairwise(chain(spoken_cues, [None])):
        assert cue is not None
        start = max(round(cue.start * 1000), earliest_start)
        reading_seconds = get_reading_seconds(len(" ".join(cue.lines)))
        end = max(round((cue.end + _TRAILING_SECONDS) * 1000), start + round(reading_seconds * 1000))
        if cue.has_fixed_end:
            end = round(cue.end * 1000)
        if following:
            # If the speakers overlap, the next cue is delayed until this one has been visible.
            is_overlapped = following.start < cue.end - _TRAILING_SECONDS
            min_duration = round(min(cue.end - cue.start, MIN_CUE_SECONDS) * 1000) if is_overlapped else 0
            end = min(end, max(round(following.start * 1000) - gap, start + min_duration))
        if not cue.is_users:
            end = min(end, start + max_duration)
        end = max(end, start + _MIN_DISPLAY_MILLISECONDS)
        earliest_start = end + gap
        yield replace(cue, start=start / 1000, end=end / 1000)
