"""Spoken Persian's clitics and verb endings, by which a word backs off to its stem."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from fa_eg2.text.letters import JOINING_LETTERS, ZWNJ

_MIN_STEM_LETTERS = 2
# The slots of a suffix, in order. Each form has its probability relative to that of the bare stem.
_PLURALS = {"": 1.0, "ا": 0.03, "ها": 0.01}
_POSSESSIVES = {"": 1.0, "م": 0.03, "ت": 0.02, "ش": 0.04, "مون": 0.015, "تون": 0.025, "شون": 0.015}
# The object marker, «هم» and the copula, with the separate word that each stands for.
_CLITICS_AFTER_CONSONANT = {
    "": (1.0, ""),
    "و": (0.06, "رو"),
    "م": (0.04, "هم"),
    "ه": (0.06, "هست"),
    "ی": (0.01, "هستی"),
    "یم": (0.003, "هستیم"),
    "ین": (0.005, "هستین"),
    "ن": (0.005, "هستن"),
}
_CLITICS_AFTER_VOWEL = {"": (1.0, ""), "رو": (0.02, "رو"), "م": (0.02, "هم"), "ست": (0.02, "هست")}
_VERB_ENDINGS = {"ین": "ید", "ن": "ند", "ه": "د"}  # spoken, and written
_VERB_ENDING_PROBABILITY = 0.3
_PRESENT_PREFIXES = ("می", "نمی", "ب", "ن")


class Analysis(NamedTuple):
    """A word as a stem and a suffix. `probability` is the suffix's, given the stem."""

    stem: str
    suffix: str
    probability: float
    next_word: str = ""  # the separate word that the suffix stands for, if any
    stem_ending: str = ""  # the letters of `stem` that the suffix replaces

    def spell(self, written_stem: str) -> str:
        """Return the written form of the word, given that of its stem."""
        if self.stem_ending:
            return written_stem.removesuffix(self.stem_ending) + self.suffix
        is_separated = _ends_in_vowel(written_stem) or self.suffix.startswith("ها")
        needs_half_space = is_separated and written_stem[-1] in JOINING_LETTERS
        return written_stem + ZWNJ * needs_half_space + self.suffix


def _ends_in_vowel(stem: str) -> bool:
    """A final «ه» is a vowel, as in «خونه», unless it follows «ا», as in «راه»."""
    return stem[-1] in "اوه" and not stem.endswith("اه")


def _build_suffixes(*, after_vowel: bool) -> dict[str, tuple[float, str]]:
    """Return every stack of clitics, with its probability and the word that it stands for."""
    suffixes: dict[str, tuple[float, str]] = {}
    for plural, possessive in product(_PLURALS, _POSSESSIVES):
        if after_vowel and plural == "ا":
            continue
        ends_in_vowel = not possessive and bool(plural or after_vowel)
        clitics = _CLITICS_AFTER_VOWEL if ends_in_vowel else _CLITICS_AFTER_CONSONANT
        for clitic, (probability, next_word) in clitics.items():
            entry = _PLURALS[plural] * _POSSESSIVES[possessive] * probability, next_word
            suffix = plural + possessive + clitic
            suffixes[suffix] = max(entry, suffixes.get(suffix, entry))
    del suffixes[""]
    return suffixes


_SUFFIXES = [_build_suffixes(after_vowel=after_vowel) for after_vowel in (False, True)]
# For each start of a suffix, the highest probability of any suffix that completes it.
_PARTIAL_SUFFIXES = [
    {
        suffix[:length]: probability
        for suffix, (probability, _) in sorted(suffixes.items(), key=lambda item: item[1])
        for length in range(1, len(suffix) + 1)
    }
    for suffixes in _SUFFIXES
]
_MAX_SUFFIX_LETTERS = max(len(suffix) for suffixes in _SUFFIXES for suffix in suffixes)


def list_analyses(word: str) -> Iterator[Analysis]:
    """Yield each way to read `word`, written or sounded, as a stem with a spoken suffix."""
    for stem, suffix in _list_splits(word):
        if entry := _SUFFIXES[_ends_in_vowel(stem)].get(suffix):
            yield Analysis(stem, suffix, *entry)
        if ending := _find_written_ending(stem, suffix):
            yield Analysis(stem + ending, suffix, _VERB_ENDING_PROBABILITY, stem_ending=ending)


def list_partial_analyses(prefix: str) -> Iterator[tuple[str, float]]:
    """Yield each stem after which `prefix` starts a suffix, with that suffix's highest probability."""
    for stem, suffix in _list_splits(prefix):
        if probability := _PARTIAL_SUFFIXES[_ends_in_vowel(stem)].get(suffix):
            yield stem, probability
        if ending := _find_written_ending(stem, suffix):
            yield stem + ending, _VERB_ENDING_PROBABILITY


def _find_written_ending(stem: str, suffix: str) -> str | None:
    """Return the written verb ending that `suffix` stands for after `stem`, if any."""
    ending = _VERB_ENDINGS.get(suffix)
    if _ends_in_vowel(stem) or (ending == "د" and not stem.startswith(_PRESENT_PREFIXES)):
        return None
    return ending


def _list_splits(word: str) -> Iterator[tuple[str, str]]:
    for index in range(max(len(word) - _MAX_SUFFIX_LETTERS, _MIN_STEM_LETTERS), len(word)):
        yield word[:index].removesuffix(ZWNJ), word[index:]
