"""Speaker labels such as `مریم:`, and telling them from spoken phrases that end in a colon."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from fa_eg2._cue_markup import update_lines
from fa_eg2.formats.scripts.passages import Passage

NUMBERED_SPEAKER = re.compile(r"(?:گوینده|speaker)[ _]?\d+", re.IGNORECASE)
_NAME_WORD = r"[\w\u200c\u064b-\u0655.'-]{1,30}"
_LABEL = re.compile(
    rf"(?:[-–—] ?|>> ?)?\[?(?P<name>(?=[^\W\d]){_NAME_WORD}(?: {_NAME_WORD}){{0,4}})"
    r"(?: ?[(\[][^()\[\]\n]{1,60}[)\]])?\]?"  # a role or stage direction
    r" ?(?:(?<!\d)[:：](?!//)|[:：](?![\d/]))\s?"  # but neither a time of day nor a URL
)
_PERSON_ENDING = "(?:م|ی|یم|ید|ند|ه)?"
# These match whole words, since names such as مهرداد end like verbs.
_REPORTING_VERB = re.compile(
    rf"(?:^| )(?:(?:ن?می\u200c?|ب)?(?:(?:گفت|پرسید|افزود|فرمود|نوشت){_PERSON_ENDING}"
    r"|(?:گوی|پرس|فرمای|نویس)(?:م|د|یم|ید|ند))|است)(?: |$)"
)
_LIGHT_VERB = re.compile(rf"(?:^| )(?:ن?می\u200c?)?(?:داد|زد|کرد|شد|بود){_PERSON_ENDING}$")
_HEADING = re.compile(r"(?:فصل|بخش|درس|قسمت|پرده|صحنه|عنوان|موضوع|تاریخ|منبع)(?: |$)")
MAX_SINGLE_USE_NAME_WORDS = 3  # a longer name must recur


@dataclass(frozen=True)
class Label:
    """A label candidate. `text` is the whole prefix, including any role, the colon and a space."""

    name: str
    text: str


def find_label(text: str) -> Label | None:
    """The label candidate at the start of `text`. A heading or a phrase such as «او گفت:» is none."""
    match = _LABEL.match(text)
    if not match or _REPORTING_VERB.search(match["name"]) or _HEADING.match(match["name"]):
        return None
    if re.search(r"\w{2}\. ", match["name"]) and not match["name"].isascii():  # a sentence ends inside it
        return None
    return Label(match["name"], match[0])


def guess_speaker_names(passages: Sequence[Passage]) -> set[str]:
    """The candidates that name speakers, judged without audio: those that recur, and those of a dialogue."""
    labels = [find_label(passage.text) for passage in passages]
    counts = Counter(label.name for label in labels if label and not _LIGHT_VERB.search(label.name))
    opens_with_label = bool(labels and labels[0] and labels[0].name in counts)
    is_dialogue = len(counts) > 1 and (opens_with_label or 2 * counts.total() > len(labels))
    return {
        name
        for name, count in counts.items()
        if count > 1
        or NUMBERED_SPEAKER.fullmatch(name)
        or (is_dialogue and len(name.split()) <= MAX_SINGLE_USE_NAME_WORDS)
    }


def apply_labels(passages: Iterable[Passage], speaker_names: Container[str]) -> tuple[Passage, ...]:
    """Move the labels of `speaker_names` from `text` to `speaker`, which holds until the next label."""
    result = []
    speaker = None
    for passage in passages:
        text, lines, speaker = passage.text, passage.lines, passage.speaker or speaker
        if (label := find_label(text)) and label.name in speaker_names:
            text, speaker = text.removeprefix(label.text), label.name
            lines = update_lines(lines, text)
        if text:
            result.append(replace(passage, text=text, speaker=speaker, lines=lines))
    return tuple(_merge_cue_parts(result))


def _merge_cue_parts(passages: list[Passage]) -> Iterable[Passage]:
    """A cue is split at every label candidate, so the parts of one speaker are joined again."""
    for (cue_index, _), group in groupby(passages, lambda passage: (passage.cue_index, passage.speaker)):
        parts = list(group)
        if cue_index is None:
            yield from parts
        else:
            lines = tuple(line for part in parts for line in part.lines)
            yield replace(parts[0], text="\n".join(part.text for part in parts), lines=lines)
