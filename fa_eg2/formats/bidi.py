"""Keeping left-to-right terms such as `C++`, `.NET`, `-5` and `0912 345 6789` in order in Persian text.

The Unicode bidirectional algorithm gives signs and spaces the direction of the paragraph, which reverses such
terms. Direction marks are used to correct that, because older players do not support isolates.
"""

import re
import unicodedata
from collections.abc import Iterator

DIRECTION_MARKS = LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK = "\u200e", "\u200f"

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏ"
_WORD_START = r"(?<![^\s(\[«\"“‹،؛])"
_TERM = (
    rf"(?:{_WORD_START}(?:[-+.#@$/\\_~]{{1,3}}|[-+]?[0-9]{{1,20}}[-./]))?(?<![0-9])[0-9]*[{_LATIN}]"
    rf"(?:[ -~{_LATIN}]*[{_LATIN}0-9])?(?:\(\)|[+#*%/]+)?"
)
_SIGN = rf"{_WORD_START}[-+−±]"
_DIGIT_GROUP = r"(?:[-. \xa0]\d{2,10}(?!\d|[/:٫٬]\d))"
# Space-separated numbers are a list, unless they have the prefix or the grouping of a phone or card number.
_PHONE_NUMBER = (
    rf"(?:{_WORD_START}\+\d{{1,5}}(?: ?\(\d{{1,4}}\))?"
    rf"|\((?:\+|[0۰٠])\d{{1,4}}\)|(?<![\d/:.,٫٬])[0۰٠]\d{{1,4}})"
    rf"{_DIGIT_GROUP}{{1,6}}|(?<!\d)\d{{3,4}}(?: \d{{3,4}}){{1,4}} \d{{4}}(?!\d)"
)
_SEPARATED_NUMBER = r"\d+(?:[/:.,٫٬]\d+)+"  # a date, time or decimal: the algorithm keeps it in order
# Two numbers around one hyphen are a range, which is read right to left.
_NUMBER = rf"(?:{_SIGN})?(?<!\d)(?:\d+(?:-\d+){{2,}}|{_SEPARATED_NUMBER})|{_SIGN}\d+"
_LEFT_TO_RIGHT_RUN = re.compile(f"{_TERM}|{_PHONE_NUMBER}|{_NUMBER}")
_ORDERED_START = re.compile(f"[{_LATIN}]|{_SEPARATED_NUMBER}$")
_ARABIC_INDIC_NUMBER = re.compile("[٠-٩]+")


def split_directional_runs(text: str) -> Iterator[tuple[str, bool]]:
    """Split one line of right-to-left text into `(run, is_right_to_left)` pairs.

    The runs contain the direction marks that they need. Without those marks, they concatenate to `text`.
    """
    offset = 0
    while match := _LEFT_TO_RIGHT_RUN.search(text, offset):
        start, end = match.span()
        if text.startswith(")", end) and match[0].rfind("(") > match[0].rfind(")"):
            end += 1
        if start > offset:
            yield _mark_right_to_left(text[offset:start], follows_run=offset > 0), True
        yield _mark_left_to_right(text[start:end]), False
        offset = end
    if suffix := text[offset:]:
        yield _mark_right_to_left(suffix, follows_run=offset > 0 and any(map(str.isdigit, suffix))), True


def add_direction_marks(text: str) -> str:
    """One line of right-to-left text, with the invisible marks that keep its left-to-right runs in order."""
    return "".join(run for run, _ in split_directional_runs(text))


def starts_right_to_left(text: str) -> bool:
    """Whether the first strong character, which sets a paragraph's direction, is right to left."""
    classes = map(unicodedata.bidirectional, text)
    return next((name for name in classes if name in ("L", "R", "AL")), "L") != "L"


def _mark_left_to_right(run: str) -> str:
    if not _ORDERED_START.match(run):
        # Unlike Persian digits, Arabic-Indic digits do not take the direction of the preceding mark.
        run = LEFT_TO_RIGHT_MARK + _ARABIC_INDIC_NUMBER.sub(
            rf"{LEFT_TO_RIGHT_MARK}\g<0>{LEFT_TO_RIGHT_MARK}", run
        )
    return run if run[-1].isalnum() or run[-1] == LEFT_TO_RIGHT_MARK else run + LEFT_TO_RIGHT_MARK


def _mark_right_to_left(run: str, *, follows_run: bool) -> str:
    """Without a mark, leading digits and signs would join the preceding left-to-right run."""
    first_alphanumeric = next(filter(str.isalnum, run), "")
    return RIGHT_TO_LEFT_MARK + run if follows_run and not first_alphanumeric.isalpha() else run
