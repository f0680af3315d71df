"""Selecting the corrected text among the files that share a recording's name."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from fa_eg2.errors import InputError
from fa_eg2.formats.scripts import SCRIPT_SUFFIXES, read_script
from fa_eg2.training.data.long_recordings.provenance import (
    BACKUP_SUFFIX,
    OutputChecksums,
    is_resaved_document,
    read_recognized_text,
)

log = logging.getLogger(__name__)

# Downloaders and other recognizers write these too, so a file that is not a readable transcript is ignored.
_DATA_SUFFIXES = (".json", ".jsonl", ".tsv")
# A correction that was saved in one of these is refused by name, so that an older text does not replace it.
_UNREADABLE_SUFFIXES = (".doc", ".odt", ".rtf")
# In order of preference among files with the same words.
TEXT_SUFFIXES = (*SCRIPT_SUFFIXES, *_DATA_SUFFIXES, *_UNREADABLE_SUFFIXES)

_MTIME_TOLERANCE = 5  # seconds between files that were written together
_MIN_COPY_RATE = 2_000_000  # bytes per second


def select_text(recording: Path, files: Sequence[Path], outputs: OutputChecksums) -> Path:
    """Return the text to train on. Unedited recognizer output is never selected.

    Args:
        files: The text files and page backup records that have the recording's name.

    Raises:
        InputError: No text is usable, or several differ and nothing shows which one is the correction.
    """
    read_words = cache(_read_words)
    texts = [path for path in sorted(files) if path.suffix.lower() != BACKUP_SUFFIX]
    texts = [path for path in texts if path.suffix.lower() not in _DATA_SUFFIXES or read_words(path)]
    if not texts:
        raise InputError("no text file has its name")
    unedited = [path for path in texts if outputs.is_unedited(path)]
    backups = (read_recognized_text(path) for path in files if path.suffix.lower() == BACKUP_SUFFIX)
    recognized = {*map(read_words, unedited), *map(_split_words, filter(None, backups))} - {None}
    # An output that was saved again without a change has another checksum but the same words.
    candidates = [
        path for path in texts if path not in unedited and not (recognized and read_words(path) in recognized)
    ]
    if not candidates:
        raise InputError(f"its text is uncorrected recognizer output ({_join_names(texts)})")

    candidates = _filter_newest(candidates, recording)
    if len(candidates) > 1:
        if unreadable := [path for path in candidates if read_words(path) is None]:
            log.warning("%s: cannot read %s", recording.parent, _join_names(unreadable))
        candidates = [path for path in candidates if read_words(path)] or candidates[:1]
    if len(candidates) > 1 and len(counts := Counter(map(read_words, candidates))) > 1:
        candidates = _resolve_tie(candidates, [counts[read_words(path)] for path in candidates])
    selected = min(candidates, key=lambda path: TEXT_SUFFIXES.index(path.suffix.lower()))
    if len(texts) > 1:
        log.info("Of %s, %s is used", _join_names(texts), selected)
    return selected


def _filter_newest(texts: Sequence[Path], recording: Path) -> list[Path]:
    """The texts whose modification times are indistinguishable from the latest one."""
    mtimes = {path: path.stat().st_mtime for path in texts}
    latest, tolerance = max(mtimes.values()), float(_MTIME_TOLERANCE)
    # A copy that resets times separates two texts by the time it takes to copy the recording between them.
    if os.path.isfile(recording) and abs((status := recording.stat()).st_mtime - latest) <= tolerance:
        tolerance += status.st_size / _MIN_COPY_RATE
    return [path for path in texts if mtimes[path] >= latest - tolerance]


def _resolve_tie(texts: Sequence[Path], copy_counts: Sequence[int]) -> list[Path]:
    """Of equally recent texts, the only one that differs from the others, or the only re-saved Word file.

    Args:
        copy_counts: For each text, how many of `texts` have its words.
    """
    unique = [path for path, count in zip(texts, copy_counts, strict=True) if count == 1]
    if len(unique) == 1 or len(unique := [*filter(is_resaved_document, unique)]) == 1:
        return unique
    raise InputError(
        f"{_join_names(texts)} differ, and their modification times do not show which is the corrected text; "
        "keep only that one, or save it again"
    )


def _read_words(path: Path) -> tuple[str, ...] | None:
    """The words of a text file, or None if it cannot be read."""
    with suppress(InputError, OSError):
        return _split_words(read_script(path).text)
    return None


def _split_words(text: str) -> tuple[str, ...]:
    """Drops the punctuation and markup in which the output formats differ."""
    return tuple(re.findall(r"(?:[^\W_]|\u200c)+", text))


def _join_names(paths: Iterable[Path]) -> str:
    return ", ".join(path.name for path in paths)
