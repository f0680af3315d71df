"""Evidence of whether a text file is unedited recognizer output or was edited by a person."""

import codecs
import json
import logging
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

from fa_eg2._io.files import compute_checksum
from fa_eg2.batch.outputs import JOURNAL_FILE, read_output_checksums
from fa_eg2.errors import format_error

log = logging.getLogger(__name__)

BACKUP_SUFFIX = ".fa-eg2"  # the page's record of a transcript, beside its SRT file in a backup
_MAX_TEXT_BYTES = 100_000_000


class OutputChecksums:
    """The checksums of the outputs that the job journals in `directories` record.

    File names are ignored, so an output is still recognised after it is renamed or moved.
    """

    def __init__(self, directories: Iterable[Path]) -> None:
        self._checksums: set[tuple[str, int]] = set()
        for path in filter(os.path.isfile, (directory / JOURNAL_FILE for directory in directories)):
            try:
                self._checksums |= read_output_checksums(path)
            except OSError as error:
                log.warning(
                    "Uncorrected outputs cannot be detected with this journal: %s", format_error(error)
                )

    def is_unedited(self, path: Path) -> bool:
        """Whether `path` is a recorded output, apart from its line endings and byte order mark."""
        if not self._checksums:
            return False
        try:
            checksums = {compute_checksum(path)}
            if path.stat().st_size <= _MAX_TEXT_BYTES:
                content = path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
                checksums |= {zlib.crc32(content), zlib.crc32(codecs.BOM_UTF8 + content)}
        except OSError:
            return False
        return any((path.suffix.lower(), value) in self._checksums for value in checksums)


def read_recognized_text(backup: Path) -> str | None:
    """The recognizer's original text in one of the page's backup records.

    Returns None if the record is unreadable, if the user confirmed words in it, or if it shows that its words
    came from the user's own script.
    """
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        record = json.loads(backup.read_bytes())
        sentences, omitted = record["sentences"], record["entry"].get("omitted") or {}
        is_aligned = record["entry"].get("aligned") or omitted.get("unspoken") or omitted.get("unmatched")
        parts = [part for sentence in sentences for part in sentence.get("parts") or [sentence]]
        if not is_aligned and not any(part.get("lines") or part.get("checked") for part in parts):
            return " ".join(word["text"] for sentence in sentences for word in sentence["words"])
    return None


def is_resaved_document(path: Path) -> bool:
    """Whether `path` is a Word file whose properties show that it was saved again after its creation."""
    if path.suffix.lower() != ".docx":
        return False
    import docx  # slow to import
    from docx.opc.exceptions import OpcError

    with suppress(OpcError, BadZipFile, KeyError, ValueError, SyntaxError):
        properties = docx.Document(str(path)).core_properties
        return bool(properties.created and properties.modified and properties.modified > properties.created)
    return False
