"""A recipe's clips by split, and what must be kept out of training."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from fa_eg2._io.files import compute_checksum, compute_fingerprint, get_file_signature
from fa_eg2.data.corpora.audio_files import find_audio_files
from fa_eg2.data.corpora.config import SpeechSource
from fa_eg2.data.corpora.sources import resolve_manifest
from fa_eg2.data.manifest import Clip, read_manifest
from fa_eg2.errors import InputError
from fa_eg2.text.letters import fold
from fa_eg2.text.normalize import split_sentences, split_words

log = logging.getLogger(__name__)

_HELD_OUT_ROLES = ("dev", "tuning", "test")
_DEV_FRACTION, _MAX_DEV_SENTENCES = 0.1, 400  # sentences, where no dev split is given


@dataclass(frozen=True)
class Split:
    role: str
    copies: int
    manifest: Path
    clips: list[Clip]
    copied_share: float = 1.0


def make_sentence_key(sentence: Sequence[str]) -> str:
    return fold("".join(sentence))


def read_split(speech: SpeechSource, source_directory: Path) -> Split:
    if speech.role == "unlabelled":
        return Split(speech.role, speech.copies, Path(speech.manifest), _read_unlabelled_clips(speech))
    manifest = resolve_manifest(speech.manifest, speech.role, source_directory)
    return Split(
        speech.role,
        speech.copies,
        manifest,
        _filter_by_speaker(speech, read_manifest(manifest)),
        speech.copied_share,
    )


class Splits:
    def __init__(self, speech: Mapping[str, SpeechSource], source_directory: Path) -> None:
        self.by_name = {name: read_split(source, source_directory) for name, source in speech.items()}
        self.cache_key = compute_fingerprint(
            {
                name: (source.model_dump(), get_file_signature(self.by_name[name].manifest))
                for name, source in speech.items()
            }
        )
        self._checksum = cache(compute_checksum)
        if not self.list_names("dev"):
            self._hold_out_dev()

    def list_names(self, *roles: str) -> list[str]:
        return [name for name, split in self.by_name.items() if split.role in roles]

    def iterate_clips(self, *roles: str) -> Iterator[Clip]:
        return (clip for name in self.list_names(*roles) for clip in self.by_name[name].clips)

    def select(self, list_names: Iterable[str]) -> "Splits":
        """Return a view of these splits. It still holds out the sentences and audio of all the others."""
        view = copy(self)
        view._held_out_keys, view._held_out_by_size = self._held_out_keys, self._held_out_by_size
        view.by_name = {name: self.by_name[name] for name in list_names}
        return view

    def is_held_out(self, sentence: Sequence[str]) -> bool:
        return make_sentence_key(sentence) in self._held_out_keys

    def find_leak(self, clip: Clip) -> str | None:
        """Return the reason why `clip` must not be trained on, or None."""
        if self.is_held_out(split_words(clip.text)):
            return "its sentence is in a dev or test split"
        for other in self._held_out_by_size.get(_get_file_size(clip), ()):
            overlap = max(clip.start, other.start) < min(clip.end or math.inf, other.end or math.inf)
            if overlap and self._checksum(clip.path) == self._checksum(other.path):
                return f"its audio is in a dev or test split: {other.name}"
        return None

    def iterate_transcripts(self) -> Iterator[str]:
        """Yield the transcripts of the training clips that do not leak."""
        return (clip.text for clip in self.iterate_clips("train") if not self.find_leak(clip))

    @cached_property
    def _held_out_keys(self) -> set[str]:
        texts = [clip.text for clip in self.iterate_clips(*_HELD_OUT_ROLES)]
        transcript_keys = {make_sentence_key(split_words(text)) for text in texts} - {""}
        return transcript_keys | {
            make_sentence_key(sentence)
            for text in texts
            for sentence in split_sentences(text)
            if len(sentence) > 2
        }

    @cached_property
    def _held_out_by_size(self) -> dict[int, list[Clip]]:
        """Index held-out clips by file size, so that only files of equal size need checksums."""
        clips_by_size = defaultdict(list)
        for clip in self.iterate_clips(*_HELD_OUT_ROLES):
            clips_by_size[_get_file_size(clip)].append(clip)
        clips_by_size.pop(0, None)
        return clips_by_size

    def _hold_out_dev(self) -> None:
        name = self.list_names("train")[0]
        split = self.by_name[name]
        keys = [compute_fingerprint(make_sentence_key(split_words(clip.text))) for clip in split.clips]
        if len(distinct := sorted(set(keys))) < 2:
            raise InputError(f"{split.manifest} has too few sentences to set some aside; give a dev split")
        dev_keys = set(distinct[: min(math.ceil(len(distinct) * _DEV_FRACTION), _MAX_DEV_SENTENCES)])
        train, dev = (
            [clip for clip, key in zip(split.clips, keys, strict=True) if (key in dev_keys) == is_dev]
            for is_dev in (False, True)
        )
        self.by_name[name] = replace(split, clips=train)
        self.by_name["dev" + "+" * ("dev" in self.by_name)] = Split("dev", 0, split.manifest, dev)
        log.info("There is no dev split, so %d of the %d training clips serve as one", len(dev), len(keys))


def _read_unlabelled_clips(speech: SpeechSource) -> list[Clip]:
    """Return a directory's recordings, or a manifest's clips without their transcripts."""
    if Path(speech.manifest).is_dir():
        return [*map(Clip, find_audio_files(speech.manifest))]
    return [
        replace(clip, text="")
        for clip in _filter_by_speaker(speech, read_manifest(speech.manifest, require_text=False))
    ]


def _filter_by_speaker(speech: SpeechSource, clips: Sequence[Clip]) -> list[Clip]:
    selected = [
        clip
        for clip in clips
        if clip.speaker not in speech.without_speakers
        and (not speech.only_speakers or clip.speaker in speech.only_speakers)
    ]
    if not selected:
        raise InputError(f"{speech.manifest}: no clip is by the speakers chosen")
    return selected


def _get_file_size(clip: Clip) -> int:
    return clip.path.stat().st_size if clip.path.is_file() else 0
