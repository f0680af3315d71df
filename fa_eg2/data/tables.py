"""Rows of TSV, CSV and JSON files, as corpora and spreadsheets save them."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

from fa_eg2._io.text_files import read_lines
from fa_eg2.data.columns import Row, find_columns
from fa_eg2.errors import InputError

MEDIA_SUFFIX = (
    r"\.(?i:3gp|aac|ac3|aiff?|amr|au|avi|caf|flac|flv|m2ts|m4[abv]|mk[av]|mov|mp[234]|mpe?g|mts|og[agv]|opus"
    r"|pcm|raw|sph|ts|wave?|webm|wm[av])"
)
# What ends a recording's name, or that of its transcript.
SUFFIX = rf"(?:{MEDIA_SUFFIX}|\.(?i:docx|jsonl?|md|tsv|txt|(?:fa\.)?(?:srt|vtt)))"

_SEPARATORS = "\t,;|"
_IGNORED_PREFIXES = ("```", "// ", "sep=")  # a code fence, a comment, and a hint for Excel
_MAX_HEADER_LINE = 50  # lines that are searched for a header
_FILE_NAME = rf"[^\t]*?{SUFFIX}(?:#[\w.#-]*)?"
_WHOLE_NAME = re.compile(_FILE_NAME)
_LEADING_ID = re.compile(rf'\s*("[^"]*"|{_FILE_NAME}(?=[\s,;|]|$)|[^\s,;|]*)\s*([,;|]?)')
_ROW = re.compile(rf'{_FILE_NAME}"?\s*[\t,;|]\s*[^\s,;|]')
_JSON = re.compile(r"(?:\s*#.*\n)?\s*(?=\{|\[\s*(\{|$))")  # it may follow a comment
_QUOTED_CELL = re.compile(r'(?<![^\t\n]) *"((?:[^"\t]|"")*+)" *(?![^\t\n])')
# Editors put direction marks around cells. Within a file's name they are part of it.
_BIDI_MARK = "[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
_EDGE_BIDI_MARKS = re.compile(
    rf'{_BIDI_MARK}(?:(?<![^\s,;|"].){_BIDI_MARK}*|{_BIDI_MARK}{{0,9}}(?![^\s,;|"]))'
)

csv.field_size_limit(2**31 - 1)  # the default is less than three hours of speech

_Records = Iterator[tuple[int, Sequence[str], Sequence[str]]]  # a line number, a header and its cells


def read_rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Yield line numbers and rows, keyed by the names of `columns.find_columns`.

    Titles and empty rows are skipped, and a file without a header is read as `path` and `text`. A JSON list
    or object in a column stays JSON. Raises `InputError`, naming the line, for a malformed file.
    """
    lines = ("" if line.startswith(_IGNORED_PREFIXES) else line for line in read_lines(path))
    text = _EDGE_BIDI_MARKS.sub("", "\n".join(lines))
    records = (
        _read_json_records(path, text, json_start.end())
        if (json_start := _JSON.match(text))
        else _read_delimited_records(path, text)
    )
    for line_number, header, cells in records:
        columns = find_columns(tuple(header)).items()
        yield line_number, {name: cells[index] and cells[index] + unit for name, (index, unit) in columns}


def _read_delimited_records(path: Path, text: str) -> _Records:
    first_lines = [line[:10_000] for line in text.split("\n", _MAX_HEADER_LINE)[:_MAX_HEADER_LINE]]
    header_line, separator, header = _find_header(first_lines) or (0, _detect_separator(first_lines), [])
    rows = _split_rows(path, text, separator, header_line)
    for line_number, cells in rows if header else dropwhile(lambda row: _is_title(row[1], separator), rows):
        if any(cells[len(header) or 2 :]):
            remedy = "take any tabs out of the text" if separator in " \t" else "quote the text"
            expected_cells = (
                "the header" if header else "a path and a text; add a header that names the columns"
            )
            raise InputError(f"{path}, line {line_number}: more cells than {expected_cells}, or {remedy}")
        cells = (cells + [""] * len(header))[: len(header)] if header else _split_path_and_text(cells)
        if cells != header and (
            header or not _is_header(cells, min_known_columns=2)
        ):  # joined files repeat it
            yield line_number, header or ("path", "text"), cells


def _find_header(first_lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Return the number, separator and cells of the line before the data that has the most known columns."""
    candidates = []
    for line_number, line in enumerate(first_lines, 1):
        if _ROW.match(line):
            break
        for separator in _SEPARATORS:
            cells = [
                cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            # A transcript may itself be a word such as "file".
            if _is_header(cells, min_known_columns=2) or _is_header(cells[:1], min_known_columns=1):
                candidates.append((line_number, separator, cells))
    return max(candidates, key=lambda header: len(find_columns(tuple(header[2]))), default=None)


def _is_header(cells: list[str], min_known_columns: int) -> bool:
    if (
        any(map(_WHOLE_NAME.fullmatch, cells[:1]))
        or sum(len(cell) < 40 for cell in cells) < min_known_columns
    ):
        return False
    known = find_columns(tuple(cells))
    return ("path" in known or "id" in known) and sum(name[0] != "?" for name in known) >= min_known_columns


def _detect_separator(first_lines: list[str]) -> str:
    """Return the separator after the id on most lines. In Kaldi's files it is a space."""
    if any("\t" in line.strip() for line in first_lines):
        return "\t"
    separators = [match[2] for line in first_lines if line.strip() and (match := _LEADING_ID.match(line))]
    common = max(_SEPARATORS, key=separators.count)
    return common if 2 * separators.count(common) >= len(separators) else " "


def _is_title(cells: list[str], separator: str) -> bool:
    is_single_phrase = separator != " " and " " in cells[0] and not any(cells[1:])
    return (is_single_phrase or cells[0].startswith("# ")) and not _WHOLE_NAME.match(cells[0])


def _split_path_and_text(cells: list[str]) -> list[str]:
    if len(cells) == 1 and (name := re.match(rf"{_FILE_NAME}(?=\s|$)|\S*", cells[0])):
        return [name[0], cells[0][name.end() :].strip()]
    is_right_to_left = not cells[0].isascii() and _WHOLE_NAME.fullmatch(cells[1])
    return cells[1::-1] if is_right_to_left else cells[:2]


def _split_rows(path: Path, text: str, separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each non-empty row after `header_line`."""
    rows: Iterator[list[str]]
    if separator in " \t":
        # Common Voice leaves quotation marks unbalanced, so a quoted cell never holds a tab.
        text = _QUOTED_CELL.sub(lambda cell: cell[1].replace('""', '"').replace("\n", " "), text)
        rows = (line.split("\t") for line in text.split("\n")[header_line:])
    else:
        lines = (line + "\n" for line in text.split("\n")[header_line:])
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line_number = header_line
    try:
        for line_number, row in enumerate(rows, header_line + 1):
            if any(cells := [cell.strip() for cell in row]):
                yield line_number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line_number + 1}: a quotation mark is out of place ({error})"
        ) from None


def _read_json_records(path: Path, text: str, end: int) -> _Records:
    """Parse consecutive JSON values, each of which may span several lines."""
    decoder, line_number, start = json.JSONDecoder(), 1, 0
    while value_start := re.compile(r"\S").search(text, end):
        line_number, start = line_number + text.count("\n", start, value_start.start()), value_start.start()
        try:
            value, end = decoder.raw_decode(text, start)
            objects = [dict(item.items()) for item in (value if isinstance(value, list) else [value])]
        except (ValueError, RecursionError, AttributeError):
            raise InputError(f"{path}, line {line_number}: not a JSON object") from None
        for fields in objects:
            cells = {name: _format_cell(cell) for name, cell in fields.items() if cell is not None}
            if find_columns(tuple(cells)).keys() & {"path", "id", "text"}:
                yield line_number, list(cells), list(cells.values())
            else:  # texts by their paths
                yield from (
                    (line_number, ("path", "text"), (name, _format_cell(cell)))
                    for name, cell in fields.items()
                )


def _format_cell(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
