"""An output directory, and the journal of the files written to it.

The journal distinguishes generated files from the user's, records which outputs are complete, and maps each
output name to its source recording.
"""

import logging
import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from fa_eg2._io.files import compute_checksum, compute_fingerprint, get_file_signature, write_atomically
from fa_eg2._io.journal import Journal, parse_entries
from fa_eg2._io.overwriting import check_output
from fa_eg2.batch.tasks import TranscriptionTask
from fa_eg2.formats import DEFAULT_SUBTITLE_OPTIONS, FORMATS, SubtitleOptions

log = logging.getLogger(__name__)

JOURNAL_FILE = ".fa-eg2-journal.jsonl"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class _JournalEntry:
    output: str  # the recording's output name, relative to the directory
    suffix: str  # as in `.txt` or `.partial.txt`
    source: str  # the recording's path, and the part of it that was transcribed
    recipe: str  # cache key: a hash of the recording's size and mtime, and of the settings
    checksum: int


@dataclass(frozen=True)
class OutputTarget:
    """One output file of a task. The journal stores `cache_key` as `recipe`."""

    source: str
    cache_key: str
    format_name: str
    stem: str  # the preferred name; a number is appended on a collision
    tag: str  # appended after that number, as in `.ch2`


def read_output_checksums(journal: Path) -> set[tuple[str, int]]:
    """The file extension and CRC-32 of every output that the job journal at `journal` records."""
    entries = parse_entries(journal.read_bytes().splitlines(), _JournalEntry, FORMAT_VERSION, journal)
    return {("." + entry.suffix.rpartition(".")[2], entry.checksum) for entry in entries}


class OutputDirectory:
    """Assigns each recording an output name that is unique across this, later and concurrent jobs.

    Args:
        settings: All values that affect the transcripts. A file written with other settings is stale.
        inputs: The files that the job reads. They are never replaced, even with `overwrite`.
        subtitle_options: Part of the cache key of subtitle files only.
        highlight: Whether low-confidence words are highlighted. Part of the cache key of Word files only.
    """

    def __init__(
        self,
        directory: Path,
        settings: object,
        inputs: Iterable[Path],
        *,
        overwrite: bool,
        subtitle_options: SubtitleOptions = DEFAULT_SUBTITLE_OPTIONS,
        highlight: bool = True,
    ) -> None:
        self.subtitle_options, self.highlight = subtitle_options, highlight
        self._directory, self._settings, self._overwrite = directory, compute_fingerprint(settings), overwrite
        self._inputs = {path for path in inputs if path.suffix[1:].lower() in FORMATS}
        self._entries: dict[Path, list[_JournalEntry]] = defaultdict(list)
        self._name_by_source: dict[str, str] = {}
        self._source_by_name: dict[str, str] = {}  # keys are case-folded
        self._number_counters: dict[str, Iterator[int]] = defaultdict(lambda: count(1))  # per name
        self._journal = Journal(directory / JOURNAL_FILE, _JournalEntry, FORMAT_VERSION)
        self._read_new_entries()

    def assign_targets(self, task: TranscriptionTask, formats: Sequence[str]) -> list[OutputTarget]:
        """Return a target for each of `formats`, and reserve the task's output name."""
        clip, part = task.clip, task.selection
        if clip is None or not task.is_file:
            source, source_version = uuid.uuid4().hex, None  # a pipe's content is never cached
        else:
            source = f"{self._to_relative_path(clip.path)}|{clip.start}|{clip.end}|{part.channel}"
            if part.track or part.start or part.end:
                source += f"|{part.track}|{part.start}|{part.end}"
            source_version = get_file_signature(clip.path)
        stem = (task.relative_path.parent / task.relative_path.stem).as_posix()
        tag = f".{part.start:g}s" * bool(part.start or part.end)
        tag += f".track{part.track}" * bool(part.track) + f".ch{part.channel}" * bool(part.channel)
        cache_key = compute_fingerprint(source_version, self._settings, task.dialogue)
        targets = [
            OutputTarget(source, self._add_format_options(cache_key, format_name), format_name, stem, tag)
            for format_name in formats
        ]
        self._assign_name(targets[0])
        return targets

    def is_done(self, target: OutputTarget) -> bool:
        """Whether the file was written from this recording with these settings, even if since edited."""
        path = self._get_path(target)
        entries = self._entries[path]
        if self._overwrite or not entries or not path.is_file():
            return False
        entry = self._find_unmodified_entry(path) or entries[-1]
        return (entry.source, entry.recipe) == (target.source, target.cache_key)

    def check_writable(self, target: OutputTarget) -> None:
        """Raise `InputError` if writing `target` would overwrite a user's file."""
        if os.path.lexists(path := self._get_path(target)):
            check_output(
                path, self._inputs, overwrite=self._overwrite, is_generated=self._find_unmodified_entry
            )

    def write_target(self, target: OutputTarget, content: bytes, *, is_complete: bool) -> None:
        """Write `content` to the target's file, or to `NAME.partial.FORMAT` if `is_complete` is false."""
        with self._journal.get_lock():
            self._read_new_entries()
            partial_suffix = self._find_partial_suffix(target)
            if is_complete:
                self.check_writable(target)
            suffix = f".{target.format_name}" if is_complete else partial_suffix
            entry = _JournalEntry(
                self._assign_name(target), suffix, target.source, target.cache_key, zlib.crc32(content)
            )
            # Journal first: after a crash, an unrecorded file would be treated as the user's.
            self._journal.append(entry)
            self._read_new_entries()
            with write_atomically(self._get_path(target, suffix)) as temporary_path:
                temporary_path.write_bytes(content)
            if is_complete:
                self._get_path(target, partial_suffix).unlink(missing_ok=True)
                return
        log.info("What could be transcribed is in %s", self._get_path(target, partial_suffix))
        if self._get_path(target).exists():
            log.warning("%s is kept from an earlier run, and may be out of date", self._get_path(target))

    def _add_format_options(self, cache_key: str, format_name: str) -> str:
        """Default options leave `cache_key` unchanged, so that journals of earlier releases match."""
        if FORMATS[format_name].has_cues and self.subtitle_options != DEFAULT_SUBTITLE_OPTIONS:
            return compute_fingerprint(cache_key, vars(self.subtitle_options))
        if FORMATS[format_name].has_highlights and not self.highlight:
            return compute_fingerprint(cache_key, {"highlight": False})
        return cache_key

    def _get_path(self, target: OutputTarget, suffix: str | None = None) -> Path:
        return self._directory / (self._assign_name(target) + (suffix or f".{target.format_name}"))

    def _assign_name(self, target: OutputTarget) -> str:
        """Return the source's assigned name, or else the first unused of `NAME`, `NAME-2`, and so on."""
        name = self._name_by_source.get(target.source)
        while (
            name is None or self._source_by_name.setdefault(name.casefold(), target.source) != target.source
        ):
            number = next(self._number_counters[(target.stem + target.tag).casefold()])
            name = self._name_by_source[target.source] = (
                target.stem + f"-{number}" * (number > 1) + target.tag
            )
        return name

    def _find_partial_suffix(self, target: OutputTarget) -> str:
        """Return a suffix whose path is unused or holds this recording's unmodified partial transcript.

        The plain `.partial` may be in use, by the user or by a recording named `talk.partial.wav`.
        """

        def is_usable(suffix: str) -> bool:
            path, name = self._get_path(target, suffix), self._assign_name(target) + suffix.rpartition(".")[0]
            if self._source_by_name.get(name.casefold(), target.source) != target.source:
                return False
            return not os.path.lexists(path) or self._find_unmodified_entry(path) is not None

        suffixes = (f".{number}" * (number > 1) + f".partial.{target.format_name}" for number in count(1))
        return next(filter(is_usable, suffixes))

    def _read_new_entries(self) -> None:
        """Read the entries appended by any job since the last call. A name's last writer owns it."""
        for entry in self._journal.read():
            self._entries[self._directory / (entry.output + entry.suffix)].append(entry)
            self._name_by_source[entry.source] = entry.output
            for name in (entry.output, entry.output + entry.suffix.rpartition(".")[0]):
                self._source_by_name[name.casefold()] = entry.source

    def _find_unmodified_entry(self, path: Path) -> _JournalEntry | None:
        """Return the journal entry whose checksum matches the file at `path`, if any."""
        file_checksum = compute_checksum(path) if self._entries[path] and path.is_file() else None
        return next(
            (entry for entry in reversed(self._entries[path]) if entry.checksum == file_checksum), None
        )

    def _to_relative_path(self, path: Path) -> str:
        """Return `path` relative to the output directory, so a job resumes after both have moved."""
        try:
            return os.path.relpath(path.resolve(), self._directory.resolve())
        except ValueError:  # it is on another drive
            return str(path.resolve())
