"""Recognising the rows that come from a JSON transcript, which has a manifest's `path` and `text` too."""

import json
from contextlib import suppress
from pathlib import Path

from fa_eg2.data.columns import Row
from fa_eg2.data.tables import read_rows
from fa_eg2.errors import InputError


def is_transcript_row(row: Row) -> bool:
    """Whether `row` has the `duration` and the timed words of fa-eg2's json and jsonl formats."""
    segments = row.get("segments", "")
    return "duration" in row and (segments == "[]" or ('"words"' in segments and '"confidence"' in segments))


def is_transcript_file(path: Path) -> bool:
    with suppress(InputError, StopIteration):
        return path.suffix.lower() in (".json", ".jsonl") and is_transcript_row(next(read_rows(path))[1])
    return False


def apply_word_corrections(row: Row) -> Row:
    """If a transcript's `words` were corrected, replace its `text` with them. Other rows are unchanged."""
    with suppress(ValueError, LookupError, TypeError):
        segments = json.loads(row["segments"]) if is_transcript_row(row) else []
        texts = [" ".join(word["text"] for word in segment["words"]) for segment in segments]
        if texts != [segment["text"] for segment in segments]:
            return row | {"text": " ".join(texts)}
    return row
