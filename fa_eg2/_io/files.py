"""Atomic writes of files and directories, file locks, and change detection."""

import bz2
import errno
import gzip
import hashlib
import json
import lzma
import os
import re
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from platformdirs import user_cache_path

from fa_eg2.errors import InputError

StrPath = str | os.PathLike[str]

_MIN_FREE_BYTES = 1 << 20  # a disk with less free space counts as full
# On Windows, a virus scanner or an indexer briefly keeps each new file open, which blocks a rename.
_RENAME_RETRY_SECONDS = (0.05, 0.2, 0.5, 1, 3) if sys.platform == "win32" else ()
_BUNDLED_MODEL_PATH = "checkpoints/fa-eg2-small"
_OPENERS: dict[str, Callable[..., IO[Any]]] = {".xz": lzma.open, ".gz": gzip.open, ".bz2": bz2.open}


def get_cache_directory() -> Path:
    """Return the portable cache directory, which holds prepared artifacts and partial downloads."""
    return Path(os.environ.get("FA_EG2_CACHE") or user_cache_path("fa-eg2")).expanduser()


def get_bundled_model_directory() -> Path:
    """A wheel has the bundled model inside the package, and a checkout has it beside the package."""
    package_directory = Path(__file__).resolve().parents[1]
    packaged = package_directory / _BUNDLED_MODEL_PATH
    return packaged if packaged.is_dir() else package_directory.parent / _BUNDLED_MODEL_PATH


def open_compressed(path: Path, mode: str, **options: Any) -> IO[Any]:
    """Open a file, with xz, gzip or bzip2 compression if its suffix indicates one."""
    return _OPENERS.get(path.suffix.lower(), open)(path, mode, **options)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Translate a write error without a filename into an `OSError` whose filename is `path`."""
    try:
        yield
    except OSError as error:
        if error.filename or isinstance(error, BrokenPipeError):
            raise
        # numpy reports a short write without an errno.
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(path)) from error
    except RuntimeError as error:  # torch reports a full disk as `RuntimeError`
        if shutil.disk_usage(path.parent).free > _MIN_FREE_BYTES:
            raise
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error


def sync_file(path: Path) -> None:
    """Flush a file to disk. Otherwise a power failure can leave a renamed file filled with zeros."""
    with path.open("r+b") as file:  # Windows syncs only a file that is open for writing
        os.fsync(file.fileno())


def rename_with_retries(source: Path, destination: Path) -> None:
    """Like `os.replace`, but retry while Windows reports that another process has either path open."""
    for delay in _RENAME_RETRY_SECONDS:
        with suppress(PermissionError):
            return os.replace(source, destination)
        time.sleep(delay)
    os.replace(source, destination)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        with translate_write_errors(path):
            yield temporary_path
            sync_file(temporary_path)
        rename_with_retries(temporary_path, path)
    except OSError as error:
        if error.filename in (temporary_path, str(temporary_path)):  # report the destination instead
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def acquire_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path`, across threads and processes, during the block."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        yield


def build_directory_once(
    directory: Path, build: Callable[[Path], None], is_complete: Callable[[Path], bool] = Path.is_dir
) -> Path:
    """Return `directory`, building it atomically and under a lock unless it is complete.

    Args:
        build: Fills the temporary directory that it is given, which is then renamed to `directory`.
        is_complete: Validates `directory`. An existing one that fails is deleted and rebuilt.
    """
    if is_complete(directory):
        return directory
    with acquire_lock(directory):
        if is_complete(directory):  # another process built it while this one waited
            return directory
        if directory.exists():
            shutil.rmtree(directory)
        temporary_directory = directory.with_suffix(".part")
        shutil.rmtree(temporary_directory, ignore_errors=True)
        temporary_directory.mkdir()
        try:
            with translate_write_errors(directory):
                build(temporary_directory)
            rename_with_retries(temporary_directory, directory)
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)
    return directory


def check_directory_empty(directory: Path) -> None:
    """Raise `InputError` unless `directory` is missing or empty."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not empty; name a new directory, or delete it first")


def get_safe_suffix(name: str) -> str:
    """Return the suffix of `name` if it is valid on every file system, or else an empty string."""
    match = re.search(r"\.[A-Za-z0-9]{1,5}$", name)
    return match[0] if match else ""


def encode_utf8(text: str) -> bytes:
    """Encode `text` as UTF-8, escaping the surrogates that undecodable file names contain."""
    return text.encode(errors="backslashreplace")


def write_text(path: Path, text: str) -> None:
    """Write `text` atomically, as UTF-8 without newline translation."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_utf8(text))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def compute_fingerprint(*values: object) -> str:
    """Return a short, stable hash of JSON-serializable values."""
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()[:16]


def compute_checksum(path: Path) -> int:
    """Return a file's CRC-32, as stored formats record it."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def get_file_signature(path: Path) -> tuple[int, int]:
    """Return a file's size and modification time in nanoseconds, for change detection."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
