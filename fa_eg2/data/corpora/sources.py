"""Resolution of a recipe's sources to local files."""

import glob
import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from fa_eg2._io.files import compute_fingerprint, write_json
from fa_eg2._io.text_files import read_lines
from fa_eg2.data.corpora.config import HUB_PREFIX
from fa_eg2.data.corpora.parquet import extract_clips, is_parquet, read_texts
from fa_eg2.errors import InputError

_DEV_NAMES = "dev|val|valid|validation"
_SPLIT_NAMES = {"train": "train", "inexact": "train", "dev": _DEV_NAMES, "tuning": _DEV_NAMES, "test": "test"}
_MANIFESTS = (".tsv", ".csv", ".jsonl")


def resolve_manifest(source: str, role: str, source_directory: Path) -> Path:
    """Return a manifest of the source's clips. Parquet files are first extracted into `source_directory`."""
    files = _resolve_files(source, source_directory, role)
    if all(map(is_parquet, files)):
        return extract_clips(files, source_directory)
    if len(files) > 1:
        raise InputError(f"{source} holds several manifests ({files[0]}, {files[1]}); name one")
    return files[0]


def resolve_text_files(source: str, source_directory: Path, max_files: int | None = None) -> list[Path]:
    return _resolve_files(source, source_directory, None, max_files)


def read_text_lines(files: list[Path]) -> Iterator[str]:
    for file in files:
        if is_parquet(file):
            yield from read_texts(file)
        elif _is_jsonl(file.name):
            yield from _read_jsonl_texts(file)
        else:
            yield from read_lines(file)


def _is_jsonl(name: str) -> bool:
    return ".jsonl" in Path(name.lower()).suffixes


def _read_jsonl_texts(file: Path) -> Iterator[str]:
    for line_number, line in enumerate(read_lines(file), 1):
        try:
            yield line.strip() and str(json.loads(line)["text"] or "")
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file}, line {line_number}: not a JSON object with a `text`") from None


def _resolve_files(
    source: str, source_directory: Path, role: str | None, max_files: int | None = None
) -> list[Path]:
    if source.startswith(HUB_PREFIX):
        return _download_files(source, source_directory, role, max_files)
    if (directory := Path(source)).is_dir():
        names = [path.relative_to(directory).as_posix() for path in directory.rglob("*.*")]
        return [directory / name for name in _select_files(source, names, role)[:max_files]]
    matches = [source] if directory.exists() else sorted(glob.glob(source, recursive=True))
    if not matches:
        raise InputError(f"{source}: no such file")
    return list(map(Path, matches[:max_files]))


def _download_files(
    source: str, source_directory: Path, role: str | None, max_files: int | None
) -> list[Path]:
    """Download a hub source. The result is recorded, so later runs work offline and use the same data."""
    record_path = source_directory / f"hub-{compute_fingerprint(source, role, max_files)}.json"
    if record_path.exists() and all(
        map(Path.exists, files := list(map(Path, json.loads(record_path.read_bytes()))))
    ):
        return files
    from fa_eg2._hub.client import download, list_files, parse_dataset_address

    repository, revision, pattern = parse_dataset_address(source)
    repository_files = list_files(repository, "dataset", revision)
    nested_names = [
        name for name in repository_files if f"/{name}".startswith(f"/{pattern}".rstrip("/") + "/")
    ]
    names = [name for name in repository_files if fnmatchcase(name, pattern)] or _select_files(
        source, nested_names, role
    )
    directory = download(repository, "dataset", names[:max_files], revision)
    write_json(record_path, [str(directory / name) for name in names[:max_files]])
    return [directory / name for name in names[:max_files]]


def _select_files(source: str, names: list[str], role: str | None) -> list[str]:
    """Select a data set's files for the split with this `role`, or its text files if `role` is None."""
    names = sorted(name for name in names if "/." not in f"/{name}")
    if role is None:
        matches = [name for name in names if is_parquet(Path(name))]
        matches = matches or [name for name in names if _is_jsonl(name)]
        matches = matches or [name for name in names if ".txt" in Path(name.lower()).suffixes]
    else:
        split = re.compile(f"(^|[/_-])({_SPLIT_NAMES[role]})[/._-]", re.IGNORECASE)
        tables = [name for name in names if is_parquet(Path(name)) or name.lower().endswith(_MANIFESTS)]
        matches = [name for name in tables if split.search(name)]
        matches = [name for name in matches if is_parquet(Path(name))] or matches
        if len(directories := sorted({str(Path(name).parent) for name in matches})) > 1:
            raise InputError(
                f"{source} has a {role} split in {directories[0]} and in {directories[1]}; name one"
            )
    if not matches:
        raise InputError(f"{source}: found no {role or 'text'} files there; name the file, or several with *")
    return matches
