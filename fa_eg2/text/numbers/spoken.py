"""Conversion from words to digits, in newspaper style."""

import re
from collections.abc import Callable, Iterator, Sequence

from fa_eg2.text.numbers.codes import parse_code
from fa_eg2.text.numbers.context import Context
from fa_eg2.text.numbers.grammar import parse_amounts
from fa_eg2.text.numbers.names import (
    AND,
    GREGORIAN_MONTHS,
    HALF,
    NAMES,
    QUARTER,
    SOLAR_MONTHS,
    TIMES,
    to_ordinal,
)
from fa_eg2.text.numbers.runs import NumberRun, find_runs, normalize_word
from fa_eg2.text.numbers.written import spell_digits

Replacement = tuple[int, int, str]  # the start and end index of some words, and their new text

# A word with its diacritics and ZWNJs, a line break, or any other symbol.
_WORD = re.compile(r"\w(?:[\w\u064b-\u065f]|\u200c+(?=\w))*|\n|[^\s\u200b-\u200f]")
_PERSIAN_DIGITS = str.maketrans("0123456789", "۰۱۲۳۴۵۶۷۸۹")
_CLOCK_MINUTES = {HALF: NAMES[30], QUARTER: NAMES[15]}
_DAYS = {"اول": NAMES[1]} | {to_ordinal(NAMES[day]): NAMES[day] for day in [*range(1, 21), 30]}
_DAY_OF_MONTH = re.compile(rf"\b({'|'.join(_DAYS)})(?= +({'|'.join(SOLAR_MONTHS + GREGORIAN_MONTHS)})\b)")


def to_digits(text: str) -> str:
    """Write the spoken numbers in a Persian text in digits, and change nothing else.

    «بیست و سه نفر» becomes «۲۳ نفر», and «دو میلیون و نیم» becomes «۲٫۵ میلیون». Approximations, fractions,
    ordinals, idioms and ambiguous numbers stay words.
    """
    return _apply_replacements(text, find_numbers)


def find_numbers(words: Sequence[str]) -> Iterator[Replacement]:
    """Yield the index range of each unambiguous number in `words`, and its form in digits.

    That form may have several words, as «۳ میلیارد و ۲۰۰ میلیون» has.
    """
    for run in find_runs(words):
        if digits := _format_run(run, Context.from_run(words, run)):
            yield run.start, run.end, f"{digits} {run.unit}".strip().translate(_PERSIAN_DIGITS)


def normalize_numbers(text: str) -> str:
    """Rewrite each number, in digits or in words, in its canonical wording, for comparing texts.

    «۲۵۰۰۰۰۰», «۲٫۵ میلیون» and «دو میلیون و نیم» all give the same words.
    """
    spelled = " ".join(spell_digits(text).split())
    return _apply_replacements(
        _DAY_OF_MONTH.sub(lambda day: _DAYS[day[1]], spelled), _find_canonical_wordings
    )


def _apply_replacements(
    text: str, find_replacements: Callable[[Sequence[str]], Iterator[Replacement]]
) -> str:
    """Replace the word ranges that `find_replacements` yields, and preserve the text between them."""
    matches = list(_WORD.finditer(text))
    pieces, offset = [], 0
    for start, end, replacement in find_replacements([match[0] for match in matches]):
        pieces += [text[offset : matches[start].start()], replacement]
        offset = matches[end - 1].end()
    return "".join(pieces) + text[offset:]


def _find_canonical_wordings(words: Sequence[str]) -> Iterator[Replacement]:
    for run in find_runs(words):
        context = Context.from_run(words, run)
        tokens, end = run.formal_tokens, run.end
        if context.is_clock:  # «ده و نیم» is «ده و سی دقیقه»
            tokens = [_CLOCK_MINUTES.get(token, token) for token in tokens]
        if AND in tokens and context.is_clock and [*map(normalize_word, words[end : end + 1])] == ["دقیقه"]:
            end += 1
        if amounts := parse_amounts(tokens):
            tokens = [f" {AND} ".join(amount.to_words() for amount in amounts)]
        elif (digits := parse_code(tokens)) and context.is_code(digits):
            tokens = spell_digits(digits).split()
        yield run.start, end, " ".join([*tokens, run.unit]).strip()


def _format_run(run: NumberRun, context: Context) -> str | None:
    """The run in ASCII digits, or None if it stays words."""
    tokens, minutes = run.formal_tokens, ""
    if len(tokens) == 1 and run.unit not in ("", TIMES, "درصد"):  # a compound, such as «دونفره»
        return None
    if tokens[-2:] in ([AND, HALF], [AND, QUARTER]) and (context.is_clock or context.has_day_part):
        tokens, minutes = tokens[:-2], f" {AND} {tokens[-1]}"
    if not (amounts := parse_amounts(tokens)):
        digits = parse_code(tokens)
        return digits if digits and context.is_code(digits) else None
    if not context.is_number(run.tokens) or context.is_ambiguous(tokens, amounts):
        return None
    if context.is_year and [amount.value for amount in amounts] == [2000]:
        return "2000"
    return f" {AND} ".join(amount.to_digits() for amount in amounts) + minutes
