"""Locating FA-EG2's files in a directory or a hub repository."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fa_eg2.errors import ModelError

_READER_NAMES = ("persian_reader.pt", "reader.pt")
_TABLE_NAME, _VOCABULARY_NAME, _CONFIG_NAME = "word_table_fa.npy", "vocab_fa.txt", "reader_config.json"
_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+")


@dataclass(frozen=True)
class CheckpointFiles:
    """The files that make up one of FA-EG2's readers."""

    reader: Path
    table: Path
    vocabulary: Path
    config: Path  # may not exist


def find_reader_checkpoint(source: Path) -> Path | None:
    """`source` if it is a file, or else the reader checkpoint in that directory, if there is one."""
    if source.is_file():
        return source
    return _find_first_file(
        source / subdirectory / name for subdirectory in (".", "checkpoints") for name in _READER_NAMES
    )


def find_checkpoint_files(
    source: str | Path, table: Path | None = None, vocabulary: Path | None = None
) -> CheckpointFiles:
    """Locate a reader's files, and download them if needed. Raises `ModelError` if one is missing.

    `source` is a checkpoint, a directory or, if no such path exists, a hub repository. `table` and
    `vocabulary` default to the files beside the checkpoint.
    """
    path = Path(source).expanduser()
    if not path.exists() and _REPOSITORY.fullmatch(str(source)) and path.suffix != ".pt":
        from fa_eg2._hub.client import download, list_files

        expected_names = {*_READER_NAMES, _TABLE_NAME, _VOCABULARY_NAME, _CONFIG_NAME}
        names = [name for name in list_files(str(source), "model") if Path(name).name in expected_names]
        if not names:
            raise ModelError(f"{source} has none of FA-EG2's files")
        path = download(str(source), "model", names)
    if not (reader := find_reader_checkpoint(path)):
        raise ModelError(
            f"{path}: " + (f"no {' or '.join(_READER_NAMES)} in it" if path.is_dir() else "no such file")
        )
    reader_directory = reader.parent.absolute()
    roots = (
        [reader_directory, reader_directory.parent]
        if reader_directory.name == "checkpoints"
        else [reader_directory]
    )

    def locate_file(explicit_path: Path | None, name: str, flag: str) -> Path:
        candidates = (root / subdirectory / name for root in roots for subdirectory in (".", "word_tables"))
        if match := _find_first_file([explicit_path] if explicit_path else candidates):
            return match
        raise ModelError(
            f"{explicit_path}: no such file"
            if explicit_path
            else f"no {name} near {reader}; name it with {flag}"
        )

    table, vocabulary = (
        locate_file(table, _TABLE_NAME, "--word-table"),
        locate_file(vocabulary, _VOCABULARY_NAME, "--vocab"),
    )
    return CheckpointFiles(reader, table, vocabulary, reader.with_name(_CONFIG_NAME))


def _find_first_file(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)
