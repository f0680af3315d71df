"""Finding the recordings in a directory or zip file, and pairing each with its text file."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fa_eg2.batch.inputs import find_recordings
from fa_eg2.errors import InputError
from fa_eg2.training.data.long_recordings.archives import extract_zip, is_zip_path
from fa_eg2.training.data.long_recordings.provenance import BACKUP_SUFFIX, OutputChecksums
from fa_eg2.training.data.long_recordings.text_selection import TEXT_SUFFIXES, select_text

log = logging.getLogger(__name__)

_LANGUAGE_TAG = re.compile(r"\.(fa|fa[-_]ir|fas|per|persian|farsi)$")  # as in talk.fa.srt
_COMPANION_SUFFIXES = (*TEXT_SUFFIXES, BACKUP_SUFFIX)
_MAX_ZIP_DEPTH = 2


@dataclass
class Pairing:
    """The text file of each usable recording, and the reason why each other recording or zip file is not."""

    texts: dict[Path, Path] = field(default_factory=dict)
    excluded: dict[Path, str] = field(default_factory=dict)


def may_contain_pairs(source: Path) -> bool:
    """Whether `source` is a zip file, or a directory that contains text files or zip files."""
    if not source.is_dir():
        return is_zip_path(source) and source.is_file()
    return any(is_zip_path(path) or path.suffix.lower() in TEXT_SUFFIXES for path in _walk_files(source))


def find_pairs(source: Path, store: Path) -> Pairing:
    """Pair the recordings under `source` with their texts. Zip files are extracted into `store`.

    Raises:
        InputError: No recording has a usable text, or `source` is a zip file that cannot be extracted.
    """
    pairing = Pairing()
    if source.is_dir():
        roots = [*_expand_zips(source, store, pairing, depth=0)]
    else:
        roots = [*_expand_zips(extract_zip(source, store), store, pairing, depth=1)]
    recordings = [recording for root in roots for recording in _list_recordings(root)]
    # A job's journal is at the top of its output directory, which may be above `source`.
    paths = [source, *recordings, *(path for root in roots for path in _walk_files(root, hidden=True))]
    directories = {parent for path in paths for parent in Path(os.path.abspath(path)).parents}
    outputs = OutputChecksums(directories)

    companions = _group_companions({recording.parent for recording in recordings})
    # Each text is used once, so that a video and its extracted audio are not both trained on.
    for recording in sorted(recordings, key=lambda path: not os.path.isfile(path)):
        keys = [(recording.parent, name.casefold()) for name in (recording.name, recording.stem)]
        files = [path for key in keys for path in companions.pop(key, ())]
        try:
            pairing.texts[recording] = select_text(recording, files, outputs)
        except InputError as error:
            pairing.excluded[recording] = str(error)
    if not pairing.texts:
        for path, reason in pairing.excluded.items():
            log.warning("%s is left out: %s", path, reason)
        raise InputError(
            f"{source}: found no recording with a corrected text of the same name beside it, "
            "as talk.mp4 with talk.srt, talk.vtt, talk.docx or talk.txt"
        )
    return pairing


def _expand_zips(directory: Path, store: Path, pairing: Pairing, depth: int) -> Iterator[Path]:
    """Yield `directory` and the extracted copy of each zip file in it. Failures go to `pairing.excluded`."""
    yield directory
    for path in sorted(filter(is_zip_path, _walk_files(directory))):
        try:
            if depth == _MAX_ZIP_DEPTH:
                raise InputError(f"zip files are nested over {_MAX_ZIP_DEPTH} deep; extract it yourself")
            yield from _expand_zips(extract_zip(path, store), store, pairing, depth + 1)
        except InputError as error:
            pairing.excluded[path] = str(error).replace(str(path), "it", 1)


def _list_recordings(directory: Path) -> list[Path]:
    try:
        paths = [entry.clip.path for entry in find_recordings([str(directory)]) if entry.clip]
    except InputError:  # its recordings may all be in zip files
        return []
    # `find_recordings` also lists every file that it cannot open.
    return [
        path for path in paths if not is_zip_path(path) and path.suffix.lower() not in _COMPANION_SUFFIXES
    ]


def _group_companions(directories: set[Path]) -> dict[tuple[Path, str], list[Path]]:
    """The text files and backup records in `directories`, by directory and case-folded recording name."""
    groups = defaultdict(list)
    for path in (path for directory in directories for path in directory.glob("*")):
        if path.suffix.lower() not in _COMPANION_SUFFIXES:
            continue
        if os.path.isfile(path):
            groups[path.parent, _LANGUAGE_TAG.sub("", path.stem.casefold())].append(path)
        elif not os.path.isdir(path):
            log.warning("%s is ignored: it is a broken link or not a regular file", path)
    return groups


def _walk_files(directory: Path, *, hidden: bool = False) -> Iterator[Path]:
    """The files under `directory`, outside hidden subdirectories. `hidden` includes hidden files."""
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if hidden or not name.startswith("."))
