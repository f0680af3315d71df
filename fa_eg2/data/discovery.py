"""Finding the recordings that a pattern or a directory holds."""

import glob
import mimetypes
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from fa_eg2.audio.media import Media
from fa_eg2.data.tables import MEDIA_SUFFIX
from fa_eg2.errors import AudioError

SEARCH_INDEX_NAME = "fa-eg2-search-index.sqlite"  # SQLite's journal file has this prefix too

_NOT_RECORDING_CAUSES = ("not_media", "no_sound_track", "empty_file", "cut_off")  # of an `AudioError`
_AMBIGUOUS_SUFFIXES = (".ts", ".mts", ".raw")  # other file types have them too
_SYSTEM_DIRECTORIES = ("$RECYCLE.BIN", "System Volume Information", "lost+found")


def expand_pattern(name: str) -> list[str]:
    """Windows shells leave patterns to the program. Brackets are common in names, so they match literally."""
    if os.path.lexists(name) or not set("*?") & set(name):
        return [name]
    return sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) or [name]


def walk_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root` that may be recordings, and the directories that cannot be listed.

    Symbolic links to directories are followed last, so that a directory is listed under its own name.
    """
    directories, visited = deque([root]), set()
    while directories:
        directory = directories.popleft()
        if (real_path := os.path.realpath(directory)) in visited:
            continue
        visited.add(real_path)
        try:
            paths = sorted(directory.iterdir(), key=str)
        except OSError:
            yield directory
            continue
        for path in paths:
            if path.name.startswith((".", SEARCH_INDEX_NAME)) or path.name in _SYSTEM_DIRECTORIES:
                continue
            if not os.path.isdir(path):
                yield path
            elif not os.path.islink(path):
                directories.appendleft(path)
            elif not Path(os.path.realpath(root)).is_relative_to(os.path.realpath(path)):  # not an ancestor
                directories.append(path)


def is_recording(path: Path) -> bool:
    """Whether a path from `walk_files` has audio or may have: by its suffix, or because it is unreadable."""
    if os.path.isdir(path):
        return True
    if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would block
        return False
    mime_type = mimetypes.guess_type("file" + path.suffix)[0] or ""
    is_media_type = mime_type.startswith(("audio/", "video/")) and not mime_type.endswith(("mpegurl", "pls"))
    has_media_suffix = is_media_type or bool(re.fullmatch(MEDIA_SUFFIX, path.suffix))
    if has_media_suffix and path.suffix.lower() not in _AMBIGUOUS_SUFFIXES:
        return True
    return probe_media_error(path) not in _NOT_RECORDING_CAUSES


def probe_media_error(path: Path) -> str | None:
    """Return the cause of the `AudioError` that opening the file raises, or None if it opens."""
    try:
        with Media(path):
            return None
    except AudioError as error:
        return error.cause
