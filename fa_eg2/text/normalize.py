"""Text normalisation: from typed text to spoken words."""

import re
from collections.abc import Iterator

from fa_eg2.text.letters import LETTERS, WRITTEN_CHARACTERS, ZWNJ, normalize_letters
from fa_eg2.text.numbers import spell_digits

UNKNOWN = "<unk>"

_SENTENCE_END = re.compile(r"[.!?؟؛\n]+")
_SPACES = re.compile("  +")  # collapsed first; `_DETACHED` takes quadratic time on a long run of spaces
# A Persian word, which is captured, or a word in another script.
_WORD = re.compile(f"([{LETTERS}ئأؤ][{WRITTEN_CHARACTERS}]*)|[^\\W\\d_{WRITTEN_CHARACTERS}]+")
_START, _END = f"(?<![{WRITTEN_CHARACTERS}])", f"(?![{WRITTEN_CHARACTERS}])"
# A space that should be a half space: after the prefix «می», and before a plural, comparative or personal
# ending.
_DETACHED = re.compile(
    "|".join(
        [
            f"(?:(?<={_START}می)|(?<={_START}نمی)|(?<={_START}برمی)|(?<={_START}درمی)) +(?!و{_END})",
            f" +(?=(?:ها(?:ی(?:ی|[متش](?:ان)?)?|[متش](?:ون)?)?|تر|تری|ترین){_END})",
            f"(?<=[{LETTERS}]ه)(?<!{_START}[کبچن]ه) +(?=(?:ی|ای|ام|ات|اش|ایم|اید|اند){_END})",
        ]
    )
)
# A half space that should be a space, before an auxiliary verb: «رفته‌است».
_AUXILIARY = re.compile(f"(?<=ه){ZWNJ}(?=(?:است|بود(?:م|ی|یم|ید|ند)?){_END})")


def split_sentences(text: str) -> Iterator[list[str]]:
    """Yield each sentence's words, with digits spelt out, affixes attached and other scripts as `UNKNOWN`."""
    text = normalize_letters(_DETACHED.sub(ZWNJ, _SPACES.sub(" ", spell_digits(normalize_letters(text)))))
    for sentence in _SENTENCE_END.split(_AUXILIARY.sub(" ", text)):
        words = [word or UNKNOWN for word in _WORD.findall(sentence)]
        if words:
            yield words


def split_words(text: str) -> list[str]:
    """Return the normalised words of all sentences in `text`."""
    return [word for sentence in split_sentences(text) for word in sentence]
