"""Removing the title and the gap marks from a document that fa-eg2 wrote, since they are not speech."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from fa_eg2._cue_markup import normalize_spaces
from fa_eg2.formats.gaps import remove_gap_marks
from fa_eg2.formats.scripts.passages import Passage
from fa_eg2.formats.titles import is_title

_PARAGRAPH_TIME = re.compile(r"\[\d+(?::\d\d){1,2}\] ")
_MAX_HEADER_LINE_COUNT, _MAX_HEADER_WORD_COUNT = 5, 20  # the second is per line
_SENTENCE_ENDINGS = tuple(".!?؟،")


def remove_annotations(passages: Sequence[Passage]) -> list[Passage]:
    """The non-empty passages, without gap marks, and without the title even if it has been retyped."""
    cleaned = (
        replace(passage, text=normalize_spaces(remove_gap_marks(passage.text))) for passage in passages
    )
    remaining = [
        passage for passage in cleaned if (passage.text or passage.speaker) and not _is_title(passage.text)
    ]
    header_length = len(list(takewhile(_is_header_line, remaining[:_MAX_HEADER_LINE_COUNT])))
    has_time = [bool(_PARAGRAPH_TIME.match(passage.text)) for passage in remaining[header_length:]]
    is_timed_document = any(has_time[:1]) and 2 * sum(has_time) >= len(has_time)
    return remaining[header_length:] if is_timed_document else remaining


def _is_title(text: str) -> bool:
    return is_title(text) and not _PARAGRAPH_TIME.search(text)


def _is_header_line(passage: Passage) -> bool:
    """Whether a line is short, has no timestamp, and does not end as a sentence does."""
    text = passage.text
    is_speech = passage.speaker or _PARAGRAPH_TIME.search(text) or text.endswith((*_SENTENCE_ENDINGS, ":"))
    return not is_speech and text.count(" ") < _MAX_HEADER_WORD_COUNT
