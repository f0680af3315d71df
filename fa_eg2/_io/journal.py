"""An append-only log of a job's completed work, from which the job can resume."""

import json
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, get_type_hints

from filelock import FileLock

from fa_eg2._io.files import translate_write_errors
from fa_eg2._io.versions import check_format_version
from fa_eg2.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Entry = TypeVar("Entry", bound="DataclassInstance")


class Journal(Generic[Entry]):
    """JSON lines, each with one entry's fields and a format version. Several processes may share one.

    Args:
        path: The file. It is created, with its directory, if it is missing.
        entry: The dataclass of an entry. Its fields have plain types, such as `str` and `int`.
        version: The format version to write, and the newest that can be read.
    """

    def __init__(self, path: Path, entry: type[Entry], version: int) -> None:
        self._path, self._entry_type, self._version = path, entry, version
        self._lock = FileLock(path.with_suffix(".lock"))
        self._position = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def get_lock(self) -> AbstractContextManager[object]:
        """Return the interprocess lock, which makes a `read` and the following `append` atomic."""
        return self._lock

    def read(self) -> list[Entry]:
        """Return the entries that were appended, by any process, since the last call.

        A line that is truncated, as after a killed process, or that lacks a field, is skipped.

        Raises:
            InputError: A line comes from a newer release.
        """
        with self._lock, self._path.open("rb") as file:
            file.seek(self._position)
            lines, self._position = file.read().splitlines(), file.tell()
        return list(parse_entries(lines, self._entry_type, self._version, self._path))

    def append(self, entry: Entry) -> None:
        # The newline comes first, so that a truncated line does not corrupt the next entry.
        line = "\n" + json.dumps({"format_version": self._version, **asdict(entry)})
        with self._lock, translate_write_errors(self._path), self._path.open("ab") as file:
            file.write(line.encode())


def parse_entries(lines: Iterable[bytes], entry: type[Entry], version: int, path: Path) -> Iterator[Entry]:
    """Parse the lines of the journal at `path`. This needs no lock and no write permission.

    See `Journal` for the arguments, and `Journal.read` for what is skipped and raised.
    """
    types = get_type_hints(entry)
    for line in lines:
        try:
            fields = json.loads(line)
            check_format_version(fields["format_version"], version, path)
            values = {name: fields[name] for name in types}
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            continue
        if all(isinstance(values[name], field_type) for name, field_type in types.items()):
            yield entry(**values)
