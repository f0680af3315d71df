"""Reading any system's transcripts."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fa_eg2.data.columns import Row, TimeRange, parse_time_range
from fa_eg2.data.saved_transcripts import apply_word_corrections
from fa_eg2.data.tables import read_rows
from fa_eg2.errors import InputError
from fa_eg2.evaluation.inputs.ids import clean_id
from fa_eg2.evaluation.inputs.texts import (
    TEXT_SUFFIXES,
    is_single_transcript,
    read_text,
    strip_speaker_labels,
)
from fa_eg2.evaluation.metrics.scores import check_length

_TEXT_COLUMNS = ("prediction", "text", "sentence")  # beside an earlier one, a later one is the reference
_CONFIDENCE_NAMES = ("confidence", "probability", "conf", "score")
_DIRECTORY_SUFFIXES = (".json", ".jsonl", ".tsv", *TEXT_SUFFIXES)  # the richest format first


@dataclass(slots=True)
class HypothesisEntry:
    """One row of a transcript file. With a `span`, it is about that part of the recording."""

    id: str
    text: str
    span: TimeRange | None = None
    sources: Sequence[Row] = ()  # the rows that give confidences
    file: str = ""  # in a directory of transcripts, its path without the suffix

    def parse_confidences(self) -> list[float]:
        """Return one confidence for each word of the text, or an empty list."""
        try:
            values = [value for row in self.sources for value in _extract_confidences(row)]
        except (ValueError, TypeError, AttributeError):
            values = [math.nan]
        if not all(0 <= value <= 1 for value in values):
            raise InputError(f"{self.id}: its confidences are not numbers from 0 to 1")
        count = len(self.text.split())
        return values if len(values) in (0, count) else [sum(values) / len(values)] * count


@dataclass(frozen=True)
class SystemTranscripts:
    name: str
    entries: list[HypothesisEntry]


def read_systems(paths: Sequence[Path]) -> list[SystemTranscripts]:
    """Read one system per path, named by its stem, or by its path or number if stems collide."""
    stems = list(map(_get_system_name, paths))
    names = [
        stem if stem and stems.count(stem) == 1 else str(paths[index]) for index, stem in enumerate(stems)
    ]
    return [
        SystemTranscripts(name + f" ({index + 1})" * (names.count(name) > 1), read_entries(paths[index]))
        for index, name in enumerate(names)
    ]


def _get_system_name(path: Path) -> str:
    """Use the directory's name for `eval`'s output files, which are named after the test set."""
    stem = path.stem.removesuffix(".hypotheses")
    return stem if stem == path.stem or "." in stem else path.parent.name or stem


def read_entries(path: Path) -> list[HypothesisEntry]:
    """Read a table, JSON, one recording's text or subtitles, or a directory of any of those."""
    if path.is_dir():
        entries = list(_read_directory_entries(path))
    else:
        entries = (
            [_read_text_entry(path, path.name)]
            if is_single_transcript(path)
            else list(_read_table_entries(path))
        )
    if not entries:
        raise InputError(f"{path}: holds no transcripts")
    return entries


def _read_table_entries(path: Path) -> Iterator[HypothesisEntry]:
    rows = [(line, apply_word_corrections(row)) for line, row in read_rows(path)]
    column = next((name for name in _TEXT_COLUMNS if any(name in row for _, row in rows)), None)
    if rows and not column:
        raise InputError(f"{path}: no transcripts; name their column `text`")
    for line, row in rows:
        name = clean_id(row.get("path") or row.get("id", path.name * (len(rows) == 1)))
        text = row.get(column or "", "")
        if not name:
            raise InputError(f"{path}, line {line}: no path")
        check_length(text, path)
        if column not in row or (not text and row.get("error")):  # it failed, so it is missing
            continue
        text = strip_speaker_labels(text)
        if len(row) <= 2:
            yield HypothesisEntry(name, text)
        else:
            span = parse_time_range(row, f"{path}, line {line}")
            if span and name.startswith(("'-", "'=", "'+", "'@", "'\"")):  # guarded from spreadsheets
                name = name[1:]
            yield HypothesisEntry(name, text, span, [{**row, "text": text}])


def _read_text_entry(path: Path, name: str) -> HypothesisEntry:
    text = read_text(path)
    check_length(text, path)
    return HypothesisEntry(clean_id(name), text)


def _read_directory_entries(directory: Path) -> Iterator[HypothesisEntry]:
    """Yield each recording's transcript, from the richest format available."""
    files = [
        path for path in directory.rglob("[!.]*") if not path.stem.endswith(".metrics") and path.is_file()
    ]
    by_ascending_preference = (
        path for suffix in _DIRECTORY_SUFFIXES[::-1] for path in files if path.suffix.lower() == suffix
    )
    for stem, path in sorted({path.with_suffix(""): path for path in by_ascending_preference}.items()):
        is_text, name = path.suffix.lower() in TEXT_SUFFIXES, os.path.relpath(path, directory)
        for entry in [_read_text_entry(path, name)] if is_text else _read_table_entries(path):
            entry.file = str(stem)
            yield entry


def _extract_confidences(fields: dict[str, Any]) -> list[float]:
    """Return the word confidences, or else the segment or overall confidence repeated for each word."""
    for name in ("words", "segments"):
        parts = fields.get(name) or []
        parts = json.loads(parts) if isinstance(parts, str) else parts
        if values := [
            value for part in parts if isinstance(part, dict) for value in _extract_confidences(part)
        ]:
            return values
    raw_values = [fields[name] for name in _CONFIDENCE_NAMES if fields.get(name) not in (None, "")]
    words = fields.get("text", fields.get("word", "word")).split()
    return [float(str(value).replace(",", ".")) for value in raw_values[:1]] * len(words)
