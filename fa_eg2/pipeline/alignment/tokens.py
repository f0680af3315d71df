"""A text's words as they were typed, each with its pronunciations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from fa_eg2.formats.scripts import Script
from fa_eg2.pipeline.alignment.peaks import AS_SOUNDS
from fa_eg2.text.letters import to_sounded_form
from fa_eg2.text.normalize import UNKNOWN, split_words
from fa_eg2.text.pronunciation import list_pronunciations

_MAX_TOKEN_LENGTH = 100  # characters of one token that are matched; a longer one is a URL or a code
_SENTENCE_END = re.compile(r"[.!?؟…\]][\"'»”’) ]*$")
_INITIAL = re.compile(r"(\w\.)+")
_OPENING_PUNCTUATION = ("«", "(", "[", "“", "-", "–", "—")


@dataclass(frozen=True, slots=True)
class Token:
    """A space-delimited word. Isolated punctuation is attached to an adjacent word."""

    text: str
    passage_index: int
    starts_sentence: bool  # a cue counts as one sentence
    starts_line: bool
    is_repetition: bool = False  # whether it is in a copy of a sentence that was spoken again

    @property
    def pronunciations(self) -> dict[str, str]:
        """Spelt-out forms keyed by their sounds, the default first. Only digits and Latin have several."""
        return _get_pronunciations(self.text[:_MAX_TOKEN_LENGTH])

    @property
    def default_sounds(self) -> str:
        return next(iter(self.pronunciations))


def tokenize(script: Script) -> list[Token]:
    """A sentence starts with each passage, after a full stop or the like, and at a note such as «[خنده]»."""
    tokens: list[Token] = []
    is_subtitles = script.is_subtitles
    for passage_index, passage in enumerate(script.passages):
        starts_sentence = True
        for line in passage.text.splitlines():
            for index, text in enumerate(_split_tokens(line)):
                starts_sentence = starts_sentence or (not is_subtitles and text.startswith("["))
                tokens.append(Token(text, passage_index, starts_sentence, starts_line=index == 0))
                starts_sentence = (
                    not is_subtitles
                    and bool(_SENTENCE_END.search(text[-9:]))
                    and not _INITIAL.fullmatch(text)
                )
    return tokens


def _split_tokens(line: str) -> Iterator[str]:
    pending_parts: list[str] = []
    has_word = False
    for part in line.split():
        is_word = any(map(str.isalnum, part))
        if has_word and (is_word or part.startswith(_OPENING_PUNCTUATION)):
            yield " ".join(pending_parts)
            pending_parts, has_word = [], False
        pending_parts.append(part)
        has_word |= is_word
    if pending_parts:
        yield " ".join(pending_parts)


@lru_cache(50_000)
def _get_pronunciations(text: str) -> dict[str, str]:
    forms_by_sounds: dict[str, str] = {}
    for spoken_form in list_pronunciations(text):
        letters = to_sounded_form("".join(word for word in split_words(spoken_form) if word != UNKNOWN))
        forms_by_sounds.setdefault(letters.translate(AS_SOUNDS), spoken_form)
    return forms_by_sounds
