"""The passages of a subtitle file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from fa_eg2._cue_markup import normalize_spaces, unescape_entities
from fa_eg2.formats.gaps import remove_gap_marks
from fa_eg2.formats.scripts.passages import Passage
from fa_eg2.formats.scripts.script import Script
from fa_eg2.formats.scripts.speaker_labels import find_label
from fa_eg2.formats.subtitles.events import parse_cue_lines, strip_markup
from fa_eg2.formats.subtitles.splitting import get_actor
from fa_eg2.transcript_data import SubtitleFile

_VOICE_TAG = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")
_MAX_ROLLING_GAP_SECONDS = 0.05
_MAX_ROLLING_LINES = 4


def parse_subtitle_script(subtitle_file: SubtitleFile) -> Script:
    """The passages in time order. Rolling captions are reduced to their new lines, and cannot be re-timed."""
    passages = list(_parse_passages(subtitle_file))
    overlaps = [0, *(_count_carried_lines(*pair) for pair in pairwise(passages))]
    is_rolling = _is_rolling(passages, overlaps)
    if is_rolling:
        passages = [
            replace(passage, lines=passage.lines[overlap:])
            for passage, overlap in zip(passages, overlaps, strict=False)
        ]
    parts = (part for passage in passages for part in _split_at_labels(passage))
    return Script.from_labeled_passages(parts, None if is_rolling else subtitle_file)


def _parse_passages(subtitle_file: SubtitleFile) -> Iterator[Passage]:
    """A passage for each voice in each cue, with `text` not yet set."""
    seen_passages = set()
    for cue_index, cue in sorted(enumerate(subtitle_file.cues), key=lambda item: item[1].start):
        parts = [get_actor(subtitle_file, cue), *_VOICE_TAG.split(cue.text)]
        for voice, text in zip(parts[::2], parts[1::2], strict=True):
            lines = parse_cue_lines(replace(cue, text=text), subtitle_file.format) if text else ()
            # ASS files draw outlines and shadows by repeating an event on several layers.
            key = (cue.start, cue.end, *map(strip_markup, lines))
            if lines and not (key in seen_passages and subtitle_file.format == "ass"):
                seen_passages.add(key)
                speaker = normalize_spaces(unescape_entities(voice)) or None
                yield Passage("", cue.start, cue.end, speaker, lines, cue_index)


def _count_carried_lines(previous: Passage, passage: Passage) -> int:
    """The number of leading lines of `passage` that stay on screen from the end of `previous`."""
    if (passage.start or 0) - (previous.end or 0) > _MAX_ROLLING_GAP_SECONDS:
        return 0
    previous_lines = [*map(strip_markup, previous.lines[-_MAX_ROLLING_LINES:])]
    lines = [*map(strip_markup, passage.lines[:_MAX_ROLLING_LINES])]
    counts = range(len(lines), 0, -1)
    return next((count for count in counts if previous_lines[-count:] == lines[:count]), 0)


def _is_rolling(passages: list[Passage], overlaps: list[int]) -> bool:
    """Whether most cues carry lines over, and some add a line to those. A repeated cue adds none."""
    adds_line = any(
        0 < count < len(passage.lines) for passage, count in zip(passages, overlaps, strict=False)
    )
    return adds_line and 2 * sum(map(bool, overlaps)) >= len(passages) - 1


def _split_at_labels(passage: Passage) -> Iterator[Passage]:
    part_indices = [0]
    for line in passage.lines[1:]:
        part_indices.append(part_indices[-1] + bool(find_label(strip_markup(line))))
    for _, group in groupby(zip(part_indices, passage.lines, strict=False), lambda item: item[0]):
        lines = tuple(line for _, line in group)
        yield replace(
            passage, text=remove_gap_marks("\n".join(map(strip_markup, lines))).strip(), lines=lines
        )
