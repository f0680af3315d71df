"""Tables of time, speaker and text, in a Word file or as delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fa_eg2._cue_markup import normalize_spaces
from fa_eg2.formats.labels import format_speaker_name
from fa_eg2.formats.scripts.passages import Passage
from fa_eg2.formats.scripts.plain_text import TIME_RANGE

Row = Sequence[str]

_TEXT_HEADER = re.compile(r"(?:text|transcript|dialog(?:ue)?|sentence|content|متن|گفتار|گفته|دیالوگ)(?: .*)?")
_SPEAKER_HEADER = re.compile(r"speaker(?: name)?|name|character|(?:نام )?گوینده|نام|سخنران|شخصیت|نقش")
_TIME_CELL = re.compile(rf"[\[(]?{TIME_RANGE}[\])]?")
_NUMBER_CELL = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)[.)]?")
_NAME_CELL = re.compile(r"[^\s.!?؟،]+\.?(?: [^\s.!?؟،]+){0,3}")
_HEADER_CELL = re.compile(r"\s*[^\d\s]\D*")  # above a time column
_MARKDOWN_RULE = re.compile(r"[\s|:-]*")
_MAX_TITLE_ROWS = 10  # above the header


@dataclass(frozen=True)
class _Layout:
    text_columns: list[int]
    speaker_column: int | None
    header_index: int | None = None


def parse_table(rows: Sequence[Row]) -> Iterator[Passage]:
    """The passages of a table. One with no time or speaker column is read cell by cell."""
    layout = _find_header_layout(rows) or _infer_layout(rows)
    for index, row in enumerate(rows):
        cells, speaker = row, None
        if layout and index == layout.header_index:
            continue
        if layout and len(row) > max(layout.text_columns) and index > (layout.header_index or -1):
            cells = [row[column] for column in layout.text_columns]
            if layout.speaker_column is not None and layout.speaker_column < len(row):
                name = normalize_spaces(row[layout.speaker_column]).rstrip(": ")
                speaker = (
                    format_speaker_name(int(name)) if name.isdecimal() and len(name) < 4 else name or None
                )
        yield from (Passage(line, speaker=speaker) for cell in cells for line in cell.splitlines() or [""])


def split_delimited_rows(lines: list[str], *, is_csv: bool) -> list[Row] | None:
    """The rows of a table that is delimited by tabs, pipes, commas or semicolons, or None for prose.

    Prose has commas and semicolons too, so they delimit only below a header row, or if `is_csv`.
    """
    for delimiter in "\t|,;":
        if not any(delimiter in line for line in lines):
            continue
        rows = _split_rows(lines, delimiter)
        is_unambiguous = is_csv or delimiter in "\t|"
        if _find_header_layout(rows) or (is_unambiguous and _infer_layout(rows)):
            return rows
    return None


def _split_rows(lines: list[str], delimiter: str) -> list[Row]:
    if delimiter == "|":
        return [line.strip().strip("|").split("|") for line in lines if not _MARKDOWN_RULE.fullmatch(line)]
    with suppress(csv.Error):  # an unbalanced quotation mark is text
        return list(csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True))
    return [line.split(delimiter) for line in lines]


def _find_header_layout(rows: Sequence[Row]) -> _Layout | None:
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        names = [normalize_spaces(cell).lower().replace("ي", "ی") for cell in row]
        if len(names) < 2 or any(len(name.split()) > 3 or ":" in name for name in names):
            continue
        text_columns = [column for column, name in enumerate(names) if _TEXT_HEADER.fullmatch(name)]
        speaker_columns = (column for column, name in enumerate(names) if _SPEAKER_HEADER.fullmatch(name))
        if text_columns:
            return _Layout(text_columns[:1], next(speaker_columns, None), index)
    return None


def _infer_layout(rows: Sequence[Row]) -> _Layout | None:
    """Classify the columns by their cells. A speaker column has short names, and is not the longest."""
    column_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not column_counts:
        return None
    ((column_count, _),) = column_counts.most_common(1)
    full_rows = [row for row in rows if len(row) == column_count]
    columns = [[*filter(None, map(normalize_spaces, cells))] for cells in zip(*full_rows, strict=True)]
    text_columns = [index for index, cells in enumerate(columns) if not _is_time_column(cells)]
    if not text_columns:
        return None
    time_columns = [index for index, cells in enumerate(columns) if cells and index not in text_columns]
    has_header = any(_HEADER_CELL.fullmatch(full_rows[0][column]) for column in time_columns)
    header_index = rows.index(full_rows[0]) if has_header else None
    lengths = {column: sum(map(len, columns[column])) for column in text_columns}
    for column in text_columns:
        cells = columns[column]
        has_evidence = time_columns or 3 * len(set(cells)) <= 2 * len(cells)  # names recur
        is_short = 1.5 * lengths[column] < max(lengths.values())
        if has_evidence and is_short and all(map(_NAME_CELL.fullmatch, cells)):
            return _Layout([other for other in text_columns if other != column], column, header_index)
    return _Layout(text_columns, None, header_index) if time_columns else None


def _is_time_column(cells: list[str]) -> bool:
    """Whether most cells are timestamps, increasing seconds or row numbers. Other numbers may be spoken."""
    if 2 * sum(bool(_TIME_CELL.fullmatch(cell)) for cell in cells) >= len(cells):
        return True
    numbers = [float(match[1]) for cell in cells if (match := _NUMBER_CELL.fullmatch(cell))]
    is_row_number = numbers == list(range(1, len(numbers) + 1))
    is_seconds = numbers == sorted(numbers) and not all(map(float.is_integer, numbers))
    return 2 * len(numbers) > len(cells) and (is_row_number or is_seconds)
