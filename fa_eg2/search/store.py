"""A directory's index file: an SQLite database of recording indexes, keyed by the recordings' content.

The file holds only derived data, so no failure to read or write it stops a search. A damaged file is
replaced, and what cannot be written is kept in memory.
"""

import logging
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fa_eg2._io.versions import check_format_version
from fa_eg2.errors import InputError
from fa_eg2.search.recording_index import FORMAT_VERSION, RecordingIndex

log = logging.getLogger(__name__)

_APPLICATION_ID = 0x46454732  # "FEG2"
_SQLITE_MAGIC = b"SQLite format 3\0"
_BUSY_TIMEOUT_SECONDS = 30
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, size INTEGER, mtime_ns TEXT, content_hash TEXT);
CREATE TABLE IF NOT EXISTS recordings (content_hash TEXT PRIMARY KEY, model_id TEXT, error TEXT, data BLOB);
COMMIT;
"""


class FileEntry(NamedTuple):
    """A file's state when it was last read. `content_hash` is empty for a file that is not a recording."""

    size: int
    mtime_ns: int
    content_hash: str


class IndexEntry(NamedTuple):
    """`error` says why the recording was not read to its end. It is empty if it was."""

    recording_index: RecordingIndex
    error: str


class IndexStore:
    """Reads and writes the index file at `path`, which it creates on the first write.

    Args:
        model_id: Entries that another model wrote count as missing.
        is_default_path: Whether `path` has the reserved name. Any other file is replaced only if it is
            recognizably an index.

    Raises:
        InputError: The file is in a newer format, or is not an index and must not be replaced.
    """

    def __init__(self, path: Path, model_id: str, *, is_default_path: bool) -> None:
        self._path, self._model_id = path, model_id
        self._connection: sqlite3.Connection | None = None
        self._is_writable = True
        self._unsaved_entries: dict[str, IndexEntry] = {}
        header = b""
        with suppress(FileNotFoundError, *[OSError] * is_default_path), path.open("rb") as file:
            header = file.read(72)
        # SQLite's file header has `user_version` at byte 60 and `application_id` at byte 68.
        if header.startswith(_SQLITE_MAGIC) and int.from_bytes(header[68:]) == _APPLICATION_ID:
            check_format_version(int.from_bytes(header[60:64]), FORMAT_VERSION, path)
        elif header and is_default_path:
            self._discard_file()
        elif header:
            raise InputError(f"{path} is not a search index; name another file, or delete it if it was one")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def read_files(self) -> dict[str, FileEntry]:
        """Return the entry of each relative path."""
        files = {}
        for path, size, mtime_ns, content_hash in self._read_rows("SELECT * FROM files"):
            with suppress(TypeError, ValueError):  # a damaged row
                files[os.fsdecode(path)] = FileEntry(size, int(mtime_ns), str(content_hash))
        return files

    def read_content_hashes(self) -> set[str]:
        """Return the hashes of the recordings that this model has indexed."""
        rows = self._read_rows("SELECT content_hash FROM recordings WHERE model_id = ?", self._model_id)
        return {content_hash for (content_hash,) in rows}

    def read_entry(self, content_hash: str) -> IndexEntry | None:
        """Return None for an entry that is missing, damaged or from another model."""
        statement = "SELECT data, error FROM recordings WHERE content_hash = ? AND model_id = ?"
        for data, error in self._read_rows(statement, content_hash, self._model_id):
            with suppress(InputError, TypeError):
                return IndexEntry(RecordingIndex.from_bytes(data), error)
        return self._unsaved_entries.get(content_hash)

    def write_entry(self, content_hash: str, entry: IndexEntry) -> None:
        row = content_hash, self._model_id, entry.error, entry.recording_index.to_bytes()
        if not self._write_rows("REPLACE INTO recordings VALUES (?, ?, ?, ?)", [row]):
            self._unsaved_entries[content_hash] = entry

    def write_files(self, files: dict[str, FileEntry]) -> None:
        rows = [(os.fsencode(path), size, str(mtime), key) for path, (size, mtime, key) in files.items()]
        self._write_rows("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)

    def delete_files(self, paths: Iterable[str]) -> None:
        """Delete these paths' entries, and every recording index that no remaining path refers to."""
        self._write_rows("DELETE FROM files WHERE path = ?", [(os.fsencode(path),) for path in paths])
        orphans = self._read_rows("SELECT content_hash FROM recordings EXCEPT SELECT content_hash FROM files")
        self._write_rows("DELETE FROM recordings WHERE content_hash = ?", orphans)

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._path, _BUSY_TIMEOUT_SECONDS)
            self._connection.text_factory = lambda data: data.decode(errors="replace")
            self._connection.execute("PRAGMA secure_delete = ON")  # a deleted recording leaves no words
            if not self._connection.execute("PRAGMA user_version").fetchone()[0]:
                self._connection.executescript(_SCHEMA)
        return self._connection

    def _read_rows(self, statement: str, *parameters: object) -> list[Any]:
        try:
            if self._connection or os.path.isfile(self._path):
                return self._connect().execute(statement, parameters).fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            self._handle_error(error)
        return []

    def _write_rows(self, statement: str, rows: list[Any]) -> bool:
        """Commit the rows in one transaction, and return whether that succeeded."""
        for _ in range(2):  # the second attempt follows the replacement of a damaged file
            if rows and self._is_writable:
                try:
                    with self._connect() as connection:
                        connection.executemany(statement, rows)
                    return True
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    self._handle_error(error)
        return False

    def _handle_error(self, error: Exception) -> None:
        self.close()
        # SQLITE_ERROR is what a damaged schema gives. The other operational errors concern the file system.
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            self._disable_writes(error)
        elif self._is_writable:
            self._discard_file()

    def _discard_file(self) -> None:
        log.warning("%s is damaged, so the recordings are indexed again", self._path)
        try:
            self._path.unlink(missing_ok=True)
        except OSError as error:
            self._disable_writes(error)

    def _disable_writes(self, error: Exception) -> None:
        if self._is_writable:
            self._is_writable = False
            message = (
                "cannot save %s (%s); the next search will index again unless --index names another file"
            )
            log.warning(message, self._path, error)
