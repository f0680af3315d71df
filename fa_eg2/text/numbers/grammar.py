"""The grammar of spoken amounts, and their formatting in newspaper style.

    amount  = integer | integer decimals [scale] | group scale «و نیم»
    integer = [count «میلیارد»] [group «میلیون»] [[group] «هزار»] [group]
    count   = [[group] «هزار»] [group]
    group   = [hundreds] [tens] [units]

«و» is optional between the parts of an integer. Scales strictly descend. The one exception is `count`, since
Persian has no common word for a trillion. Each `parse_` function returns None unless all tokens match.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fa_eg2.text.numbers.names import (
    AND,
    DECIMAL_PLACES,
    HALF,
    NAMES,
    POINT,
    SCALE_VALUES,
    SCALES,
    VALUES,
    spell_integer,
)

Tokens = Sequence[str]

MAX_TOKEN_COUNT = 60  # above that of any amount; parsing a run takes time cubic in its length
_BILLION = 10**9


@dataclass(frozen=True)
class Amount:
    """`integer`.`decimals` times `scale`. The scale is 1 unless there are decimals."""

    integer: int
    decimals: str = ""
    scale: int = 1

    @property
    def value(self) -> float:
        return float(f"{self.integer}.{self.decimals}") * self.scale

    def to_digits(self) -> str:
        if not self.decimals:
            return _format_integer(self.integer)
        return f"{self.integer}٫{self.decimals} {SCALES.get(self.scale, '')}".strip()

    def to_words(self) -> str:
        """The canonical wording, which depends only on the value."""
        shift = len(str(self.scale)) - 1
        decimals = self.decimals.ljust(shift, "0")
        words = spell_integer(int(f"{self.integer}{decimals[:shift]}"))
        fraction = decimals[shift:].rstrip("0")
        return " ".join([words, POINT, *(NAMES[int(digit)] for digit in fraction)]) if fraction else words


def parse_amounts(tokens: Tokens) -> list[Amount] | None:
    """Parse one amount, or several that are separated by «و».

    The split into the fewest amounts must be unique. Splits without «و» count as alternatives but are never
    returned: «دو میلیون و پانصد سه میلیون» is two amounts in two ways, and «دو سه» is an approximation.
    """
    if not 0 < len(tokens) <= MAX_TOKEN_COUNT:
        return None
    if amount := parse_amount(tokens):
        return [amount]
    splits = _find_shortest_splits(tokens)
    if len(splits) != 1 or any(tokens[start - 1] != AND for start, _ in splits[0][1:]):
        return None
    amounts = [amount for _, amount in splits[0]]
    # «هزار و دویست میلیون» may count its scale in thousands, against the grammar.
    return None if Amount(1000) in amounts[:-1] else amounts


def find_binary_splits(tokens: Tokens) -> Iterator[tuple[Amount, Amount]]:
    """Yield each interpretation of `tokens` as two amounts, with or without «و» between them."""
    for end in range(1, len(tokens)):
        first = parse_amount(tokens[:end])
        if first and (second := parse_amount(tokens[end + (tokens[end] == AND) :])):
            yield first, second


def has_detached_digit(tokens: Tokens) -> bool:
    """Whether a number from 1 to 9 lacks its «و», so that it may start another amount.

    «پانصد یک میلیون» is more often a range than 501 million. Between two scales the «و» is not needed.
    """
    tokens = merge_hundreds(tokens)
    return any(
        0 < VALUES.get(token, 0) < 10
        and (VALUES.get(previous, 0) >= 20 or (previous in SCALE_VALUES and following not in SCALE_VALUES))
        for previous, token, following in zip(tokens, tokens[1:], [*tokens[2:], ""], strict=False)
    )


def parse_amount(tokens: Tokens) -> Amount | None:
    tokens = merge_hundreds(tokens)
    if not tokens or AND in (tokens[0], tokens[-1]) or (AND, AND) in pairwise(tokens):
        return None
    if (integer := _parse_integer(tokens)) is not None:
        return Amount(integer)
    if len(tokens) > 3 and tokens[-3] in SCALE_VALUES and tokens[-2:] == [AND, HALF]:
        tokens = [*tokens[:-3], AND, HALF, tokens[-3]]  # «دو میلیون و نیم» is «دو و نیم میلیون»
    scale = SCALE_VALUES.get(tokens[-1], 1)
    return _parse_decimal(tokens[:-1] if scale > 1 else tokens, scale)


def parse_groups(tokens: Tokens) -> list[str] | None:
    """The digits of each consecutive number below 1000. Only «و» joins two tokens into one number."""
    groups = [_parse_group(group.split("+")) for group in " ".join(tokens).replace(f" {AND} ", "+").split()]
    return None if None in groups else list(map(str, groups))


def merge_hundreds(tokens: Tokens) -> list[str]:
    """Replace «هفت صد» by «هفتصد»."""
    merged: list[str] = []
    for token in tokens:
        count = (3 if merged[-1] == "سی" else VALUES.get(merged[-1], 0)) if merged and token == "صد" else 0
        if 1 <= count <= 9:
            merged[-1] = NAMES[100 * count]
        else:
            merged.append(token)
    return merged


def get_addend_limit(value: int) -> int:
    """The exclusive upper bound of the number that can follow `value` within a group."""
    return 0 if value < 20 or value % 10 else 10 if value % 100 else 100


def _find_shortest_splits(tokens: Tokens) -> list[list[tuple[int, Amount]]]:
    """Up to two splits into the fewest amounts, each a list of (start index, amount)."""
    splits_by_end: list[list[list[tuple[int, Amount]]]] = [[[]]]
    for end in range(1, len(tokens) + 1):
        candidates = []
        for previous_end, prefixes in enumerate(splits_by_end):
            start = previous_end + (previous_end > 0 and tokens[previous_end] == AND)
            # A lone «هزار» is the scale of the number before it: «دو هزار و سه هزار» is not 2003 and 1000.
            is_scale = start == previous_end > 0 and list(tokens[start:end]) == [SCALES[1000]]
            if prefixes and not is_scale and (amount := parse_amount(tokens[start:end])):
                candidates += [[*prefix, (start, amount)] for prefix in prefixes]
        min_length = min(map(len, candidates), default=0)
        splits_by_end.append([split for split in candidates if len(split) == min_length][:2])
    return splits_by_end[-1]


def _parse_decimal(tokens: Tokens, scale: int) -> Amount | None:
    if not tokens or (tokens[-1] in DECIMAL_PLACES and _parse_integer(tokens[:-1]) is not None):
        return None  # «بیست و پنج صدم» is more often 0.25 than 20.05
    for index in reversed([index for index, token in enumerate(tokens) if token in (AND, POINT)]):
        integer, decimals = _parse_integer(tokens[:index]), _parse_fraction(tokens[index:], scale)
        if integer is not None and decimals and (integer < 1000 or (scale == 1 and tokens[index] == POINT)):
            return Amount(integer, decimals, scale)
    return None


def _parse_fraction(tokens: Tokens, scale: int) -> str | None:
    """The digits of «و نیم», «و دو دهم», «ممیز دو دهم», «ممیز صفر دوازده» or «ممیز یک چهار»."""
    separator, *words = tokens
    if words == [HALF]:
        return "5"
    if words and (digit_count := DECIMAL_PLACES.get(words[-1])):
        numerator = _parse_group(words[:-1])
        return str(numerator).zfill(digit_count) if numerator and numerator < 10**digit_count else None
    if separator != POINT or not (groups := parse_groups(words)):
        return None
    # In «سه ممیز چهارده پانزده» and «دو ممیز پنج سه میلیون», the last group may be another amount.
    is_one_number = set(groups[:-1]) <= {"0"}
    is_digit_sequence = scale == 1 and all(len(group) == 1 for group in groups)
    return "".join(groups) if is_one_number or is_digit_sequence else None


def _parse_integer(tokens: Tokens, max_scale: int = _BILLION) -> int | None:
    scale = next((scale for scale, name in SCALES.items() if scale <= max_scale and name in tokens), None)
    if scale is None:
        return _parse_group(tokens)
    index = tokens.index(SCALES[scale])
    head, tail = tokens[:index], tokens[index + 1 :]
    if scale == _BILLION:
        # Without its «و», «پانصد هزار دو میلیارد» is two amounts.
        is_detached = SCALES[1000] in head and any(
            AND not in pair and pair[1] in VALUES for pair in pairwise(head)
        )
        count = None if is_detached else _parse_integer(head, 1000)
    else:
        count = _parse_group(head) if head or scale > 1000 else 1
    remainder = _parse_integer(tail[tail[0] == AND :], scale // 1000) if tail else 0
    if not count or remainder is None or (tail and not remainder):
        return None
    return count * scale + remainder


def _parse_group(tokens: Tokens) -> int | None:
    if not tokens or AND in (tokens[0], tokens[-1]):
        return None
    total, limit = 0, 1000
    for value in (VALUES.get(token) for token in tokens if token != AND):
        if value is None or value >= limit or (total and not value):
            return None
        total, limit = total + value, get_addend_limit(value)
    return total


def _format_integer(number: int) -> str:
    """Scales stay words («۲۰ هزار و ۵۰۰»), except in a number below 10,000, such as a year."""
    if number <= 1000 or (number < 10_000 and number % 1000):
        return str(number)
    scale = next(scale for scale in SCALES if number >= scale)
    count, remainder = divmod(number, scale)
    head = _format_integer(count)
    if count > 1000 and 0 < count % 1000 < 100:  # «دو هزار و سه میلیارد» may be two amounts
        head = f"{count // 1000} {SCALES[1000]} {AND} {count % 1000}"
    return f"{head} {SCALES[scale]}" + (f" {AND} {_format_integer(remainder)}" if remainder else "")
