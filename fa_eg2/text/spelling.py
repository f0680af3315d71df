"""One correct spelling for each word."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from fa_eg2.text.letters import ZWNJ, fold, normalize_letters, to_sounded_form

_VERB_PREFIX = "(?:بر|در)?ن?می"
_PERSON = "(?:یم|ید|ین|ند|م|ی|د|ه|ن)?"
_VERB = re.compile(f"{_VERB_PREFIX}{ZWNJ}(.{{2,}}?){_PERSON}")
_GLUED_VERB = re.compile(f"({_VERB_PREFIX})(.{{3,}})")
_VERB_ENDING = re.compile(f"{_PERSON}(?:[متش](?:ون)?)?")
_GLUED_SUFFIXES = (
    re.compile("(.{3,})(ها(?:ی(?:ی|[متش](?:ان)?)?|[متش](?:ون)?|رو)?)"),
    re.compile("(.{3,}ه)(ی|ای|ام|ات|اش|ایم|اید|اند)"),
)
# Typists often omit these marks and seldom add them wrongly, so their counts are multiplied by a weight.
_MARK_WEIGHTS = [
    (re.compile(f"^{_VERB_PREFIX}{ZWNJ}|\u064b"), 20),
    (re.compile(f"{ZWNJ}(ها|تر)|ه{ZWNJ}|^(م?ت|م)أ|^رأ[یس]({ZWNJ}|$)|أت?$|[سم]ؤ"), 4),
    (re.compile(ZWNJ), 1.5),
]
_MIN_GLUED_FORM_COUNT = 3  # a form without ZWNJ that is this frequent is accepted as a word


class Speller:
    """Maps spelling variants to the accepted spelling. `words` is sorted by descending preference."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words

    @classmethod
    def from_counts(cls, counts: Mapping[str, float]) -> "Speller":
        """Build a speller from corpus counts, allowing for omitted ZWNJs and diacritics."""
        forms_by_sound = defaultdict(list)
        for word in counts:
            forms_by_sound[to_sounded_form(word)].append(word)
        accepted = {word for forms in forms_by_sound.values() for word in _select_spellings(forms, counts)}
        draft = cls(sorted(accepted, key=lambda word: (-counts[word], word)))

        def is_misspelling(word: str) -> bool:
            if word[0] == "ا" and counts.get("آ" + word[1:], 0) > 5 * counts[word]:
                return True
            return counts[word] < _MIN_GLUED_FORM_COUNT and draft._insert_zwnj(word) != word

        return cls([word for word in draft.words if not is_misspelling(word)])

    def has_word(self, word: str) -> bool:
        return fold(word) in self._by_key

    def __call__(self, word: str) -> str:
        if word in self._accepted:
            return word
        known = self._by_sound.get(to_sounded_form(word))
        if known is None and "آ" not in word:
            known = self._by_key.get(fold(word))
        return known or self._insert_zwnj(word)

    def unfold(self, word: str) -> str:
        """Return the most frequent spelling of a folded word."""
        return self._by_key.get(fold(word)) or self._insert_zwnj(word)

    def _insert_zwnj(self, word: str) -> str:
        """Put the ZWNJ between a known stem and its affix."""
        if ZWNJ in word:
            return word
        if verb := _GLUED_VERB.fullmatch(word):
            prefix, remainder = verb.groups()
            stem_lengths = range(2, len(remainder) + 1)
            if any(
                remainder[:length] in self._verb_stems and _VERB_ENDING.fullmatch(remainder[length:])
                for length in stem_lengths
            ):
                return prefix + ZWNJ + remainder
        for pattern in _GLUED_SUFFIXES:
            if (noun := pattern.fullmatch(word)) and noun[1] in self._accepted:
                return normalize_letters(noun[1] + ZWNJ + noun[2])
        return word

    @cached_property
    def _accepted(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def _by_sound(self) -> dict[str, str]:
        words = self.words[::-1]
        return dict(zip(to_sounded_form(" ".join(words)).split(" "), words, strict=False))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        words = self.words[::-1]
        return dict(zip(fold(" ".join(words)).split(" "), words, strict=False))

    @cached_property
    def _verb_stems(self) -> frozenset[str]:
        return frozenset(verb[1] for word in self.words if ZWNJ in word and (verb := _VERB.fullmatch(word)))


def _select_spellings(forms: list[str], counts: Mapping[str, float]) -> list[str]:
    """Return the best supported of these homophonous forms, followed by those that are distinct words."""

    def compute_support(word: str) -> float:
        return counts[word] * next((weight for pattern, weight in _MARK_WEIGHTS if pattern.search(word)), 1)

    best = max(sorted(forms), key=compute_support)
    attested = (word for word in forms if word != best and counts[word] >= max(3, counts[best] / 30))
    return [best, *(word for word in attested if _is_another_word(word, best, counts))]


def _is_another_word(word: str, best: str, counts: Mapping[str, float]) -> bool:
    """True of نامه‌ای and نام‌های, کمکم and کم‌کم, ریال and رئال; not of رییس and رئیس."""
    positions, best_positions = _find_zwnj_positions(word), _find_zwnj_positions(best)
    is_incompatible = not (positions <= best_positions or best_positions <= positions)
    is_possessive = word[-1] in "متش" and counts.get(word[:-1], 0) > 5 * counts[best]
    return (
        is_incompatible
        or (is_possessive and bool(best_positions) and not _VERB.fullmatch(best))
        or ("ئا" in word) != ("ئا" in best)
    )


def _find_zwnj_positions(word: str) -> set[int]:
    return {len(to_sounded_form(word[:index])) for index, letter in enumerate(word) if letter == ZWNJ}
