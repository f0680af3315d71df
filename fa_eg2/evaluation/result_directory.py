"""The directory in which `eval` stores its results, and from which it resumes."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from fa_eg2._io.files import StrPath, compute_fingerprint, write_json, write_text
from fa_eg2._io.journal import Journal
from fa_eg2._io.overwriting import check_output
from fa_eg2.data.manifest import Clip
from fa_eg2.evaluation.comparison import Comparison
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.scores import compute_scores

JOURNAL_FILE = ".fa-eg2-hypotheses.jsonl"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class _SavedHypothesis:
    """One transcript, under a hash of the system that made it and one of the audio's bytes and times."""

    system: str
    audio: str
    text: str


class ResultDirectory:
    """Holds a journal of every transcript made, and each run's hypotheses and metrics under its `name`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._digests: dict[Path, str] = {}

    def get_output_paths(self, name: str) -> tuple[Path, Path]:
        """Return the paths of a run's hypotheses and metrics."""
        return self._path / f"{name}.hypotheses.tsv", self._path / f"{name}.metrics.json"

    def check_outputs(self, name: str, inputs: Sequence[StrPath | None], overwrite: bool) -> None:
        """Raise `InputError` if the run would overwrite one of its inputs, or a file that was edited."""
        for path, is_generated in zip(
            self.get_output_paths(name), (self._has_only_saved_texts, _is_metrics), strict=True
        ):
            check_output(path, inputs, overwrite=overwrite, is_generated=is_generated)

    def compute_audio_key(self, clip: Clip) -> str | None:
        """Return the key of a clip's transcripts, or None for a pipe or an unreadable file."""
        if clip.path not in self._digests:
            if not (os.path.isfile(clip.path) and os.access(clip.path, os.R_OK)):
                return None
            self._digests[clip.path] = compute_sha256(clip.path)
        return compute_fingerprint(self._digests[clip.path], clip.start, clip.end)

    def get_saved_texts(self, system: str) -> dict[str, str]:
        """Return the saved transcripts of `system`, by audio key."""
        return {entry.audio: entry.text for entry in self._entries if entry.system == system}

    def save(self, system: str, audio: str, text: str) -> None:
        self._entries.append(_SavedHypothesis(system, audio, text))
        self._journal.append(self._entries[-1])

    def write_hypotheses(self, name: str, references: References, texts: Sequence[str | None]) -> None:
        """Write `path<TAB>text` for each clip that has a text."""
        # Texts without an audio key are journalled too, because the journal is used to detect edited files.
        for text in self._find_unsaved(filter(None, texts)):
            self.save("", "", text)
        lines = (
            f"{references.get_clip(index).name}\t{text}\n"
            for index, text in enumerate(texts)
            if text is not None
        )
        write_text(self.get_output_paths(name)[0], "".join(lines))

    def write_metrics(self, name: str, comparison: Comparison, settings: object) -> None:
        """Write the three default rates of the comparison's one system, and all of its figures."""
        texts = comparison.scored[0].system.texts
        rates = compute_scores(comparison.references.texts, [text or "" for text in texts])
        counts = {"clips": len(texts), "missing": texts.count(None)}
        write_json(
            self.get_output_paths(name)[1],
            asdict(rates) | counts | {"settings": settings, "details": comparison.to_dict()},
        )

    @cached_property
    def _journal(self) -> Journal[_SavedHypothesis]:
        return Journal(self._path / JOURNAL_FILE, _SavedHypothesis, FORMAT_VERSION)

    @cached_property
    def _entries(self) -> list[_SavedHypothesis]:
        return self._journal.read()

    def _find_unsaved(self, texts: Iterable[str]) -> set[str]:
        return set(texts) - {entry.text for entry in self._entries}

    def _has_only_saved_texts(self, path: Path) -> bool:
        lines = path.read_bytes().decode(errors="replace").splitlines()
        return not self._find_unsaved(filter(None, (line.rpartition("\t")[2] for line in lines)))


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_metrics(path: Path) -> bool:
    with suppress(ValueError, TypeError):
        return {"wer", "strict_wer", "cer", "clips", "settings"} <= set(json.loads(path.read_bytes()))
    return False
