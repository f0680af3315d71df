"""From digits to words: verbalizations of amounts, dates, times, ranges and phone numbers."""

import itertools
import re
from collections.abc import Iterator, Sequence

from fa_eg2.text.numbers.names import (
    DECIMAL_PLACES,
    GREGORIAN_MONTHS,
    SCALES,
    SOLAR_MONTHS,
    spell_each_digit,
    spell_integer,
    to_colloquial,
    to_ordinal,
)

_MAX_AMOUNT_DIGITS = 15  # longer runs of digits are codes
_MAX_VERBALIZATIONS = 12
_SCALE = "|".join(SCALES.values())
_DASH = "[-–—−]"
_NUMBER = re.compile(
    rf"""(?P<percent>(?<!\d)[%٪]\ ?)?
    (?P<sign>(?<![^\s(])(?:−|\+(?=\d\d)|-(?=[\d.٫/]{{1,6}}\ ?(?:درجه|°))))?
    (?P<digits>[0۰][1-9۱-۹]\d\d?(?:[-\ ]?\d){{7,8}}(?!\d)|\d+(?:(?:[.,/:٫٬،⁄]|{_DASH})\d+)*)
    (?:(?P<ordinal>\u200c?م|[\u200c\ ]?ام|[\u200c\ ]?ا?مین)\b
      |(?P<unit>\ ?[%٪]|\ ?(?:{_SCALE}|درصد|دقیقه)\b))?""",
    re.VERBOSE,
)
# Commas group thousands. Dots and slashes do so only where the digits could not be decimals.
_GROUPED = re.compile(
    r"(?P<integer>[1-9]\d{0,2}(?:(?:[,٬،]\d{3})+|(?P<separator>[./٫])(?:\d{3}(?:(?P=separator)\d{3})+|\d00)))"
    r"(?:[./٫](?P<decimals>\d+))?"
)
_LIST_OF_HUNDREDS = re.compile(r"[1-9]\d\d(?:،[1-9]\d\d){2,}")
_DECIMAL = re.compile(r"(?P<integer>\d+)(?:[./٫٬](?P<decimals>\d+))?")
_DATE = re.compile(r"(\d{1,4})([-/.٫])(\d\d?)\2(\d{1,4})")
_TIME = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?")
_YEARS = re.compile(rf"(1[3-9]\d\d|20\d\d)(?:/|{_DASH})(\d\d|\d{{4}})")
_SEPARATORS = (_DASH, "[,،]", ":", "[/⁄]", "[.٫٬]")  # in ascending precedence
_DENOMINATORS = {digit_count: name for name, digit_count in DECIMAL_PLACES.items()}
_CLOCK_WORDS = {15: "ربع", 30: "نیم"}


def spell_digits(text: str) -> str:
    """Write out each number in a text, in any script's digits, in its most formal verbalization."""
    return _NUMBER.sub(lambda match: f" {next(_verbalize_match(match))} ", text)


def list_verbalizations(text: str) -> list[str]:
    """A word or a short phrase with its digits spelled out in each common verbalization, at most 12.

    The first is that of `spell_digits`. For «۱۵۰۰» the others are «هزار و پونصد», «یک هزار و پانصد» and
    «یک پنج صفر صفر». Text without digits is returned as the only item.
    """
    choices, offset = [], 0
    for match in _NUMBER.finditer(text):
        wordings = (
            variant for wording in _verbalize_match(match) for variant in (wording, to_colloquial(wording))
        )
        choices += [[text[offset : match.start()]], list(dict.fromkeys(wordings))]
        offset = match.end()
    combinations = itertools.islice(itertools.product(*choices, [text[offset:]]), _MAX_VERBALIZATIONS)
    return [" ".join(" ".join(parts).split()) for parts in combinations]


def _verbalize_match(match: re.Match[str]) -> Iterator[str]:
    """The verbalizations of a match of `_NUMBER`, with its sign and its unit."""
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), match["digits"])
    unit = re.sub("[%٪]", "درصد", match["unit"] or match["percent"] or "").strip()
    sign = {None: "", "+": "مثبت "}.get(match["sign"], "منفی ")
    if unit and re.fullmatch(r"\d+,\d\d?", digits):  # before a unit, this is no list
        digits = digits.replace(",", ".")
    for wording in _verbalize_expression(digits):
        if match["ordinal"]:
            yield to_ordinal(wording) + ("ین" if match["ordinal"].endswith("ین") else "")
            continue
        yield f"{sign}{wording.removesuffix(f' {unit}')} {unit}".strip()
        if unit in SCALES.values() and wording.endswith(" و نیم"):
            yield f"{sign}{wording.removesuffix(' و نیم')} {unit} و نیم"
    if len(match[0]) <= 2 and match[0].isdecimal():  # «۲۲ بهمن» and «قرن ۲۰» are also read as ordinals
        yield from ("یه", "اول") if digits == "1" else [to_ordinal(spell_integer(int(digits)))]


def _verbalize_expression(text: str) -> Iterator[str]:
    """The verbalizations of ASCII digits with separators between them."""
    if date := _verbalize_date(text):
        yield from date
    elif re.fullmatch(r"0[1-9]\d\d?(?:[- ]?\d){7,8}", text):
        yield from _verbalize_code(re.sub("[- ]", "", text))
    elif time := _TIME.fullmatch(text):
        yield from _verbalize_time(*(int(part or 0) for part in time.groups()))
    elif (years := _YEARS.fullmatch(text)) and str(int(years[1]) + 1).endswith(years[2]):
        yield from _join_verbalizations(years.groups(), [" تا ", " "])
    elif (grouped := _GROUPED.fullmatch(text)) and not _LIST_OF_HUNDREDS.fullmatch(text):
        yield from _verbalize_amount(re.sub(r"\D", "", grouped["integer"]), grouped["decimals"])
    elif decimal := _DECIMAL.fullmatch(text):
        integer, decimals = decimal.groups()
        if "/" in text and decimals == "0":  # old software needed ۰/۰۵ to be typed as ۰۵/۰
            integer, decimals = decimals, integer
        yield from _verbalize_amount(integer, decimals)
        if "/" in text and len(text) < 6 and 0 < int(integer) < int(decimals):
            yield _spell_fraction(integer, decimals)
    elif fraction := re.fullmatch(r"(\d{1,3})⁄(\d{1,3})", text):
        yield _spell_fraction(*fraction.groups())
    else:
        yield from _verbalize_sequence(text)


def _verbalize_sequence(text: str) -> Iterator[str]:
    """A range, a ratio, a list or a code: several numbers, split at the separator of lowest precedence."""
    separator = next(separator for separator in _SEPARATORS if re.search(separator, text))
    parts = re.split(separator, text)
    connectors = [" "]
    if len(parts) == 2 and separator == _DASH:
        first, second = (re.split(r"[./٫:]", re.sub("[,٬،]", "", part)) for part in parts)
        is_ascending = (len(first[0]), first) < (len(second[0]), second) and not re.match(r"0\d\d", text)
        connectors = [" تا ", " ", " الی "] if is_ascending else [" ", " بر ", " تا "]
    elif len(parts) == 2 and separator == ":":
        connectors = [" به ", " "]
    yield from _join_verbalizations(parts, connectors)


def _join_verbalizations(parts: Sequence[str], connectors: Sequence[str]) -> Iterator[str]:
    spelled = [next(_verbalize_expression(part)) for part in parts]
    return (connector.join(spelled) for connector in connectors)


def _verbalize_amount(integer: str, decimals: str | None) -> Iterator[str]:
    if not decimals:
        yield from _verbalize_integer(integer)
        return
    head = next(_verbalize_integer(integer))
    yield f"{head} ممیز {_spell_group(decimals)}"
    prefix = "" if integer == "0" else f"{head} و "
    if decimals.rstrip("0") == "5":
        yield f"{prefix}نیم"
    if len(decimals) in _DENOMINATORS:
        yield f"{prefix}{spell_integer(int(decimals))} {_DENOMINATORS[len(decimals)]}"


def _verbalize_integer(digits: str) -> Iterator[str]:
    if len(digits) > _MAX_AMOUNT_DIGITS or (len(digits) > 1 and digits[0] == "0"):
        yield from _verbalize_code(digits)
        return
    yield (words := spell_integer(int(digits)))
    yield re.sub("^هزار", "یک هزار", re.sub(r"\bصد\b", "یکصد", words))
    if len(digits) > 2 and not digits.endswith("000"):
        yield from _verbalize_code(digits)


def _verbalize_code(digits: str) -> Iterator[str]:
    """A phone number or a code: in its customary groups, digit by digit, or in pairs."""
    if len(digits) == 11 and digits[0] == "0":
        is_mobile = digits[1] == "9"
        boundaries = (0, 4, 7, 9, 11) if is_mobile else (0, 3, 5, 7, 9, 11)
        yield " ".join(_spell_group(digits[start:end]) for start, end in itertools.pairwise(boundaries))
    yield spell_each_digit(digits)
    if len(digits) > 3:
        first = 2 + len(digits) % 2
        yield " ".join(map(_spell_group, [digits[:first], *re.findall("..", digits[first:])]))
    elif digits[0] == "0":
        yield spell_integer(int(digits))


def _spell_group(digits: str) -> str:
    """Digits read as one number, after any leading zeros: «صفر نهصد و دوازده»."""
    significant = digits.lstrip("0")
    if not significant or len(significant) > 4:
        return spell_each_digit(digits)
    return f"{spell_each_digit(digits[: -len(significant)])} {spell_integer(int(significant))}".strip()


def _spell_fraction(numerator: str, denominator: str) -> str:
    return f"{spell_integer(int(numerator))} {to_ordinal(spell_integer(int(denominator)))}"


def _verbalize_date(text: str) -> list[str]:
    """The verbalizations of a date whose year comes first or last, or none if the text is no date."""
    if not (match := _DATE.fullmatch(text)):
        return []
    (day, year), month = sorted(map(int, match.group(1, 4))), int(match[3])
    if not (1 <= day <= 31 and 1 <= month <= 12 and (year >= 1000 or (31 < year < 100 and match[2] == "/"))):
        return []
    name = (GREGORIAN_MONTHS if year > 1500 else SOLAR_MONTHS)[month - 1]
    day_words, year_words = spell_integer(day), spell_integer(year)
    ordinal_day = "اول" if day == 1 else to_ordinal(day_words)
    return [
        f"{ordinal_day} {name} {year_words}",
        f"{day_words} {name} {year_words}",
        f"{ordinal_day} {name} ماه {year_words}",
        f"{day_words} {spell_integer(month)} {year_words}",
    ]


def _verbalize_time(hour: int, minute: int, second: int) -> Iterator[str]:
    seconds = f" و {spell_integer(second)} ثانیه" if second else ""
    for hours in map(spell_integer, [hour, hour - 12] if hour > 12 else [hour]):
        if not minute:
            yield hours + seconds
            continue
        yield f"{hours} و {spell_integer(minute)} دقیقه{seconds}"
        if minute in _CLOCK_WORDS:
            yield f"{hours} و {_CLOCK_WORDS[minute]}"
        yield f"{hours} و {spell_integer(minute)}"
