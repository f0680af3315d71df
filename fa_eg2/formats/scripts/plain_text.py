"""The passages of plain text, Markdown, and the paragraphs of a Word file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fa_eg2._cue_markup import normalize_spaces
from fa_eg2.formats.scripts.annotations import remove_annotations
from fa_eg2.formats.scripts.passages import Passage
from fa_eg2.formats.scripts.speaker_labels import NUMBERED_SPEAKER
from fa_eg2.formats.subtitles.timestamps import TIMESTAMP

TIME_RANGE = rf"{TIMESTAMP}(?: ?(?:[-–—>→,]{{1,3}}|تا) ?{TIMESTAMP})?"
_BRACKETED_TIME = re.compile(rf"[\[(] ?{TIME_RANGE} ?[\])]")
_LEADING_TIME = re.compile(rf"(?P<time>{TIME_RANGE})(?: ?[-–—|:] | |$)")
_TIME_OF_DAY = re.compile(r"(?!00|۰۰)\d{1,2}:\d\d")
_NAME_AND_TIME = re.compile(rf"(?!.*ساعت)([^\W\d][\w\u200c]*(?: [\w\u200c]+){{0,2}}) (?:- )?{TIME_RANGE}:?")
_HEMISTICH_SEPARATOR = re.compile(r"\t| {3}|\*{3}| / ")
_PERSIAN_LETTER = "[ء-غف-يپچژکگی]"
# Two characters must precede the mark, so that abbreviations such as «ه.ش» stay whole.
_SENTENCE_END_WITHOUT_SPACE = re.compile(rf"[^\s.]{{2}}[.!?؟…]{{1,3}}[»”)]?(?=«?{_PERSIAN_LETTER})")
_MARKDOWN_SIGNATURE = re.compile(
    r"^#{1,6} |\*\*[^*\n]{1,60}\*\*|^\u200f?\[[\d:]+\] .*\\[^\w\s]", re.MULTILINE
)
_MARKDOWN_SYNTAX = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])|!?\[(?P<link>[^\[\]\n]*)\]\([^()\n]*\)"
    r"|^ {0,3}(?:#{1,6} |> |[-+*] |[-=]{3,}$)|[*`]+|(?<!\w)_{1,3}|_{1,3}(?!\w)",
    re.MULTILINE,
)


def is_markdown(text: str) -> bool:
    """Whether `text` has a Markdown heading, bold text, or an escape after a paragraph's timestamp."""
    return bool(_MARKDOWN_SIGNATURE.search(text))


def strip_markdown(text: str) -> str:
    """`text` without emphasis, heading and list markers, link targets and backslash escapes."""
    return _MARKDOWN_SYNTAX.sub(lambda match: match["escaped"] or match["link"] or "", text)


def clean_passages(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Remove annotations, timestamps and empty passages, and add missing spaces between sentences."""
    passages = remove_annotations([part for passage in passages for part in _split_verse(passage)])
    texts = [normalize_spaces(_BRACKETED_TIME.sub(" ", passage.text)) for passage in passages]
    # A single time at the start or end of a line may be a spoken time of day.
    has_leading_times = sum(bool(_LEADING_TIME.match(text)) for text in texts) > 1
    has_name_lines = sum(bool(_NAME_AND_TIME.fullmatch(text)) for text in texts) > 1
    for passage, text in zip(passages, texts, strict=True):
        if time := _LEADING_TIME.match(text):
            if has_leading_times or time[0] == text or not _TIME_OF_DAY.fullmatch(time["time"]):
                text = text[time.end() :]
        elif has_name_lines and (name_line := _NAME_AND_TIME.fullmatch(text)):
            text = f"{name_line[1]}:"
        if NUMBERED_SPEAKER.fullmatch(text):
            text += ":"
        if text or passage.speaker:
            yield replace(passage, text=_SENTENCE_END_WITHOUT_SPACE.sub(r"\g<0> ", text))


def _split_verse(passage: Passage) -> list[Passage]:
    """Split a verse into its two hemistichs, which share a line but are recited separately."""
    parts = [part for part in _HEMISTICH_SEPARATOR.split(passage.text) if part.strip()]
    is_verse = len(parts) == 2 and all(3 <= len(part.split()) <= 12 for part in parts)
    return [replace(passage, text=part) for part in parts] if is_verse else [passage]
