"""Building a manifest of clips from long recordings and their texts, with a list of what was excluded."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from fa_eg2._io.files import (
    acquire_lock,
    check_directory_empty,
    compute_fingerprint,
    get_file_signature,
    write_json,
    write_text,
)
from fa_eg2._runtime.progress import report_progress, track_progress
from fa_eg2.audio.media import Media
from fa_eg2.audio.source import AudioSource, Selection
from fa_eg2.data.manifest import Clip, read_manifest
from fa_eg2.errors import AudioError, InputError
from fa_eg2.formats.scripts import Script, parse_script, read_script
from fa_eg2.formats.writers import format_tsv_row
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.pipeline.alignment.stream import AlignmentSession
from fa_eg2.training.data.long_recordings.pairs import Pairing, find_pairs, may_contain_pairs
from fa_eg2.training.data.long_recordings.splitting import AlignedSpan, split_at_pauses

log = logging.getLogger(__name__)

ModelOpener = Callable[[ModelDirectory], AcousticModel]

MANIFEST_FILE, EXCLUSIONS_FILE = "train.tsv", "left_out.tsv"
_SEGMENTATION_VERSION = 2  # raise it with any change to alignment or splitting, to invalidate cached spans
_MAX_CLIP_SECONDS, _MAX_UNCHECKED_CHARACTERS = 30, 100  # a manifest row that exceeds both is aligned
# Holds each recording's spans and the extracted zip files. It is hidden, so directory scans skip it.
_STORE = ".aligned"
_PAUSES = "pauses and other sounds"


@dataclass
class SegmentedCorpus:
    """Training clips and excluded spans. A recording that is excluded entirely has no times."""

    clips: list[Clip] = field(default_factory=list)
    exclusions: list[tuple[Clip, str]] = field(default_factory=list)  # each with its reason
    # By exclusion reason; "" is the kept speech.
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    excluded_file_count: int = 0

    def write(self, directory: Path) -> Path:
        """Write the manifest and the list of exclusions, log their sizes, and return the manifest's path.

        Raises:
            InputError: No clip was kept.
        """
        _write_table(directory / EXCLUSIONS_FILE, "cause", self.exclusions)
        minutes = {reason: round(seconds / 60, 1) for reason, seconds in self.seconds.items()}
        retained_minutes, total = minutes.pop("", 0.0), sum(self.seconds.values()) / 60
        log.info(
            "Kept %.1f of %.1f minutes that were aligned, for %d clips in all",
            retained_minutes,
            total,
            len(self.clips),
        )
        summaries = [f"{count} minutes of {reason}" for reason, count in minutes.items() if count]
        if self.excluded_file_count:
            summaries.append(f"{self.excluded_file_count} of the files, as named above")
        if summaries:
            log.info("Left out: %s. See %s", "; ".join(summaries), directory / EXCLUSIONS_FILE)
        if not self.clips:
            raise InputError(f"no speech matched its text; {directory / EXCLUSIONS_FILE} says why")
        return write_manifest(self.clips, directory)

    def exclude(self, clip: Clip, reason: str) -> None:
        log.warning("%s is left out: %s", clip.name, reason)
        self.excluded_file_count += 1
        self.exclusions.append((replace(clip, text=""), reason))


class Segmenter:
    """Aligns and splits recordings. Results are cached under `directory`, so a killed run resumes.

    The `model` directory, by default the shipped one, and the encoder are opened lazily.
    """

    def __init__(self, model: Path | None, open_model: ModelOpener, directory: Path) -> None:
        self._model, self._open_model, self.store = model, open_model, directory / _STORE

    def segment_pairs(self, pairing: Pairing) -> SegmentedCorpus:
        """Segment recordings that each have a text file. An unusable one is logged and left out."""
        corpus = SegmentedCorpus()
        for path, reason in pairing.excluded.items():
            corpus.exclude(Clip(path), reason)
        for recording, text in track_progress(pairing.texts.items(), "Aligning recordings"):
            try:
                self._segment_recording(Clip(recording), read_script(text), corpus)
            except InputError as error:
                corpus.exclude(Clip(recording), str(error))
        return corpus

    def segment_rows(self, clips: Sequence[Clip]) -> SegmentedCorpus:
        """Segment a manifest's long rows, and keep the others unchanged."""
        corpus = SegmentedCorpus()
        for clip in track_progress(clips, "Aligning rows"):
            if needs_alignment(clip):
                self._segment_recording(clip, parse_script(clip.text, clip.name), corpus)
            else:
                corpus.clips.append(clip)
        return corpus

    def _segment_recording(self, clip: Clip, script: Script, corpus: SegmentedCorpus) -> None:
        try:
            duration, spans = self._get_or_align_spans(clip, script)
        except (AudioError, InputError) as error:
            corpus.exclude(clip, str(error))
            return
        corpus.seconds[_PAUSES] += duration
        for span in spans:
            corpus.seconds[_PAUSES] -= span.end - span.start
            corpus.seconds[span.exclusion_reason] += span.end - span.start
            part = replace(clip, start=span.start, end=span.end, text=span.text)
            if span.exclusion_reason:
                corpus.exclusions.append((part, span.exclusion_reason))
            else:
                corpus.clips.append(part)

    def _get_or_align_spans(self, clip: Clip, script: Script) -> tuple[float, list[AlignedSpan]]:
        audio_key = clip.name, os.path.isfile(clip.path) and get_file_signature(clip.path)
        checksums = self._directory.drop_accurate_branch().checksums
        path = self.store / f"{compute_fingerprint(_SEGMENTATION_VERSION, checksums, audio_key, script)}.json"
        with acquire_lock(self.store / "aligning"):  # under torchrun, every rank runs this
            if not path.exists():
                write_json(path, self._align_spans(clip, script))
        duration, spans = json.loads(path.read_bytes())
        return duration, [AlignedSpan(*span) for span in spans]

    def _align_spans(self, clip: Clip, script: Script) -> tuple[float, list[AlignedSpan]]:
        """Return the duration and the spans. A damaged recording gives the spans before the damage."""
        source = AudioSource(clip.path, selection=Selection(start=clip.start, end=clip.end))
        alignment = AlignmentSession(self._acoustic_model, source, script)
        with report_progress(f"Aligning {clip.path.name}, seconds") as advance:
            reported_seconds = 0

            def on_progress(seconds: float, _total: float | None) -> None:
                nonlocal reported_seconds
                advance(round(seconds) - reported_seconds)
                reported_seconds = round(seconds)

            transcript = alignment.build_transcript(alignment.iter_segments(on_progress))
        if alignment.error:
            if not transcript.segments:
                raise alignment.error
            log.warning("%s", alignment.error)
        return transcript.duration, split_at_pauses(transcript, alignment.get_spoken_matches(), clip.start)

    @cached_property
    def _directory(self) -> ModelDirectory:
        return ModelDirectory.open(self._model)

    @cached_property
    def _acoustic_model(self) -> AcousticModel:
        return self._open_model(self._directory)


def align_corpus(source: Path, output_directory: Path, model: Path | None, open_model: ModelOpener) -> Path:
    """Segment a directory, a zip file or a manifest's long rows, and return the new manifest's path.

    Raises:
        InputError: `output_directory` already has a manifest, or no clip was kept.
    """
    segmenter = Segmenter(model, open_model, output_directory)
    # An unfinished run may resume.
    if (output_directory / MANIFEST_FILE).exists() or not segmenter.store.is_dir():
        check_directory_empty(output_directory)
    if source.is_dir() or may_contain_pairs(source):
        corpus = segmenter.segment_pairs(find_pairs(source, segmenter.store))
    else:
        corpus = segmenter.segment_rows(read_manifest(source))
    return corpus.write(output_directory)


def needs_alignment(clip: Clip) -> bool:
    """Whether a manifest row is too long for one clip. Short texts skip opening the audio file."""
    if len(clip.text) <= _MAX_UNCHECKED_CHARACTERS:
        return False
    end = clip.end
    if end is None:
        with suppress(AudioError), Media(clip.path) as media:
            end = media.seconds
    # Without a duration in the header, estimate it at 15 characters per second.
    return (len(clip.text) / 15 if end is None else end - clip.start) > _MAX_CLIP_SECONDS


def write_manifest(clips: Iterable[Clip], directory: Path) -> Path:
    _write_table(directory / MANIFEST_FILE, "speaker", [(clip, clip.speaker) for clip in clips])
    return directory / MANIFEST_FILE


def _write_table(path: Path, last_column: str, rows: Iterable[tuple[Clip, str]]) -> None:
    """An unchanged table is not rewritten, because later stages use its modification time as a cache key."""
    lines = [format_tsv_row("path", "start", "end", "text", last_column)]
    for clip, last_cell in rows:
        times = (f"{clip.start:.3f}" * clip.is_excerpt, "" if clip.end is None else f"{clip.end:.3f}")
        text = " ".join(clip.text.split())
        lines.append(format_tsv_row(_get_relative_path(clip.path, path.parent), *times, text, last_cell))
    if not path.exists() or path.read_text("utf-8") != "".join(lines):
        write_text(path, "".join(lines))


def _get_relative_path(path: Path, directory: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), directory.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path.resolve())
