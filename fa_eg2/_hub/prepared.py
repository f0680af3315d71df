"""Cached artifacts: directories that are built from a model once, and rebuilt if they are corrupted."""

import hashlib
import json
import logging
from collections.abc import Callable
from pathlib import Path

import xxhash

from fa_eg2._hub.caches import locate_artifact
from fa_eg2._io.files import build_directory_once, sync_file, write_json

log = logging.getLogger(__name__)

_CHECKSUMS_FILE = "checksums.json"


def get_or_build_artifact(name: str, build: Callable[[Path], None]) -> Path:
    """Return the cached directory `name`, calling `build` to fill it if it is missing or corrupted.

    Every call hashes the whole directory, so it detects corruption that preserves sizes and timestamps.

    Args:
        name: The cache key. It must change whenever the content would, and must not depend on the computer.
            It also selects the portable or the private cache: see `caches.py`.
    """
    directory = locate_artifact(name)
    existed = directory.exists()

    def build_with_checksums(temporary_directory: Path) -> None:
        if existed:
            log.warning("%s is damaged or from an older release; preparing it again", directory)
        build(temporary_directory)
        paths = sorted(temporary_directory.iterdir())
        for path in paths:
            sync_file(path)
        write_json(temporary_directory / _CHECKSUMS_FILE, {path.name: _hash_file(path) for path in paths})

    return build_directory_once(directory, build_with_checksums, is_complete=_is_intact)


def _is_intact(directory: Path) -> bool:
    try:
        checksums = json.loads((directory / _CHECKSUMS_FILE).read_bytes())
        return bool(checksums) and all(
            _hash_file(directory / name) == expected for name, expected in checksums.items()
        )
    except PermissionError:  # another user's files are not corrupted, and must not be replaced
        raise
    except (OSError, ValueError, AttributeError):
        return False


def _hash_file(path: Path) -> str:
    """XXH3 runs at memory bandwidth, so verification adds little to the startup time."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
