"""The transcript directory, which holds a copy on disk of each of the page's transcripts.

A copy is a subdirectory named by the transcript's id. It has the members of the page's backup (`talk.fa-eg2`,
`talk.srt` and optionally the audio) and a manifest. Only the files that the manifest names are ever renamed
or deleted. An id belongs to one browser, so no browser overwrites the corrections made in another.
"""

import errno
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from fa_eg2._io.files import encode_utf8, rename_with_retries, write_atomically

DIRECTORY_VARIABLE = "FA_EG2_TRANSCRIPTS"
_MANIFEST_NAME = ".copy"
_MAX_STEM_BYTES = 200
_RESERVED_DISK_BYTES = 100_000_000  # audio is not copied into the last free space, which text needs
_UNSAFE_STEM = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|^[. ]|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)', re.I
)


def get_default_directory() -> Path:
    default = user_data_path("fa-eg2", appauthor=False) / "transcripts"
    return Path(os.environ.get(DIRECTORY_VARIABLE) or default)


def _validate_stem(stem: str) -> str:
    if not 0 < len(encode_utf8(stem)) <= _MAX_STEM_BYTES or _UNSAFE_STEM.search(stem):
        raise ValueError(f"must be 1 to {_MAX_STEM_BYTES} bytes, and a valid file name on every platform")
    return stem


def _validate_audio_suffix(suffix: str) -> str:
    if suffix.lower() == ".srt" or not re.fullmatch(r"\.\w{1,5}", suffix, re.ASCII):
        raise ValueError("must be a file extension other than .srt")
    return suffix


TranscriptId = Annotated[str, Field(pattern=r"^[0-9][0-9a-z.-]{0,62}[0-9a-z]$")]


class Manifest(BaseModel):
    """A copy's file names, and the time in milliseconds at which its transcript was last modified."""

    format_version: int = 1
    stem: Annotated[str, AfterValidator(_validate_stem)]
    audio_suffix: Annotated[str, AfterValidator(_validate_audio_suffix)]
    revision: int

    def list_paths(self, directory: Path) -> list[Path]:
        """Return the paths of the record, the subtitles and the audio."""
        return [directory / (self.stem + suffix) for suffix in (".fa-eg2", ".srt", self.audio_suffix)]


class CopyStore:
    """Writes and deletes copies. No method returns their content. The directory is created on first use."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.expanduser().absolute()
        self._lock = threading.Lock()

    def is_current(self, transcript_id: str, revision: int, *, with_audio: bool) -> bool:
        """Return whether the copy is complete and at least as new as `revision`."""
        if not (manifest := self._read_manifest(transcript_id)):
            return False
        paths = manifest.list_paths(self.directory / transcript_id)
        return manifest.revision >= revision and all(map(Path.is_file, paths if with_audio else paths[:-1]))

    def adopt_copy(self, transcript_id: str, source_id: str, source_revision: int) -> None:
        """Give a restored transcript the copy of its source, unless that copy has later changes."""
        with self._lock:
            source, destination = self._read_manifest(source_id), self.directory / transcript_id
            if source and source.revision <= source_revision and not destination.exists():
                rename_with_retries(self.directory / source_id, destination)

    def write_text(self, transcript_id: str, manifest: Manifest, record: str, subtitles: str) -> int:
        """Write a copy's text unless it has a later revision. Return the size of its audio, or 0."""
        directory = self.directory / transcript_id
        with self._lock:
            for path in (self.directory, directory):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (stored := self._read_manifest(transcript_id)):
                stored = manifest.model_copy(update={"revision": 0})
                _write_text(directory / _MANIFEST_NAME, stored.model_dump_json())
            if stored.revision <= manifest.revision:
                paths = manifest.list_paths(directory)
                for old_path, path in zip(stored.list_paths(directory), paths, strict=True):
                    if old_path.name != path.name and old_path.exists():
                        rename_with_retries(old_path, path)
                _write_text(paths[0], record)
                _write_text(paths[1], subtitles)
                _write_text(directory / _MANIFEST_NAME, manifest.model_dump_json())
                stored = manifest
            audio_path = stored.list_paths(directory)[-1]
            return audio_path.stat().st_size if audio_path.exists() else 0

    def write_audio(self, transcript_id: str, audio: IO[bytes], size: int) -> bool:
        """Write a copy's audio of `size` bytes. Return False if there is no such copy."""
        directory = self.directory / transcript_id
        with self._lock:
            if not (manifest := self._read_manifest(transcript_id)):
                return False
            if shutil.disk_usage(directory).free < size + _RESERVED_DISK_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with _open_private_file(manifest.list_paths(directory)[-1]) as file:
                shutil.copyfileobj(audio, file)
            return True

    def delete_copy(self, transcript_id: str) -> None:
        directory = self.directory / transcript_id
        with self._lock:
            if not (manifest := self._read_manifest(transcript_id)):
                return
            interrupted_writes = directory.glob(".*.part*")
            for path in (*manifest.list_paths(directory), *interrupted_writes, directory / _MANIFEST_NAME):
                path.unlink(missing_ok=True)
            with suppress(OSError):  # it contains files that the user added
                directory.rmdir()

    def _read_manifest(self, transcript_id: str) -> Manifest | None:
        with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
            content = (self.directory / transcript_id / _MANIFEST_NAME).read_bytes()
            return Manifest.model_validate_json(content)
        return None


@contextmanager
def _open_private_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that only its owner can read, and that atomically replaces `path`."""
    with write_atomically(path) as temporary_path:
        temporary_path.touch(mode=0o600)
        with temporary_path.open("wb") as file:
            yield file


def _write_text(path: Path, text: str) -> None:
    with _open_private_file(path) as file:
        file.write(encode_utf8(text))
