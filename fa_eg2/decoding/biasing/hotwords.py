"""Parsing hotword lists into written forms, pronunciations and boosts."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice
from numbers import Real
from pathlib import Path
from textwrap import wrap
from typing import NamedTuple

from rapidfuzz import fuzz

from fa_eg2._io.files import StrPath
from fa_eg2._io.text_files import read_lines
from fa_eg2.errors import InputError
from fa_eg2.text.letters import LETTERS, fold, has_persian, normalize_letters, to_sounded_form
from fa_eg2.text.normalize import UNKNOWN, split_words
from fa_eg2.text.transliteration import transliterate

MAX_ENTRY_COUNT = 10_000
MAX_ENTRY_LENGTH = 200
_MIN_WEIGHT, _MAX_WEIGHT = 0.01, 100
_MAX_BOOST = 2e-3  # added to each entry's probability, until a list's total reaches _MAX_TOTAL_BOOST
_MAX_TOTAL_BOOST = 0.2
_DERIVED_BOOST_FACTORS = (0.1, 0.02)  # for a Latin word's most probable pronunciation, and for its others
_MIN_RESPELLING_SIMILARITY = 70  # percent; two less similar Persian cells are separate entries
_MAX_TERM_WORD_COUNT = 3  # in a prompt, a longer sequence is prose
_MIN_PROSE_WORD_LENGTH = 3  # a shorter word is a function word

_SEPARATOR = re.compile("[,،;؛|\t]")
_LIST_MARKER = re.compile(
    r"(?:[-*+•·▪◦‣●○■–—✓✔\uf0b7]\s*(?=[^\W\d]|[\"«.])|[-*+•·▪◦‣●○■–—✓✔\uf0b7]\s+"  # bullets
    rf"|\(?\d{{1,5}} ?(?:[-–.):٫](?:\s+|(?=[{LETTERS}]))|[.)](?=[A-Za-z])|\t)"  # numbers
    r"|\(?(?:الف|[^\W\d])\)\s*)"  # letters
)
_HEADINGS = {
    *"word term hotword written text name english sound spoken pronunciation persian farsi".split(),
    *"کلمه واژه اصطلاح نام نوشتار املا انگلیسی تلفظ صدا فارسی ردیف".split(),
}

Pronunciations = str | Sequence[str] | None
Entries = Iterable[str] | Mapping[str, Pronunciations]


class _HotwordEntry(NamedTuple):
    written: str
    pronunciations: list[str]  # in Persian words
    is_derived: bool


class Hotwords:
    """A list of hotwords, added to those of `base`.

    `entries` is lines, each `word`, `several words` or `written = pronunciation, another`; or a mapping from
    a written form to one pronunciation, several or None. A Latin word without one gets derived ones.
    Raises `InputError` for an invalid entry, and for more than `MAX_ENTRY_COUNT` entries.

    Attributes:
        written: The written form of each pronunciation, which is a string of the character head's alphabet.
        boosts: What is added to the probability of each pronunciation, before `weight` applies.
        derived: The pronunciations that were derived from Latin letters, and so may be wrong.
        weight: A factor on the prior probability of every hotword. It is inherited from `base`.
    """

    def __init__(self, entries: Entries = (), base: "Hotwords | None" = None) -> None:
        if isinstance(entries, Mapping):
            parsed_entries = (entry for pair in entries.items() for entry in _parse_mapping_item(*pair))
        else:
            lines = entries.splitlines() if isinstance(entries, str) else entries
            parsed_entries = (entry for line in lines for entry in _parse_line(line))
        added = list(islice(parsed_entries, MAX_ENTRY_COUNT + 1))
        if len(added) > MAX_ENTRY_COUNT:
            raise InputError(f"the hotwords are too many; the limit is {MAX_ENTRY_COUNT}")
        self._entries: list[_HotwordEntry] = (base._entries if base else []) + added
        self.written: dict[str, str] = {}
        self.boosts: dict[str, float] = {}
        self.derived: set[str] = set()
        self.weight: float = 1.0 if base is None else base.weight

        boost = min(_MAX_BOOST, _MAX_TOTAL_BOOST / max(len(self._entries), 1))
        explicit = {entry.written.casefold() for entry in self._entries if not entry.is_derived}
        for written, pronunciations, is_derived in sorted(
            self._entries, key=lambda entry: not entry.is_derived
        ):
            if not is_derived:
                for pronunciation in pronunciations:
                    self._add_pronunciation(pronunciation, written, boost, is_derived=False)
            elif written.casefold() not in explicit:
                for rank, pronunciation in enumerate(pronunciations):
                    self._add_pronunciation(
                        pronunciation, written, boost * _DERIVED_BOOST_FACTORS[rank > 0], is_derived=True
                    )

    @classmethod
    def from_entries(cls, entries: "Entries | Hotwords | None") -> "Hotwords":
        """Convert the Python API's `hotwords` argument to a list."""
        return entries if isinstance(entries, Hotwords) else cls(entries or ())

    @classmethod
    def read(cls, path: StrPath) -> "Hotwords":
        """Read a file of lines, or a `.csv` file whose columns are a written form and its pronunciations."""
        lines = list(read_lines(path))
        try:
            return cls(_convert_csv_lines(lines) if Path(path).suffix.lower() == ".csv" else lines)
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}: {error}") from None

    def with_weight(self, weight: float | None) -> "Hotwords":
        """Return this list with another weight. None keeps it. Raises `InputError` if it is out of range."""
        if weight is None or weight == self.weight:
            return self
        if not (isinstance(weight, Real) and _MIN_WEIGHT <= weight <= _MAX_WEIGHT):
            raise InputError(
                f"the hotword weight must be from {_MIN_WEIGHT} to {_MAX_WEIGHT}, not {weight!r}"
            )
        weighted = copy(self)
        weighted.weight = float(weight)
        return weighted

    def __bool__(self) -> bool:
        return bool(self.written)

    def _add_pronunciation(self, pronunciation: str, written: str, boost: float, *, is_derived: bool) -> None:
        for form in (
            to_sounded_form(pronunciation),
            to_sounded_form(pronunciation.replace(" ", "")),
        ):  # it may be one word
            if boost >= self.boosts.get(form, 0):
                self.written.pop(form, None)  # the last of equal pronunciations wins
                self.written[form], self.boosts[form] = written, boost
                (self.derived.add if is_derived else self.derived.discard)(form)


def extract_prompt_entries(prompt: str) -> list[str]:
    """Entries from free text: its short terms whole, and the words of its Persian prose."""
    parts = re.split(r"[,،;؛:!?؟|«»()\t]|\.(?!\w)", "\t".join(prompt.splitlines()))
    pieces = (wrap(part, MAX_ENTRY_LENGTH, break_long_words=False, break_on_hyphens=False) for part in parts)
    terms = dict.fromkeys(term.strip() for piece in pieces for term in piece if len(term) <= MAX_ENTRY_LENGTH)
    entries = dict.fromkeys(entry for term in terms for entry in _extract_term_entries(term))
    return list(filter(_is_valid_line, entries))


def _extract_term_entries(term: str) -> list[str]:
    term_words = split_words(term)
    if "=" in term:
        return [term]
    if not has_persian(term):  # capitalization distinguishes a name from English prose
        return [term] if len(term.split()) < _MAX_TERM_WORD_COUNT and term != term.lower() else []
    if len(term_words) <= _MAX_TERM_WORD_COUNT and UNKNOWN not in term_words:
        term_words = [" ".join(term_words)]
    candidates = [word for word in term_words if word != UNKNOWN] + re.findall(
        r"[A-Za-z][A-Za-z0-9+#.]*", term
    )
    return [word for word in candidates if len(word) >= _MIN_PROSE_WORD_LENGTH]


def _is_valid_line(line: str) -> bool:
    with suppress(InputError):
        return bool(list(_parse_line(line)))
    return False


def _convert_csv_lines(lines: list[str]) -> Iterator[str]:
    """Return the rows as tab-separated lines."""
    separator = max(",;\t", key=lambda candidate: sum(candidate in line for line in lines))
    rows = csv.reader((line for line in lines if not line.startswith("sep=")), delimiter=separator)
    return ("\t".join(row) for row in rows)


def _parse_line(line: str) -> Iterator[_HotwordEntry]:
    if not isinstance(line, str):
        raise InputError(f"a hotword is a string, not {line!r}")
    if normalize_letters(line[:MAX_ENTRY_LENGTH]).lstrip().startswith("#"):
        return
    line = _normalize_text(line).strip()
    if marker := _LIST_MARKER.match(line):
        line = line[marker.end() :]
    for written, pronunciations in _parse_assignment(line) if "=" in line else _parse_columns(line):
        yield from _create_entries(written, pronunciations)


def _parse_assignment(line: str) -> list[tuple[str, list[str]]]:
    """`written = pronunciation, another pronunciation`, or the same typed from right to left."""
    left, _, right = line.partition("=")
    if _is_persian(left) and right.strip() and not _is_persian(right):
        left, right = right, left
    if "=" in right or (has_persian(left) and len(_split_cells(left)) > 1):
        raise InputError(f"hotword {line[:40]!r}: an entry with `=` needs a line of its own")
    written = left.strip(' "\t')
    return [(written, _split_cells(right))] if written else [(cell, []) for cell in _split_cells(right)]


def _parse_columns(line: str) -> list[tuple[str, list[str]]]:
    """A written form and its pronunciations if tabs separate them, and otherwise several entries."""
    cells, columns = _split_cells(line), [column for part in line.split("\t") if (column := part.strip(' "'))]
    if len(columns) > 1:
        if all(_HEADINGS.issuperset(column.lower().split()[:1]) for column in columns):
            return []
        non_persian = [column for column in columns if not _is_persian(column)]
        written = (non_persian or columns)[0]
        columns.remove(written)
        pronunciations = _split_cells("\t".join(columns))
        is_respelling = all(
            fuzz.ratio(fold(written), fold(pronunciation)) >= _MIN_RESPELLING_SIMILARITY
            for pronunciation in pronunciations
        )
        if len(non_persian) == 1 or (not non_persian and is_respelling):
            return [(written, pronunciations)]
    return [(cell, []) for cell in cells]


def _parse_mapping_item(written: str, explicit: Pronunciations) -> Iterator[_HotwordEntry]:
    pronunciations = [explicit] if isinstance(explicit, str) else explicit or []
    if not isinstance(pronunciations, Iterable) or not all(
        isinstance(value, str) for value in (written, *pronunciations)
    ):
        raise InputError(f"hotword {written!r}: give a sound, a list of sounds, or None")
    return _create_entries(
        _normalize_text(written),
        [cell for pronunciation in pronunciations for cell in _split_cells(_normalize_text(pronunciation))],
    )


def _create_entries(written: str, pronunciations: list[str]) -> Iterator[_HotwordEntry]:
    """Yield the entries for a written form. One without letters, such as a row of dashes, has none."""
    _check_lengths([written, *pronunciations])
    written = " ".join(written.split())
    for pronunciation in pronunciations:
        if not _is_persian(pronunciation):
            raise _create_pronunciation_error(pronunciation)
    if pronunciations or _is_persian(written):
        yield from (
            _HotwordEntry(written, [" ".join(split_words(pronunciation))], False)
            for pronunciation in pronunciations or [written]
        )
    elif derived := transliterate(written):
        yield _HotwordEntry(
            written, [" ".join(split_words(pronunciation)) for pronunciation in derived], True
        )
    elif split_words(written):
        raise _create_pronunciation_error(written)


def _is_persian(text: str) -> bool:
    return has_persian(text) and UNKNOWN not in split_words(text)


def _normalize_text(text: str) -> str:
    # Normalization is quadratic in the length of a run of spaces or marks, so those are bounded first.
    text = re.sub(" +", " ", text)
    _check_lengths(_split_cells(text.replace("=", ",")))
    return normalize_letters(text)


def _check_lengths(parts: list[str]) -> None:
    for part in parts:
        if len(part) > MAX_ENTRY_LENGTH:
            raise InputError(
                f"hotword {part[:20]!r}... is over {MAX_ENTRY_LENGTH} characters; give one a line"
            )


def _split_cells(text: str) -> list[str]:
    return [cell for part in _SEPARATOR.split(text) if (cell := part.strip(' "«»“”'))]


def _create_pronunciation_error(text: str) -> InputError:
    return InputError(f"hotword {text!r} needs its sound in Persian letters, as in `Python = پایتون`")
