"""Cached features with their transcripts, and the selection of each epoch's utterances."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fa_eg2._io.files import write_text
from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.data.corpora.config import NOISE, SYNTHETIC
from fa_eg2.data.corpora.splits import Splits
from fa_eg2.data.feature_cache import CachedExample, CachedSplit, read_split
from fa_eg2.encoders.base import EncoderSpec
from fa_eg2.errors import InputError
from fa_eg2.formats.writers import format_tsv_row
from fa_eg2.text.letters import to_sounded_form
from fa_eg2.text.normalize import UNKNOWN, split_words
from fa_eg2.text.pronunciation import transliterate_latin_words
from fa_eg2.training.config import LetterSchedule, RecipeConfig
from fa_eg2.training.ctc import encode_letters
from fa_eg2.training.data.caching import MAX_CLIP_SECONDS
from fa_eg2.training.data.phones import compute_phone_targets

log = logging.getLogger(__name__)

Labels = Mapping[str, Mapping[int, list[str]]]  # words by split name and clip index

_EXCLUSIONS_FILE = "left_out.tsv"
_NOISES_PER_EPOCH = 300


@dataclass(frozen=True)
class Utterance:
    example: CachedExample
    words: list[str]
    phones: list[int] | None = None  # in place of words, for speech in another language

    @property
    def is_foreign(self) -> bool:
        return self.phones is not None

    @cached_property
    def targets(self) -> list[int]:
        """The CTC target sequence."""
        return encode_letters(self.words) if self.phones is None else self.phones


class SpeechDataset:
    def __init__(
        self, config: RecipeConfig, splits: Splits, spell: Callable[[str], str], spec: EncoderSpec
    ) -> None:
        self._config, self._spell, self.splits = config, spell, splits
        self.cached = {
            name: read_split(config.cache / name, spec) for name in [*splits.by_name, SYNTHETIC, NOISE]
        }

    def select_utterances(
        self, epoch: int, pseudo_labels: Labels, schedule: LetterSchedule
    ) -> list[Utterance]:
        """One copy of every Persian split, rotating with `epoch`, and a quota of each other source.

        The last epoch has no foreign speech, so that training ends on Persian.
        """
        selected = _take_round_robin(self._noise, _NOISES_PER_EPOCH, epoch)
        labelled = [_build_utterances(self.cached[name], labels) for name, labels in pseudo_labels.items()]
        for utterances in [*self.train, *labelled]:
            copies = sorted({u.example.copy for u in utterances})
            selected += [u for u in utterances if u.example.copy == copies[epoch % len(copies)]]
        if epoch < schedule.epochs:
            selected += _take_round_robin(self.foreign, schedule.foreign_per_epoch, epoch)
        return selected + _take_round_robin(self._synthetic, schedule.synthetic_per_epoch, epoch)

    def get_usable_labels(self, name: str) -> dict[int, list[str]]:
        """The words of each clip of split `name` that is not excluded, by clip index."""
        return {i: words for i, words in self._labels[name].items() if i not in self._exclusions[name]}

    def report_exclusions(self) -> None:
        """Write the list of excluded clips, and log their counts by reason."""
        path = self._config.work / _EXCLUSIONS_FILE
        rows = [
            (self.cached[name].clips[i].name, reason, name)
            for name, reasons in self._exclusions.items()
            for i, reason in sorted(reasons.items())
        ]
        write_text(path, "".join(format_tsv_row(*row) for row in [("path", "cause", "split"), *rows]))
        for name, reasons in self._exclusions.items():
            if reason_counts := Counter(reason.partition(":")[0] for reason in reasons.values()):
                counts = "; ".join(f"{summary} ({count})" for summary, count in reason_counts.most_common())
                total = len(self.cached[name].clips)
                log.warning(
                    "%s: %d of %d clips are left out: %s. See %s", name, len(reasons), total, counts, path
                )
        for role, has_clips in (("training", any(self.train)), ("dev", self.dev)):
            if not has_clips:
                raise InputError(f"no {role} clip can be used; {path} says why")

    @cached_property
    def train(self) -> list[list[Utterance]]:
        return [
            _build_utterances(self.cached[name], self.get_usable_labels(name))
            for name in self.splits.list_names("train")
        ]

    @cached_property
    def dev(self) -> list[Utterance]:
        return [
            u
            for name in self.splits.list_names("dev")
            for u in _build_utterances(self.cached[name], self.get_usable_labels(name))
        ]

    @cached_property
    def foreign(self) -> list[Utterance]:
        """Every copy of the speech in other languages, shuffled."""
        utterances = []
        for name in self.splits.list_names("foreign"):
            split = self.cached[name]
            if not (phones := compute_phone_targets(split.clips)):
                raise InputError(f"{name}: no clip's `language` column names one that espeak-ng can read")
            utterances += [
                Utterance(example, [], [phone for i in example.clips for phone in phones[i]])
                for example in split.examples
                if all(i in phones for i in example.clips) and example.frames <= MAX_CLIP_SECONDS * FRAME_RATE
            ]
        return [utterances[i] for i in np.random.default_rng(self._config.seed).permutation(len(utterances))]

    @cached_property
    def _synthetic(self) -> list[Utterance]:
        split = self.cached[SYNTHETIC]
        persian = {i: words for i, words in self._labels[SYNTHETIC].items() if not split.clips[i].language}
        return _build_utterances(split, persian)

    @cached_property
    def _noise(self) -> list[Utterance]:
        return _build_utterances(self.cached[NOISE], self._labels[NOISE])

    @cached_property
    def _labels(self) -> dict[str, dict[int, list[str]]]:
        """Each clip's words in spoken form. Foreign speech has phones instead."""
        foreign = self.splits.list_names("foreign")
        return {
            name: {
                i: [*map(self._spell, split_words(transliterate_latin_words(clip.text)))]
                for i, clip in enumerate([] if name in foreign else split.clips)
            }
            for name, split in self.cached.items()
        }

    @cached_property
    def _exclusions(self) -> dict[str, dict[int, str]]:
        return {name: self._find_exclusions(name, part.role) for name, part in self.splits.by_name.items()}

    def _find_exclusions(self, name: str, role: str) -> dict[int, str]:
        """The reason for each excluded clip. Transcripts are checked for train, inexact and dev only."""
        split, labels = self.cached[name], self._labels[name]
        reasons = {i: f"it cannot be read: {reason}" for i, reason in split.unreadable.items()}
        frame_counts = {example.clips[0]: example.frames for example in split.examples if example.copy == 0}
        for index in sorted(labels.keys() - reasons.keys()) if role in ("train", "inexact", "dev") else ():
            if role != "dev" and (leak := self.splits.find_leak(split.clips[index])):
                reasons[index] = leak
            elif not labels[index] or UNKNOWN in labels[index]:
                reasons[index] = (
                    "the transcript is empty, or has a tag or words that cannot be put in Persian letters"
                )
            elif index not in frame_counts:  # it has only augmented copies
                continue
            elif frame_counts[index] > (MAX_CLIP_SECONDS + 1) * FRAME_RATE:
                reasons[index] = f"it is over {MAX_CLIP_SECONDS} s long: split it with start and end columns"
            elif _count_min_ctc_frames(labels[index]) > frame_counts[index]:
                reasons[index] = "the transcript is too long for its audio"
        return reasons


def _take_round_robin(utterances: Sequence[Utterance], count: int, epoch: int) -> list[Utterance]:
    """The `count` utterances of `epoch`, cycling through the list across epochs."""
    count = min(count, len(utterances))
    return [utterances[(epoch * count + i) % len(utterances)] for i in range(count)]


def _count_min_ctc_frames(words: list[str]) -> int:
    """CTC needs one frame for each letter and space, and a blank between repeated letters."""
    letters = to_sounded_form(" ".join(words)) + " "
    return len(letters) + sum(map(str.__eq__, letters, letters[1:]))


def _build_utterances(split: CachedSplit, labels: Mapping[int, list[str]]) -> list[Utterance]:
    return [
        Utterance(example, [word for i in example.clips for word in labels[i]])
        for example in split.examples
        if all(i in labels for i in example.clips)
    ]
