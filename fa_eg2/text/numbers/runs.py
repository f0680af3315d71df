"""Finding the runs of number words in a text, in any spelling, concatenated or split.

A run is converted entirely or not at all. It includes the words that make a number approximate or
incomplete («چند صد», «بیست و سوم», «هفتاد و»), so that no number is partially converted.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from fa_eg2.text.letters import fold, normalize_letters
from fa_eg2.text.numbers.grammar import MAX_TOKEN_COUNT, has_detached_digit, parse_amounts
from fa_eg2.text.numbers.names import (
    AND,
    COLLOQUIAL_NAMES,
    DECIMAL_PLACES,
    HALF,
    NAMES,
    POINT,
    QUARTER,
    SCALES,
    TIMES,
    VALUES,
)

ONE = "یه"  # the colloquial «یک», which is nearly always the article
LINE_BREAK = "\n"

# The tokens that a word can be made of, each with its formal spelling.
_STANDARD_SPELLINGS = {
    **{name: name for name in (*VALUES, *SCALES.values(), AND, ONE, HALF, QUARTER, POINT)},
    **{name: NAMES[value] for value, name in COLLOQUIAL_NAMES.items()},
    **{"هیژده": "هجده", "هژده": "هجده", "هیوده": "هفده", "پونزه": "پانزده", "شونزه": "شانزده"},
    **{"یکصد": "صد", "هفصد": "هفتصد", "هشصد": "هشتصد", "ملیون": "میلیون", "ملیارد": "میلیارد"},
}
_TOKEN = re.compile("|".join(sorted(_STANDARD_SPELLINGS, key=len, reverse=True)))
_UNIT_SUFFIX = re.compile(
    "(تا|درصد|توما?ن|ریال|دلار|یورو|نفر|سال|ماه|روز|ساعت|دقیقه|ثانیه|بار|متر|کیلو|کیلومتر|گرم)(ه|ی|گی)?"
)
# Suffixes that make an ordinal, an adjective or a verb of a number.
_DERIVATION_SUFFIX = re.compile("ا?م(ین|ی|ه)?|ه|ی|ای|ش|ت|ست|یه|ها|ان|تای.*")
_APPROXIMATION = re.compile(r"چند(ین|ی|صد|ده|هزار)?|یکی|نیم|ربع|پ[او]ن|(ده|صد|میلیون|میلیارد)ها|هزاران|\d+")
# After «و», these make the preceding number approximate or incomplete.
_APPROXIMATION_END = re.compile("اندی|خو?رده(ای|یی)?|فلان|بوق|اول|نیم[هی]|ربع[هی]|" + LINE_BREAK)
# These only look like number words with a suffix.
_HOMOGRAPHS = "هفته دهه شیشه سهم سهمی سیم سیمی سیمین دوش دوست سیتا یهو چاره چله پنجه نهی دهان دهی".split()
_SEPARATORS = ("،", ",", "-", "–")


class _Kind(Enum):
    NUMBER = auto()
    CONNECTOR = auto()  # «و» or «ممیز»
    APPROXIMATE = auto()  # it can precede a number, as in «چند صد» and «۵ هزار»
    DERIVED = auto()  # an ordinal, or a number with a suffix
    AMBIGUOUS = auto()  # after «و», it may be the remainder of a number
    OTHER = auto()


@dataclass(frozen=True)
class _ClassifiedWord:
    kind: _Kind
    tokens: tuple[str, ...]
    unit: str = ""


@dataclass(frozen=True)
class NumberRun:
    """The words `start:end` of a text."""

    start: int
    end: int
    tokens: tuple[str, ...]  # its words, split where they were concatenated, in standard spelling
    unit: str  # the suffix of its last number, as «تا» in «دوتا»

    @property
    def formal_tokens(self) -> list[str]:
        return [NAMES[1] if token == ONE else token for token in self.tokens]


def normalize_word(word: str) -> str:
    """The spelling in which words are looked up."""
    return fold(normalize_letters(word))


def find_runs(words: Sequence[str]) -> list[NumberRun]:
    """The maximal runs of number words. Punctuation marks and line breaks count as words."""
    classified = list(map(_classify_word, words))
    runs: list[NumberRun] = []
    for run in _find_contiguous_runs(classified):
        if runs and (separator := _get_code_separator(classified, runs[-1], run)):
            runs[-1] = NumberRun(
                runs[-1].start, run.end, (*runs[-1].tokens, *separator, *run.tokens), run.unit
            )
        else:
            runs.append(run)
    if runs and runs[-1].end == len(words) - 1 and words[-1] == TIMES and _is_digit_sequence(runs[-1]):
        runs[-1] = replace(runs[-1], end=len(words), tokens=(*runs[-1].tokens, TIMES))  # a digit may follow
    return runs


def _get_code_separator(words: Sequence[_ClassifiedWord], first: NumberRun, second: NumberRun) -> list[str]:
    """The tokens between two runs if they belong to one code with a repetition, such as «سه تا هفت»."""
    if second.start - first.end > 1 or len(first.tokens) > MAX_TOKEN_COUNT:
        return []
    separator = [first.unit] * bool(first.unit)
    separator += [token for word in words[first.end : second.start] for token in word.tokens]
    if separator == [TIMES]:
        is_in_code = _is_digit_sequence(first) or _is_digit_sequence(second)
    else:  # «صفر نهصد و دوازده، سه تا هفت، ...»
        following = second.unit or "".join(word.tokens[0] for word in words[second.end : second.end + 1])
        is_comma = len(separator) == 1 and separator[0] in _SEPARATORS
        is_in_code = is_comma and first.tokens[0] == NAMES[0] and TIMES in (following, *first.tokens)
    return separator if is_in_code else []


def _is_digit_sequence(run: NumberRun) -> bool:
    """Whether the run is several numbers below 1000 in a row."""
    tokens = [token for token in run.formal_tokens if token not in _SEPARATORS]
    if not all(token in VALUES or token in (AND, TIMES) for token in tokens):
        return False
    return has_detached_digit(tokens) or not parse_amounts(tokens)


def _find_contiguous_runs(words: Sequence[_ClassifiedWord]) -> Iterator[NumberRun]:
    start = 0
    while start < len(words):
        end = start + 1
        if _can_start_run(words, start):
            while word_count := _count_continuing_words(words, start, end):
                end += word_count
            tokens = tuple(token for word in words[start:end] for token in word.tokens)
            yield NumberRun(start, end, tokens, words[end - 1].unit)
        start = end


def _can_start_run(words: Sequence[_ClassifiedWord], index: int) -> bool:
    """«یه» starts a run only in «یه میلیون», «یه و نیم» and the like."""
    if words[index].tokens == (ONE,):
        following = [token for word in words[index + 1 : index + 3] for token in word.tokens]
        return following == [AND, HALF] or bool({*following[:1]} & {"صد", *SCALES.values()})
    return words[index].kind in (_Kind.NUMBER, _Kind.APPROXIMATE)


def _count_continuing_words(words: Sequence[_ClassifiedWord], start: int, end: int) -> int:
    """The number of words by which the run `start:end` is extended next."""
    last = words[end - 1]
    if end == len(words) or last.unit or last.kind in (_Kind.DERIVED, _Kind.OTHER):
        return 0
    word, following = words[end], words[end + 1] if end + 1 < len(words) else None
    if last.tokens[-1] in (AND, POINT):  # the number is incomplete
        return int(word.kind != _Kind.OTHER)
    if last.kind == _Kind.AMBIGUOUS and last.tokens != (LINE_BREAK,):
        return 0
    if word.kind == _Kind.CONNECTOR:  # unless an ordinary word follows it
        return int(not following or following.kind != _Kind.OTHER or following.tokens[0] in (".", "…"))
    if following and word.tokens == (LINE_BREAK,):  # a number that continues in the next line
        return 2 * (following.tokens[0] in (AND, *SCALES.values()))
    if following and word.tokens[0] in _SEPARATORS:  # «دو، سه روز» and «یک، دو، سه»
        is_single_word = end - start == 1 or words[end - 2].tokens[0] in _SEPARATORS
        return 2 * (is_single_word and len(last.tokens) == 1 and following.kind == _Kind.NUMBER)
    if word.kind == _Kind.NUMBER:
        return int(_can_start_run(words, end))
    return int(word.kind == _Kind.DERIVED or word.tokens == (QUARTER,) or word.tokens[0].isdecimal())


@lru_cache(maxsize=50_000)
def _classify_word(word: str) -> _ClassifiedWord:
    text = normalize_word(word)
    if text in (AND, POINT):
        return _ClassifiedWord(_Kind.CONNECTOR, (text,))
    if _APPROXIMATION.fullmatch(text):
        return _ClassifiedWord(_Kind.APPROXIMATE, (text,))
    if text in DECIMAL_PLACES or re.fullmatch("و?سوم(ین|ی|ه)?|و(چند|اندی|خو?رده).*", text):
        return _ClassifiedWord(_Kind.DERIVED, (text,))
    if _APPROXIMATION_END.fullmatch(text):
        return _ClassifiedWord(_Kind.AMBIGUOUS, (text,))
    tokens, offset = [], 0
    while match := _TOKEN.match(text, offset):
        tokens.append(_STANDARD_SPELLINGS[match[0]])
        offset = match.end()
    suffix = text[offset:]
    if set(tokens) <= {AND}:
        return _ClassifiedWord(_Kind.OTHER, (text,))
    # Small numbers are never concatenated without «و», so «سینه» and «دوده» are other words.
    is_invalid_concatenation = any(VALUES.get(a, 100) < 100 > VALUES.get(b, 100) for a, b in pairwise(tokens))
    if text not in _HOMOGRAPHS and not is_invalid_concatenation:
        if not suffix or (_UNIT_SUFFIX.fullmatch(suffix) and suffix != "باره" and ONE not in tokens[-1:]):
            return _ClassifiedWord(_Kind.NUMBER, tuple(tokens), suffix)
        if _DERIVATION_SUFFIX.fullmatch(suffix) or len(tokens) > 2 or tokens[0] in SCALES.values():
            return _ClassifiedWord(_Kind.DERIVED, (text,))
    return _ClassifiedWord(_Kind.AMBIGUOUS, (text,))
