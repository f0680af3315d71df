"""Searching the recordings in directories, with their index files brought up to date first."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import xxhash

from fa_eg2._io.files import StrPath, compute_fingerprint, get_file_signature
from fa_eg2.audio.source import AudioSource
from fa_eg2.data.discovery import SEARCH_INDEX_NAME, expand_pattern, is_recording, walk_files
from fa_eg2.errors import AudioError, InputError, format_error
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.search.hits import SearchHit
from fa_eg2.search.query import Query
from fa_eg2.search.ranking import NamedIndex, search_indexes
from fa_eg2.search.recording_index import RecordingIndex
from fa_eg2.search.store import FileEntry, IndexEntry, IndexStore

log = logging.getLogger(__name__)

Progress = Callable[[float, float | None], object]  # seconds of audio done, and their total
# Returns the index of what could be read of a recording, and the error that ended the reading early.
Indexer = Callable[[AudioSource, Progress], tuple[RecordingIndex, AudioError | None]]


@dataclass(frozen=True)
class _Recording:
    path: Path
    content_hash: str
    store: IndexStore


def search_paths(
    query: Query,
    paths: Iterable[StrPath],
    model: ModelDirectory,
    indexer: Indexer,
    index_path: StrPath | None = None,
    progress: Progress | None = None,
) -> list[SearchHit]:
    """Search files, directories and patterns. `indexer` is called only for recordings that need it.

    A recording that cannot be read is logged as a warning and skipped.

    Raises:
        InputError: A path does not exist or has no recordings, or the model has no character head.
    """
    if not model.has_character_head:
        raise InputError(f"search requires a character CTC head, but {model.path} has no letters.onnx")
    files_by_root = _group_files(paths)
    if index_path is not None and len(files_by_root) > 1:
        raise InputError("an index file serves one directory; search one directory, or name no index file")
    with ExitStack() as stores:
        recordings: list[_Recording] = []
        for root, files in files_by_root.items():
            path = root / SEARCH_INDEX_NAME if index_path is None else Path(index_path).expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            model_key = compute_fingerprint(model.drop_accurate_branch().checksums)
            store = IndexStore(path, model_key, is_default_path=index_path is None)
            recordings += _synchronize_files(stores.enter_context(closing(store)), root, files)
        if not recordings:
            raise InputError(f"there is no readable audio or video in {', '.join(map(str, files_by_root))}")
        return search_indexes(query, _load_indexes(recordings, indexer, progress))


def _group_files(paths: Iterable[StrPath]) -> dict[Path, dict[str, Path]]:
    """Return the files to search, by the directory of their index file and their relative POSIX path."""
    files_by_root: dict[Path, dict[str, Path]] = {}
    seen_paths: set[str] = set()
    for path in (Path(name) for pattern in paths for name in expand_pattern(os.path.expanduser(pattern))):
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise InputError(f"{path}: no such file or directory")
        root, files = (path, sorted(walk_files(path), key=str)) if path.is_dir() else (path.parent, [path])
        files_by_name, real_root = files_by_root.setdefault(root, {}), os.path.realpath(root)
        for file in files:
            relative_parts = file.parts[len(root.parts) :]
            if (real_path := os.path.join(real_root, *relative_parts)) not in seen_paths:
                seen_paths.add(real_path)
                files_by_name["/".join(relative_parts)] = file
    return files_by_root


def _synchronize_files(store: IndexStore, root: Path, files: dict[str, Path]) -> list[_Recording]:
    """Hash the new and changed files, drop the entries of deleted ones, and return the recordings."""
    stored_entries, changed_entries, recordings = store.read_files(), {}, []
    for name, path in files.items():
        try:
            size_and_mtime, entry = get_file_signature(path), stored_entries.get(name)
            if entry is None or (entry.size, entry.mtime_ns) != size_and_mtime:
                content_hash = _hash_file(path) if is_recording(path) else ""
                entry = changed_entries[name] = FileEntry(*size_and_mtime, content_hash)
        except OSError as error:
            log.warning("skipped %s", format_error(error))
        else:
            recordings += [_Recording(path, entry.content_hash, store)] if entry.content_hash else []
    if recordings or stored_entries:  # a directory without recordings gets no index file
        store.write_files(changed_entries)
        store.delete_files(name for name in stored_entries.keys() - files.keys() if _is_deleted(root / name))
    return recordings


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _is_unchanged(recording: _Recording) -> bool:
    """If it is, a decoding error follows from its bytes. Otherwise the error may be temporary."""
    try:
        return _hash_file(recording.path) == recording.content_hash
    except OSError:
        return False


def _is_deleted(path: Path) -> bool:
    """A file that is only inaccessible keeps its entry."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _load_indexes(
    recordings: list[_Recording], indexer: Indexer, progress: Progress | None
) -> Iterator[NamedIndex]:
    """Yield each recording's index in order, building and saving those that are missing."""
    stored_hashes = {
        store: store.read_content_hashes() for store in {recording.store for recording in recordings}
    }
    pending_seconds = {
        (recording.store, recording.content_hash): AudioSource(recording.path).seconds or 0.0
        for recording in recordings
        if recording.content_hash not in stored_hashes[recording.store]
    }
    total_seconds, done_seconds = sum(pending_seconds.values()), 0.0
    if pending_seconds:
        log.info("indexing %d of %d recordings", len(pending_seconds), len(recordings))

    def report_progress(seconds: float, _: float | None) -> None:
        if progress:
            progress(done_seconds + seconds, max(total_seconds, done_seconds + seconds))

    for recording in recordings:
        if (entry := recording.store.read_entry(recording.content_hash)) is None:
            index, error = indexer(AudioSource(recording.path), report_progress)
            done_seconds += index.duration_ms / 1000
            entry = IndexEntry(index, str(error).removeprefix(f"{recording.path}: ") if error else "")
            if error is None or _is_unchanged(recording):
                recording.store.write_entry(recording.content_hash, entry)
        if entry.error:
            log.warning("%s: %s", recording.path, entry.error)
        yield str(recording.path), entry.recording_index
