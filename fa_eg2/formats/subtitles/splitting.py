"""Splitting a subtitle file into cues without loss.

pysubs2 interprets each cue (see `events`), but it cannot restore a file: it drops cue numbers, identifiers,
settings, comments and unknown sections. So the text around each pair of timestamps is stored verbatim.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from pysubs2.formats.substation import EVENT_FIELDS

from fa_eg2._cue_markup import DIRECTION_MARK, normalize_spaces
from fa_eg2.formats.subtitles.timestamps import TIMESTAMP, parse_timestamp
from fa_eg2.transcript_data import SourceCue, SubtitleFile

_PADDING = rf"(?:\s|{DIRECTION_MARK.pattern}){{0,20}}"
_TIMING_LINE = re.compile(
    rf"(?:{_PADDING}(?P<number>\d+) )?{_PADDING}(?P<start>-?{TIMESTAMP}){_PADDING}[-–—]{{1,3}} ?>"
    rf"{_PADDING}(?P<end>-?{TIMESTAMP})(?P<rest>.*)"
)
_CUE_SETTINGS = re.compile(r"(?:[ \t]+[A-Za-z]\w*:[!-~]+)*")  # WebVTT's settings, or SRT's coordinates
_VTT_BLOCK_HEADING = re.compile(r"NOTE(?:\s|$)|(?:STYLE|REGION)\s*$")
_ASS_EVENT = re.compile(
    rf"(?P<identifier>\s*(?:Dialogue|Comment):\s?(?:[^,]{{0,20}},)??) *"
    rf"(?P<start>-?{TIMESTAMP}) *, *(?P<end>-?{TIMESTAMP})(?P<rest> *,.*)"
)
_ASS_EVENT_FORMAT = re.compile(r"^Format:.{0,40}\bEnd\b(.*)", re.MULTILINE)


def split_subtitles(text: str) -> SubtitleFile | None:
    """The cues of an SRT, WebVTT, ASS or SSA file, or None if `text` is not one."""
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    first_line = next(filter(None, map(normalize_spaces, lines)), "")
    if first_line.lower() == "[script info]" or any(map(_ASS_EVENT.match, lines)):
        return _split_ass(lines, newline)
    timings = {index: match for index, line in enumerate(lines) if (match := _TIMING_LINE.match(line))}
    is_vtt = first_line.startswith("WEBVTT")
    if not is_vtt and not _is_srt(lines, timings):
        return None
    if timings and _has_doubled_newlines(lines):
        return split_subtitles(newline.join(lines[::2]))
    return _split_blocks(lines, timings, is_vtt, newline)


def get_actor(subtitle_file: SubtitleFile, cue: SourceCue) -> str:
    """The Name field of an ASS event, which follows its Style field. It is empty for other formats."""
    fields = cue.settings.split(",")
    return fields[2].strip() if subtitle_file.format == "ass" and len(fields) > 3 else ""


def _is_srt(lines: list[str], timings: dict[int, re.Match[str]]) -> bool:
    """Plain text may contain time ranges too, but they are not numbered, and have no fraction."""
    if not timings:
        return False
    index, timing = next(iter(timings.items()))
    previous_line = next(filter(None, map(normalize_spaces, reversed(lines[:index]))), "")
    has_fraction = bool(re.search(r"[^\d:-]", timing["start"]))
    return bool(timing["number"]) or previous_line.isdecimal() or (has_fraction and not previous_line)


def _has_doubled_newlines(lines: list[str]) -> bool:
    """A file with CR CR LF line endings decodes to an empty line after every line."""
    return len(lines) > 2 and not any(lines[1::2])


def _split_blocks(
    lines: list[str], timings: dict[int, re.Match[str]], is_vtt: bool, newline: str
) -> SubtitleFile:
    """A cue's text extends to the next cue, since manual edits add and remove blank lines."""
    identifier_indices = dict(_find_identifiers(lines, timings, is_vtt))
    boundaries = [*(identifier_indices.get(index, index) for index in timings), len(lines)]
    prefix = "".join(line + "\n" for line in lines[: boundaries[0]])
    cues = []
    for (index, timing), end_index in zip(timings.items(), boundaries[1:], strict=True):
        identifier = lines[identifier_indices[index]] if index in identifier_indices else timing["number"]
        settings = _CUE_SETTINGS.match(timing["rest"])
        assert settings is not None
        body = [timing["rest"][settings.end() :].strip(), *lines[index + 1 : end_index]]
        text_line_count = _count_text_lines(body, is_vtt)
        text = "\n".join(filter(normalize_spaces, body[:text_line_count]))
        start, end = parse_timestamp(timing["start"]), parse_timestamp(timing["end"])
        cues.append(SourceCue(start, end, text, identifier or "", settings[0], prefix))
        prefix = "".join("\n" + line for line in body[text_line_count:])
        if end_index < len(lines):
            prefix += "\n" if prefix.endswith("\n") else "\n\n"
    return SubtitleFile("vtt" if is_vtt else "srt", tuple(cues), prefix, newline)


def _find_identifiers(
    lines: list[str], timings: dict[int, re.Match[str]], is_vtt: bool
) -> Iterator[tuple[int, int]]:
    """For each cue with a number or identifier, the line indices of its timestamps and of that."""
    for previous_index, index in pairwise([-1, *timings]):
        indices = range(index - 1, previous_index, -1)
        candidate = next((line_index for line_index in indices if normalize_spaces(lines[line_index])), None)
        if candidate is None or timings[index]["number"]:
            continue
        starts_block = not lines[candidate - 1].strip()
        is_adjacent = candidate == index - 1
        is_number = normalize_spaces(lines[candidate]).isdecimal()
        # A number that directly follows the previous timestamps and ends its block is that cue's text.
        is_cue_number = is_number and (starts_block or is_adjacent or previous_index < 0)
        if is_cue_number or (is_vtt and candidate > 0 and starts_block and is_adjacent):
            yield index, candidate


def _count_text_lines(body: list[str], is_vtt: bool) -> int:
    """The length of `body` without its trailing blank lines and WebVTT comment or style blocks."""
    count = 1
    for index, (previous_line, line) in enumerate(pairwise(body), 1):
        if is_vtt and index > 1 and not previous_line.strip() and _VTT_BLOCK_HEADING.match(line):
            break
        if normalize_spaces(line):
            count = index + 1
    return count


def _split_ass(lines: list[str], newline: str) -> SubtitleFile:
    event_format = _ASS_EVENT_FORMAT.search("\n".join(lines))
    comma_count = event_format[1].count(",") if event_format else len(EVENT_FIELDS["ass"][3:])
    cues: list[SourceCue] = []
    other_lines: list[str] = []
    for line in lines:
        if not (event := _ASS_EVENT.match(line)):
            other_lines.append(line)
            continue
        text = event["rest"].split(",", max(comma_count, 1))[-1]
        start, end = parse_timestamp(event["start"]), parse_timestamp(event["end"])
        settings, prefix = event["rest"].removesuffix(text), "\n".join([*other_lines, ""])
        cues.append(SourceCue(start, end, text, event["identifier"], settings, prefix))
        other_lines = [""]
    return SubtitleFile("ass", tuple(cues), "\n".join(other_lines), newline)
