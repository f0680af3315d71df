"""The markup in a cue's text: escaping words for it, and replacing words without changing it."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from rapidfuzz.distance import Hamming, Levenshtein

DIRECTION_MARK = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
STYLE_TAG = re.compile("(</?[ibu]>)")  # the only markup in `Segment.lines`
HTML_TAG = r"</?[A-Za-z][^<>]*>|<\d[\d:.]*>"  # the second form is a WebVTT timestamp tag
OVERRIDE_BLOCK = r"\{\\[^{}]*\}"
_ENTITY = re.compile(r"&#?\w+;")
_LOOKALIKES = str.maketrans("<>{}\\", "‹›｛｝＼")  # SRT and ASS have no escape sequences
_MAX_EDIT_MATRIX_CELLS = 10**8  # above this, words are paired by index


@dataclass(frozen=True)
class Markup:
    """The syntax of a cue's text in one format.

    Attributes:
        tag_pattern: Matches one tag.
        separator_pattern: Matches one space or line break.
        escape: Makes plain text safe to insert.
    """

    tag_pattern: str
    separator_pattern: str
    escape: Callable[[str], str]

    @cached_property
    def _token_regex(self) -> re.Pattern[str]:
        tag = f"{self.tag_pattern}|{DIRECTION_MARK.pattern}|&[lr][lr]m;"
        return re.compile(f"(?P<separator>(?:{self.separator_pattern})+)|(?P<tag>{tag})|.", re.DOTALL)

    def split_words(self, text: str) -> list["_Word"]:
        """Split `text` at its separators. Concatenating the result restores `text`."""
        words = [_Word("", [])]
        for token in self._token_regex.finditer(text):
            if token.lastgroup == "separator":
                words.append(_Word(token[0], []))
            else:
                words[-1].tokens.append((token[0], token.lastgroup == "tag"))
        return words


@dataclass(frozen=True)
class _Word:
    separator: str  # the one before the word
    tokens: list[tuple[str, bool]]  # each character or tag, and whether it is a tag

    @property
    def text(self) -> str:
        return "".join(token for token, is_tag in self.tokens if not is_tag)

    def format_with(self, text: str) -> str:
        """The word's tags around `text`. Tags that were inside the word follow it."""
        if text == self.text:
            return "".join(token for token, _ in self.tokens)
        index = next((index for index, (_, is_tag) in enumerate(self.tokens) if not is_tag), 0)
        tags = [token for token, is_tag in self.tokens if is_tag]
        return "".join([*tags[:index], text, *tags[index:]])


def _escape_with_lookalikes(text: str) -> str:
    return text.translate(_LOOKALIKES)


def _escape_style_tags(text: str) -> str:
    return STYLE_TAG.sub(lambda tag: _escape_with_lookalikes(tag[0]), text)


_HTML_SEPARATOR = r"\s|&nbsp;|<br ?/?>"
MARKUPS = {
    "srt": Markup(f"{HTML_TAG}|{OVERRIDE_BLOCK}", rf"{_HTML_SEPARATOR}|\\[Nnh]", _escape_with_lookalikes),
    "vtt": Markup(HTML_TAG, _HTML_SEPARATOR, lambda text: html.escape(text, quote=False)),
    "ass": Markup(r"\{[^{}]*\}", r"\s|\\[Nnh]", _escape_with_lookalikes),
}
_LINES_MARKUP = Markup("</?[ibu]>", r"\s", _escape_style_tags)


def normalize_spaces(text: str) -> str:
    """`text` with single spaces between its words, and without direction marks."""
    return " ".join(DIRECTION_MARK.sub("", text).split())


def unescape_entities(text: str) -> str:
    """Unlike `html.unescape`, this requires the semicolon, so `R&notes` is unchanged."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def update_lines(lines: Sequence[str], text: str) -> tuple[str, ...]:
    """The words of `text`, with the line breaks, style tags and direction marks of `lines`."""
    joined_lines = "\n".join(lines)
    old_text = normalize_spaces(STYLE_TAG.sub("", joined_lines))
    if old_text == normalize_spaces(text):
        return tuple(lines)
    updated_text = apply_corrections(joined_lines, _LINES_MARKUP, old_text, text)
    return tuple(updated_text.splitlines()) if old_text else ()


def apply_corrections(cue_text: str, markup: Markup, old_text: str, new_text: str) -> str:
    """Apply the word edits between the plain texts `old_text` and `new_text` to `cue_text`.

    Tags and line breaks are preserved, as are words that `old_text` lacks, such as speaker labels.
    """
    old_words, new_words = normalize_spaces(old_text).split(), normalize_spaces(new_text).split()
    if old_words == new_words:
        return cue_text
    words = markup.split_words(cue_text)
    texts = [word.text for word in words]
    word_indices = [index for index, text in enumerate(texts) if text]
    visible_words = [unescape_entities(texts[index]) for index in word_indices]
    # The sequences are reversed so that a word that is also the speaker label pairs with the later one.
    pairs = _pair_words(old_words[::-1], visible_words[::-1])
    cue_indices = [
        None if index is None else word_indices[-1 - index] for old, index in pairs if old is not None
    ]
    cue_indices.reverse()

    insertions: dict[int, list[str]] = {}  # keyed by the index of the preceding word, or -1
    last_index = -1
    for old_index, new_index in _pair_words(old_words, new_words):
        new_word = "" if new_index is None else new_words[new_index]
        if old_index is None or (cue_index := cue_indices[old_index]) is None:
            insertions.setdefault(last_index, []).append(markup.escape(new_word))
            continue
        last_index, old_word = cue_index, old_words[old_index]
        if new_word != old_word:
            attached_label = texts[cue_index].rpartition(old_word)[0]
            texts[cue_index] = attached_label + markup.escape(new_word)
    for index, inserted_words in insertions.items():
        if index >= 0:
            texts[index] = " ".join([texts[index], *inserted_words]).strip()
    first_index = next((index for index in cue_indices if index is not None), 0)
    texts[first_index] = " ".join([*insertions.get(-1, []), texts[first_index]]).strip()
    return _join_words(words, texts)


def _pair_words(first: list[str], second: list[str]) -> Iterator[tuple[int | None, int | None]]:
    """Index pairs of a minimal edit script, with None opposite an inserted or deleted word."""
    is_small = len(first) * len(second) <= _MAX_EDIT_MATRIX_CELLS
    for edit in Levenshtein.opcodes(first, second) if is_small else Hamming.opcodes(first, second):
        yield from zip_longest(range(edit.src_start, edit.src_end), range(edit.dest_start, edit.dest_end))


def _join_words(words: list[_Word], texts: list[str]) -> str:
    """Of the separators around a deleted word one is kept, and a line break has priority over a space."""
    parts: list[str] = []
    separator_index = None  # of a separator in `parts` that no text follows yet
    has_text = False
    for word, text in zip(words, texts, strict=True):
        if has_text and (separator_index is None or word.separator != " "):
            if separator_index is not None:
                parts[separator_index] = ""
            separator_index = len(parts)
            parts.append(word.separator)
        parts.append(word.format_with(text))
        if text:
            has_text, separator_index = True, None
    if separator_index is not None:
        parts[separator_index] = ""
    return "".join(parts)
