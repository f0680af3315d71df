"""Finding recordings that come without a manifest."""

import glob
from pathlib import Path

from fa_eg2.errors import InputError

_SUFFIXES = (
    ".aac",
    ".amr",
    ".flac",
    ".m4a",
    ".mkv",
    ".mp3",
    ".mp4",
    ".ogg",
    ".opus",
    ".wav",
    ".webm",
    ".wma",
)


def find_audio_files(*patterns: str) -> list[Path]:
    """Return the recordings that match these files, directories and globs, sorted within each pattern."""
    audio_paths = []
    for pattern in patterns:
        paths = (
            Path(pattern).rglob("*")
            if Path(pattern).is_dir()
            else map(Path, glob.glob(pattern, recursive=True))
        )
        if not (recordings := sorted(path for path in paths if path.suffix.lower() in _SUFFIXES)):
            raise InputError(f"{pattern}: there are no recordings there")
        audio_paths += recordings
    return audio_paths
