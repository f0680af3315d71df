"""The three forms of a word: written (orthographic), sounded (CTC labels) and folded (a matching key)."""

import re
import unicodedata

ZWNJ = "\u200c"
LETTERS = "آابپتثجچحخدذرزژسشصضطظعغفقکگلمنوهیء"
JOINING_LETTERS = "بپتثجچحخسشصضطظعغفقکگلمنهیئ"  # a ZWNJ after any other letter has no effect

# The character head's classes. A space ends every word, including the last.
ALPHABET = LETTERS + " "
SPACE = ALPHABET.index(" ")
BLANK = len(ALPHABET)

# The classes of letters that Persian pronounces alike.
HOMOPHONES = [[ALPHABET.index(letter) for letter in group] for group in ("تط", "سصث", "زذضظ", "هح", "قغ")]

WRITTEN_CHARACTERS = f"{LETTERS}ئأؤ\u064b{ZWNJ}"
_SOUNDED_REPLACEMENTS = {ZWNJ: "", "\u064b": "", "ئ": "ی", "أ": "ا", "ؤ": "و"}
_VARIANTS = {
    **dict.fromkeys("يىےێ", "ی"),
    **dict.fromkeys("كڪ", "ک"),
    **dict.fromkeys("ةھہ", "ه"),
    **dict.fromkeys("إٱ", "ا"),
    **dict.fromkeys(["ۀ", "هٔ", "ۂ"], f"ه{ZWNJ}ی"),
    "ە": f"ه{ZWNJ}",
    **dict.fromkeys("\u200b\u00ad¬", ZWNJ),  # substitutes for ZWNJ that word processors insert
}
_DIACRITICS_AND_CONTROLS = re.compile(
    "[\u0610-\u061a\u0640\u064c-\u065f\u0670\u200d-\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)
_STRAY_TANWIN = re.compile("(?<!ا)\u064b")
_REDUNDANT_ZWNJ = re.compile(f"{ZWNJ}(?![{LETTERS}ئأؤ])|(?<![{JOINING_LETTERS}]){ZWNJ}")


def normalize_letters(text: str) -> str:
    """Map Arabic letter variants to Persian ones, and remove diacritics and ZWNJs that have no visible
    effect.
    """
    text = _replace_all(unicodedata.normalize("NFKC", text), _VARIANTS)
    text = _STRAY_TANWIN.sub("", _DIACRITICS_AND_CONTROLS.sub("", text))
    return _REDUNDANT_ZWNJ.sub("", re.sub(f"{ZWNJ}+", ZWNJ, text))


def has_persian(text: str) -> bool:
    return not set(normalize_letters(text)).isdisjoint(LETTERS)


def to_sounded_form(written: str) -> str:
    """Return the character head's labels for `written`."""
    return _replace_all(written, _SOUNDED_REPLACEMENTS)


def fold(written: str) -> str:
    """Return the key that all spellings of a word share."""
    return to_sounded_form(written).replace("آ", "ا")


def _replace_all(text: str, table: dict[str, str]) -> str:
    for old, new in table.items():  # many times faster than str.translate on a whole lexicon
        text = text.replace(old, new)
    return text
