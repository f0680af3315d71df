"""Resolution of input arguments into a list of recordings."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fa_eg2.data.discovery import expand_pattern, is_recording, probe_media_error, walk_files
from fa_eg2.data.manifest import Clip, read_manifest
from fa_eg2.data.saved_transcripts import is_transcript_file
from fa_eg2.data.tables import MEDIA_SUFFIX, read_rows
from fa_eg2.errors import InputError

log = logging.getLogger(__name__)

STDIN = "-"
_MANIFEST_SUFFIXES = (".tsv", ".csv", ".jsonl")
_AMBIGUOUS_SUFFIXES = (".json", ".txt")


@dataclass(frozen=True)
class InputRecording:
    """A recording to transcribe."""

    label: str  # its name in output and messages
    clip: Clip | None  # None is standard input
    relative_path: Path  # within the output directory, with the recording's suffix


def find_recordings(names: Sequence[str]) -> list[InputRecording]:
    """Return the recordings that files, directories, patterns and manifests specify, in order.

    Unreadable directory entries are included, so that their errors are reported in order. Raises `InputError`
    for a malformed manifest, and for a directory that has no recordings.
    """
    if names.count(STDIN) > 1:
        raise InputError("standard input can be read only once")
    names = [expanded for name in names for expanded in expand_pattern(name)]
    # A pattern such as `talk.*` also matches the transcripts of earlier runs.
    transcript_names = {name for name in names if os.path.isfile(name) and is_transcript_file(Path(name))}
    if transcript_names != set(names):
        for name in sorted(transcript_names):
            log.warning("%s is a saved transcript, and is skipped", name)
        names = [name for name in names if name not in transcript_names]
    return [recording for name in names for recording in _resolve_name(name)]


def _resolve_name(name: str) -> Iterator[InputRecording]:
    path = Path(name)
    if name == STDIN:
        yield InputRecording(name, None, Path("stdin"))
    elif os.path.isdir(path):
        if not (paths := sorted(filter(is_recording, walk_files(path)))):
            raise InputError(f"{path}: there is no audio or video in this directory")
        for child in paths:
            yield InputRecording(
                str(child), Clip(child), child.relative_to(path) if child != path else Path(path.name)
            )
    elif os.path.isfile(path) and _is_manifest(path):
        for clip in read_manifest(path, require_text=False):
            start_tag = f".{clip.start:g}s" if clip.is_excerpt else ""
            yield InputRecording(clip.name, clip, Path(clip.path.stem + start_tag + clip.path.suffix))
    else:
        yield InputRecording(name, Clip(path), Path(path.name))


def _is_manifest(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in _MANIFEST_SUFFIXES + _AMBIGUOUS_SUFFIXES or not probe_media_error(path):
        return False
    if is_transcript_file(path):  # `read_manifest` rejects it by name
        return True
    try:
        return suffix in _MANIFEST_SUFFIXES or bool(
            re.search(MEDIA_SUFFIX, next(read_rows(path))[1].get("path", ""))
        )
    except (InputError, StopIteration):
        return False
