"""The references of a test set. Audio is accessed only on demand."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fa_eg2.data.columns import get_reference_text, parse_seconds
from fa_eg2.data.manifest import Clip, locate_audio, read_manifest, read_manifest_rows
from fa_eg2.data.tables import MEDIA_SUFFIX, SUFFIX
from fa_eg2.errors import AudioError
from fa_eg2.evaluation.inputs.ids import clean_id
from fa_eg2.evaluation.inputs.texts import (
    TEXT_SUFFIXES,
    is_single_transcript,
    read_text,
    strip_speaker_labels,
)
from fa_eg2.evaluation.metrics.scores import check_length


@dataclass(frozen=True)
class References:
    """The columns of a test set, in its order. A blind one has only empty texts."""

    name: str
    ids: list[str]
    texts: list[str]
    speakers: list[str]
    seconds: list[float | None]
    get_clip: Callable[[int], Clip]
    other_ids: Sequence[str] = ()  # the `id` column, where there is a `path` column too

    @classmethod
    def read(cls, path: Path) -> "References":
        """Read a manifest, one recording's transcript, or a directory of those. Raises `InputError`.

        A manifest's audio paths are not checked, which would be slow.
        """
        if path.is_dir() or is_single_transcript(path):
            return cls.from_clips(path, read_test_set(path))
        rows = list(read_manifest_rows(path))
        clips = {
            index: Clip(Path(name), "", "", *span)
            for index, (_, name, _, span) in enumerate(rows)
            if any(span)
        }

        def get_clip(index: int) -> Clip:
            return Clip(locate_audio(path.parent, rows[index][1]), "", "", *rows[index][3])

        return cls(
            path.stem,
            [
                clean_id(clips[index].name if index in clips else name)
                for index, (_, name, _, _) in enumerate(rows)
            ],
            [strip_speaker_labels(get_reference_text(row) or "") for _, _, row, _ in rows],
            [row.get("speaker", "") for _, _, row, _ in rows],
            [
                end - start if end else parse_seconds(row.get("duration"), location)
                for location, _, row, (start, end) in rows
            ],
            get_clip,
            [row.get("id", "") for _, _, row, _ in rows],
        )

    @classmethod
    def from_clips(cls, source: Path, clips: Sequence[Clip]) -> "References":
        """Build references whose ids omit the directory that contains both the clips and `source`."""
        names = [clip.name for clip in clips]
        prefixes = (f"{directory}{os.sep}" for directory in source.parents)
        prefix_length = next(
            (len(prefix) for prefix in prefixes if all(name.startswith(prefix) for name in names)), 0
        )
        return cls(
            source.stem,
            [clean_id(name[prefix_length:]) for name in names],
            [strip_speaker_labels(clip.text) for clip in clips],
            [clip.speaker for clip in clips],
            [None if clip.end is None else clip.end - clip.start for clip in clips],
            clips.__getitem__,
        )

    def __post_init__(self) -> None:
        check_length(max(self.texts, key=len, default=""), self.name)

    @property
    def is_blind(self) -> bool:
        return not any(self.texts)

    def load_durations(self, rows: Sequence[int]) -> None:
        """Read the durations of the clips in `rows` from their audio, where it is available."""
        clips = {index: self.get_clip(index) for index in rows if self.seconds[index] is None}
        for index, clip in clips.items():
            if os.path.isfile(clip.path):
                self.seconds[index] = _probe_duration(clip)


def read_test_set(path: Path, *, require_text: bool = True) -> list[Clip]:
    """Read the clips of a manifest, or of transcripts stored beside recordings with the same stem.

    `path` is the manifest, one such transcript, or a directory of them. Raises `InputError`.
    """
    if path.is_dir():
        texts, files = sorted(path.rglob("[!.]*")), []
    elif is_single_transcript(path):
        texts, files = [path], sorted(path.parent.glob(glob.escape(_strip_suffixes(path).name) + ".*"))
    else:
        return read_manifest(path, require_text=require_text)
    recordings = {
        _strip_suffixes(file): file for file in files or texts if re.fullmatch(MEDIA_SUFFIX, file.suffix)
    }
    by_preference = [
        file for suffix in TEXT_SUFFIXES[::-1] for file in texts if file.suffix.lower() == suffix
    ]
    text_by_stem = sorted(
        {_strip_suffixes(file): file for file in (by_preference if path.is_dir() else texts)}.items()
    )
    if not text_by_stem:
        return read_manifest(path)  # raises the appropriate error
    return [Clip(recordings.get(stem, file), read_text(file)) for stem, file in text_by_stem]


def _strip_suffixes(path: Path) -> Path:
    """Return the stem that `talk.mp4`, `talk.txt`, `talk.mp4.txt` and `talk.fa.srt` share."""
    return path.with_name(re.sub(f"(?<=.){SUFFIX}+$", "", path.name))


def _probe_duration(clip: Clip) -> float | None:
    from fa_eg2.audio.media import Media

    try:
        with Media(clip.path) as media:
            return media.seconds and max(media.seconds - clip.start, 0)
    except AudioError:
        return None
