"""New times for the cues of an aligned subtitle file, including those that were not spoken."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

from fa_eg2.formats.cues import generate_cues
from fa_eg2.formats.subtitle_options import SubtitleOptions
from fa_eg2.formats.subtitles.events import parse_cue_lines, strip_markup
from fa_eg2.transcript_data import Segment, SourceCue, SubtitleFile

_MIN_UNSPOKEN_SECONDS = 0.5  # for a cue that has no room between its neighbours


@dataclass
class TimedCue:
    """One occurrence of a source cue in the output.

    Attributes:
        position: The index of the source cue that it replaces or, if it is a repetition, follows.
        segments: Its speech. An unspoken cue has none.
        is_layer: Whether it duplicates a spoken cue, whose times and corrections it shares.
    """

    source: SourceCue
    position: int
    segments: list[Segment] = field(default_factory=list)
    start: float = 0.0
    end: float = 0.0
    is_layer: bool = False

    @property
    def offset(self) -> float:
        return self.start - self.source.start


def compute_cue_times(
    source: SubtitleFile, segments: Sequence[Segment], min_cue_gap: float
) -> list[TimedCue]:
    """The spoken cues in time order, then the others. A cue whose segments were deleted is omitted."""
    spoken = _group_segments(source, segments)
    _time_spoken_cues(spoken, min_cue_gap)
    base_indices = _find_layers(source)
    layer_indices = defaultdict(list)  # keyed by the identity of the spoken source cue
    for index, base_index in base_indices.items():
        layer_indices[id(source.cues[base_index])].append(index)
    unspoken = _time_unspoken_cues(source, spoken, base_indices, min_cue_gap)
    layers = [
        replace(cue, source=_copy_alignment(cue.source, source.cues[index]), position=index, is_layer=True)
        for cue in spoken
        for index in layer_indices[id(cue.source)]
    ]
    return spoken + unspoken + layers


def _time_spoken_cues(spoken: list[TimedCue], min_cue_gap: float) -> None:
    merged_segments = []
    for cue in spoken:
        words = tuple(chain.from_iterable(segment.words for segment in cue.segments))
        segment = Segment(words, has_fixed_end=cue.segments[-1].has_fixed_end)
        merged_segments.append(replace(segment, lines=(segment.text,)))  # so that it stays one cue
    for cue, times in zip(
        spoken, generate_cues(merged_segments, SubtitleOptions(min_cue_gap=min_cue_gap)), strict=True
    ):
        cue.start, cue.end = times.start, times.end


def _time_unspoken_cues(
    source: SubtitleFile, spoken: list[TimedCue], layer_indices: Container[int], min_cue_gap: float
) -> list[TimedCue]:
    occurrences = defaultdict(list)
    for cue in spoken:
        occurrences[cue.position].append(cue)
    unspoken: list[TimedCue] = []
    pending: list[TimedCue] = []
    previous = None
    # Among cues that start together the spoken one is first, so that the others get its times.
    for index, source_cue in sorted(
        enumerate(source.cues), key=lambda item: (item[1].start, item[0] not in occurrences)
    ):
        if index in occurrences:
            _move_with_neighbours(pending, previous, occurrences[index][0], min_cue_gap)
            previous, pending = occurrences[index], []
        elif not source_cue.aligned_text and index not in layer_indices:
            pending.append(TimedCue(source_cue, index))
            unspoken.append(pending[-1])
    _move_with_neighbours(pending, previous, None, min_cue_gap)
    return unspoken


def _find_layers(source: SubtitleFile) -> dict[int, int]:
    """For each unaligned cue that duplicates an aligned one, its index and the index of that cue."""
    keys = [_get_layer_key(cue, source.format) for cue in source.cues]
    base_indices = {keys[index]: index for index, cue in enumerate(source.cues) if cue.aligned_text}
    return {
        index: base_indices[key]
        for index, key in enumerate(keys)
        if key in base_indices and not source.cues[index].aligned_text
    }


def _get_layer_key(cue: SourceCue, subtitle_format: str) -> tuple[float | str, ...]:
    """ASS files draw outlines and shadows by repeating an event. Such layers have equal keys."""
    return cue.start, cue.end, *map(strip_markup, parse_cue_lines(cue, subtitle_format))


def _copy_alignment(base: SourceCue, layer: SourceCue) -> SourceCue:
    return replace(layer, aligned_text=base.aligned_text, speakers=base.speakers)


def _group_segments(source: SubtitleFile, segments: Sequence[Segment]) -> list[TimedCue]:
    """A cue takes as many consecutive segments as it had speakers. A further segment repeats it."""
    groups: list[TimedCue] = []
    used_indices = set()
    for segment in (segment for segment in segments if segment.text.strip()):
        index, last = segment.cue_index, groups[-1] if groups else None
        if index is None or not 0 <= index < len(source.cues):  # added after alignment
            aligned_indices = (index for index, cue in enumerate(source.cues) if cue.aligned_text)
            position = last.position if last else next(aligned_indices, 0)
            cue = replace(source.cues[position], text="", aligned_text="", speakers=())
            groups.append(TimedCue(cue, position, [segment]))
        elif last and last.source is source.cues[index] and len(last.segments) < len(last.source.speakers):
            last.segments.append(segment)
        else:
            position = last.position if last and index in used_indices else index
            groups.append(TimedCue(source.cues[index], position, [segment]))
            used_indices.add(index)
    return groups


def _move_with_neighbours(
    unspoken: list[TimedCue], previous_group: list[TimedCue] | None, following: TimedCue | None, gap: float
) -> None:
    """Set the times of a run of unspoken cues, without creating overlaps where there is room to avoid them.

    Args:
        previous_group: The spoken cue before the run, and the repetitions that follow it.
        following: The spoken cue after the run.
        gap: The minimum seconds between cues.
    """
    first, last = (previous_group[0], previous_group[-1]) if previous_group else (None, None)
    between, simultaneous = [], []
    for cue in unspoken:
        old = cue.source
        if first and (old.start, old.end) == (first.source.start, first.source.end):
            simultaneous.append(cue)
            continue
        overlaps_previous = first is not None and old.start < first.source.end
        overlaps_following = following is not None and old.end > following.source.start
        if first and overlaps_previous:
            offset = first.offset
        elif (
            last
            and first
            and (not following or old.start - first.source.end < following.source.start - old.end)
        ):
            offset = last.offset
        else:
            offset = following.offset if following else 0.0
        cue.start, cue.end = max(old.start + offset, 0), max(old.end + offset, 0)
        if old.end > old.start and not (overlaps_previous or overlaps_following):
            between.append(cue)
    if between:
        earliest = last.segments[-1].end + gap if last else 0.0
        _fit_into_range(between, earliest, following.start - gap if following else float("inf"))
        if last:
            last.end = max(min(last.end, between[0].start - gap), last.segments[-1].end, last.start + 0.01)
    if first:
        for cue in simultaneous:
            cue.start, cue.end = first.start, first.end


def _fit_into_range(run: list[TimedCue], earliest: float, latest: float) -> None:
    """Shift the run into the range, and compress it if it is longer."""
    start, end = min(cue.start for cue in run), max(cue.end for cue in run)
    is_ordered = all(a.end <= b.start + 0.001 or a.source.end > b.source.start for a, b in pairwise(run))
    if is_ordered and earliest <= start and end <= latest and all(cue.end > cue.start for cue in run):
        return
    old_start, old_end = run[0].source.start, max(cue.source.end for cue in run)
    length = min(old_end - old_start, max(latest - earliest, _MIN_UNSPOKEN_SECONDS))
    start, scale = max(min(start, latest - length), earliest), length / (old_end - old_start)
    for cue in run:
        cue.start = start + scale * (cue.source.start - old_start)
        cue.end = start + scale * (cue.source.end - old_start)
