"""Writing a transcript that was aligned with a subtitle file, with that file's cues at their new times."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fa_eg2._cue_markup import MARKUPS, apply_corrections
from fa_eg2.formats.cues import Cue
from fa_eg2.formats.labels import format_speaker_name
from fa_eg2.formats.subtitle_options import SubtitleOptions
from fa_eg2.formats.subtitles.events import parse_cue_lines, strip_markup
from fa_eg2.formats.subtitles.timestamps import TIMESTAMP, format_timestamp, parse_timestamp
from fa_eg2.formats.subtitles.timing import TimedCue, compute_cue_times
from fa_eg2.formats.subtitles.writing import (
    create_cues,
    escape_speaker_name,
    format_cue,
    get_cue_separator,
    write_cues,
)
from fa_eg2.transcript_data import SourceCue, SubtitleFile, TranscriptData

_TIMESTAMP_TAG = re.compile(f"<({TIMESTAMP})>")


def render_subtitles(transcript: TranscriptData, subtitle_format: str, options: SubtitleOptions) -> str:
    """A whole file. In the format of `transcript.subtitle_file`, it differs from that only in its times.

    In another format it is a new file with the same cues. `options` with other than the default layout
    limits also give a new file, in which the spoken cues are broken again.
    """
    source, segments = transcript.subtitle_file, transcript.segments
    keeps_layout = options == SubtitleOptions(min_cue_gap=options.min_cue_gap)
    if not keeps_layout:
        segments = tuple(replace(segment, lines=()) for segment in segments)
    new_cues = create_cues(segments, options, subtitle_format)
    if not (source and source.cues and transcript.text.strip()):
        return "".join(write_cues(new_cues, subtitle_format))
    timed_cues = compute_cue_times(source, segments, options.min_cue_gap)
    if source.format == subtitle_format and keeps_layout:
        return "".join(_write_source(source, timed_cues))
    return "".join(write_cues(_add_unspoken_cues(list(new_cues), source, timed_cues), subtitle_format))


def _write_source(source: SubtitleFile, timed_cues: Sequence[TimedCue]) -> Iterator[str]:
    separator = get_cue_separator(source.format)
    cues_by_position: list[list[TimedCue]] = [[] for _ in source.cues]
    for timed_cue in timed_cues:
        cues_by_position[timed_cue.position].append(timed_cue)
    has_same_cues = all(len(group) == 1 for group in cues_by_position)
    needs_numbers = source.format == "srt" and not (
        has_same_cues and all(cue.identifier for cue in source.cues)
    )
    number = 0
    for source_cue, group in zip(source.cues, cues_by_position, strict=True):
        if source_cue.prefix.strip() or (group and number):
            yield source_cue.prefix
        for index, timed_cue in enumerate(group):
            number += 1
            cue = _update_cue(timed_cue, source.format)
            if needs_numbers:
                cue = replace(cue, identifier=str(number))
            elif index and source.format == "vtt":
                cue = replace(cue, identifier="")  # identifiers must be unique
            yield separator * bool(index) + format_cue(cue, source.format)
    yield source.suffix


def _update_cue(timed_cue: TimedCue, subtitle_format: str) -> SourceCue:
    """The source cue with its new times, and with any corrections to its segments."""
    cue, segments = timed_cue.source, timed_cue.segments
    if segments:
        new_text = " ".join(segment.text for segment in segments)
        text = apply_corrections(cue.text, MARKUPS[subtitle_format], cue.aligned_text, new_text)
        cue = replace(cue, text=text)
    if len(segments) == len(cue.speakers):
        new_names = (
            escape_speaker_name(format_speaker_name(segment.speaker), subtitle_format) for segment in segments
        )
        cue = _rename_speakers(cue, dict(zip(cue.speakers, new_names, strict=True)))

    def move_timestamp_tag(tag: re.Match[str]) -> str:
        fraction = (parse_timestamp(tag[1]) - cue.start) / max(cue.end - cue.start, 0.001)
        seconds = timed_cue.start + min(max(fraction, 0), 1) * (timed_cue.end - timed_cue.start)
        return f"<{format_timestamp(seconds, 'vtt')}>"

    text = _TIMESTAMP_TAG.sub(move_timestamp_tag, cue.text) if subtitle_format == "vtt" else cue.text
    return replace(cue, start=timed_cue.start, end=timed_cue.end, text=text)


def _rename_speakers(cue: SourceCue, new_names: dict[str, str]) -> SourceCue:
    """Replace names in labels, in voice tags and in the Name field of an ASS event."""
    old_names = "|".join(re.escape(old) for old, new in new_names.items() if old and new and old != new)
    if not old_names:
        return cue

    def get_new_name(name: re.Match[str]) -> str:
        return new_names[name[0]]

    label_pattern = rf"(?:(?<!\w)|(?<=\\N))(?:{old_names})(?=>|(?: ?\([^()]*\))?(?:</\w>)? ?:)"
    return replace(
        cue,
        text=re.sub(label_pattern, get_new_name, cue.text),
        settings=re.sub(f"(?<=.,)(?:{old_names})(?=,)", get_new_name, cue.settings, count=1),
    )


def _add_unspoken_cues(spoken: list[Cue], source: SubtitleFile, timed_cues: Sequence[TimedCue]) -> list[Cue]:
    """A spoken cue that would extend into the next, unspoken one is shortened, as in the source's format."""
    unspoken, seen_keys = [], set()
    for timed_cue in timed_cues:
        lines = parse_cue_lines(timed_cue.source, source.format)
        key = (timed_cue.source.start, *map(strip_markup, lines))  # equal for the layers of one ASS event
        if lines and not timed_cue.segments and key not in seen_keys:
            unspoken.append(Cue(timed_cue.start, timed_cue.end, lines, None, is_users=True))
        seen_keys.add(key)
    spans = [timed_cue for timed_cue in timed_cues if timed_cue.segments and not timed_cue.is_layer]
    for index, cue in enumerate(spoken):
        span = spans[bisect_right(spans, cue.start, key=lambda timed_cue: timed_cue.start) - 1]
        if cue.start < span.end < cue.end:
            spoken[index] = replace(cue, end=span.end)
    return sorted(spoken + unspoken, key=lambda cue: cue.start)
