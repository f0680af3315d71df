"""Parsing phone numbers and codes, which are spoken digit by digit or in groups."""

from itertools import pairwise

from fa_eg2.text.numbers.grammar import (
    MAX_TOKEN_COUNT,
    Tokens,
    get_addend_limit,
    merge_hundreds,
    parse_groups,
)
from fa_eg2.text.numbers.names import AND, TIMES, VALUES

_PHONE_DIGIT_COUNT = 11


def parse_code(tokens: Tokens) -> str | None:
    """The digits of a phone number or a code, or None if `tokens` are not one or are ambiguous."""
    if len(tokens) > MAX_TOKEN_COUNT:
        return None
    has_repetition = TIMES in tokens
    if has_repetition:
        tokens = _expand_repetitions(tokens)
    groups = parse_groups([*merge_hundreds(tokens[:3]), *tokens[3:]])  # as in «صفر نه صد و دوازده»
    if groups is None or len(groups) < 2:
        return None
    digits = "".join(groups)
    if len(digits) > len(groups) and ("2", "0") in pairwise(groups):
        return None  # among groups, «دو صفر» may be 20 or 00
    # «پنج صد» may be 500 or 5100, and «سیصد چهل» 340 or 30040. Only a phone number's length disambiguates.
    merged_digits = "".join(parse_groups(merge_hundreds(tokens)) or ())
    for candidate in (digits, merged_digits):
        if len(candidate) == _PHONE_DIGIT_COUNT and candidate[0] == "0":
            return candidate
    values = list(map(int, groups))
    may_lack_conjunction = any(0 < second < get_addend_limit(first) for first, second in pairwise(values))
    is_approximation = all(10 <= first < second <= 2 * first for first, second in pairwise(values))
    is_ambiguous = has_repetition or may_lack_conjunction or is_approximation or merged_digits != digits
    return None if is_ambiguous else digits


def _expand_repetitions(tokens: Tokens) -> list[str]:
    """Replace «سه تا هفت» by «هفت هفت هفت». Any other «تا» is kept, so that the result does not parse."""
    expanded: list[str] = []
    for token, following in pairwise([*tokens, ""]):
        count = VALUES.get(expanded[-1], 0) if token == TIMES and expanded else 0
        if 2 <= count <= 9 and expanded[-2:-1] != [AND] and VALUES.get(following, 10) < 10:
            expanded[-1:] = [following] * (count - 1)
        else:
            expanded.append(token)
    return expanded
