"""Encoding corpora into the feature cache shard by shard, skipping the shards that exist."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from fa_eg2._io.files import get_file_signature
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.progress import report_progress
from fa_eg2._runtime.ray import Cluster
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.vad import shorten_pauses
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.corpora.splits import Split
from fa_eg2.data.feature_cache import (
    FeatureShard,
    compute_shard_name,
    get_clip_key,
    has_shard,
    write_index,
    write_shard,
)
from fa_eg2.data.manifest import Clip
from fa_eg2.encoders.base import Encoder, EncoderSpec
from fa_eg2.encoders.registry import open_encoder
from fa_eg2.errors import AudioError
from fa_eg2.training.data.augment import effects
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.data.espeak import get_espeak_voice, synthesize_speech

log = logging.getLogger(__name__)

AUGMENTATION_VERSION = 2  # raise it with any change to augmentation or synthesis
SHARD_CLIPS = 200
MAX_CLIP_SECONDS = 120  # the longest clip that is trained on
_MAX_JOINED_SECONDS = 8.0  # clips are joined until they exceed a random length of at most this

WaveformLoader = Callable[[ClipLoader, Clip, np.random.Generator], Floats]


@dataclass(frozen=True)
class ShardPlan:
    name: str
    copy: int
    first_index: int  # of its first clip in the split
    clips: Sequence[Clip]
    load_waveform: WaveformLoader
    sounds: SoundBank


@dataclass(frozen=True)
class SplitPlan:
    """A split's shards, and their source files."""

    directory: Path
    clips: Sequence[Clip]
    shards: list[ShardPlan]
    sources: Sequence[Path]


class FeatureCacheWriter:
    """Plan the splits, then `fill` the cache."""

    def __init__(
        self,
        cache: Path,
        spec: EncoderSpec,
        threads: int | None = None,
        device: str = "cpu",
        sounds: SoundBank | None = None,
    ) -> None:
        self._sounds = sounds or SoundBank()
        self._cache, self._spec = cache, spec
        self._open = partial(open_encoder, spec, threads=threads, device=device)
        self.plans: list[SplitPlan] = []

    def plan_parts(self, parts: Mapping[str, Split]) -> None:
        """Plan a recipe's splits of recorded speech, by name."""
        for name, part in parts.items():
            self.plan_recordings(name, part.clips, part.copies, part.manifest, part.copied_share)

    def plan_recordings(
        self,
        split: str,
        clips: Sequence[Clip],
        copies: int,
        manifest: Path,
        copied_fraction: float = 1.0,
        clean_count: int | None = None,
    ) -> None:
        """Plan the original clips, and `copies` joined and augmented copies of `copied_fraction` of them.

        With `clean_count`, which is rounded up to whole shards, only that many original clips are planned,
        and only the other clips are copied.
        """
        clip_keys = [
            get_clip_key(clip, clip.path.is_file() and get_file_signature(clip.path)) for clip in clips
        ]
        sources = [manifest, *(clip.path for clip in clips)]
        self._plan_shards(
            split, clips, clip_keys, range(copies + 1), _load_recording, sources, copied_fraction
        )
        if clean_count:
            shards = self.plans[-1].shards
            shards[:] = [shard for shard in shards if (shard.first_index < clean_count) == (shard.copy == 0)]

    def plan_synthetic_speech(
        self, split: str, sentences: Sequence[str], foreign: Sequence[Clip] = ()
    ) -> None:
        """Plan espeak-ng speech for the Persian `sentences` and for the texts of the `foreign` clips."""
        texts = [*((text, "") for text in sentences), *((clip.text, clip.language) for clip in foreign)]
        clips = [
            Clip(Path(f"espeak-{i}"), text, language=language) for i, (text, language) in enumerate(texts)
        ]
        self._plan_shards(split, clips, texts, [1], _synthesize_clip)

    def plan_noise(self, split: str, count: int) -> None:
        """Plan `count` non-speech clips with empty transcripts."""
        clips = [Clip(Path(f"noise-{i}")) for i in range(count)]
        self._plan_shards(split, clips, list(range(count)), [1], partial(_generate_noise, self._sounds))

    def fill(self, selection: slice = slice(None), cluster: Cluster | None = None) -> int:
        """Encode `selection` of the shards, index complete splits, and return the number still missing."""
        shards = [(plan.directory, shard) for plan in self.plans for shard in plan.shards]
        missing = [
            (directory, shard)
            for directory, shard in shards[selection]
            if not has_shard(directory, shard.name)
        ]
        tasks, create_worker = [shard for _, shard in missing], partial(_create_worker, self._open)
        results = cluster.map(create_worker, tasks) if cluster else map(create_worker(), tasks)
        total = sum(len(shard.clips) for shard in tasks)
        with report_progress("Caching clips", total) as advance:
            for (directory, shard), encoded in zip(missing, results, strict=True):
                write_shard(directory, shard.name, encoded)
                advance(len(shard.clips))
        unfinished = [directory for directory, shard in shards if not has_shard(directory, shard.name)]
        for plan in self.plans:
            if plan.directory not in unfinished:
                copies = {shard.name: shard.copy for shard in plan.shards}
                write_index(plan.directory, self._spec, plan.clips, copies, plan.sources)
        return len(unfinished)

    def _plan_shards(
        self,
        split: str,
        clips: Sequence[Clip],
        clip_keys: Sequence[object],
        copies: Sequence[int],
        load_waveform: WaveformLoader,
        sources: Sequence[Path] = (),
        copied_fraction: float = 1.0,
    ) -> None:
        shards, augmentation = [], (AUGMENTATION_VERSION, self._sounds.cache_key)
        for copy in copies:
            for first_index in range(
                0, len(clips), SHARD_CLIPS * (round(1 / copied_fraction) if copy else 1)
            ):
                part = slice(first_index, first_index + SHARD_CLIPS)
                name = compute_shard_name(self._spec, augmentation, copy, first_index, clip_keys[part])
                shards.append(ShardPlan(name, copy, first_index, clips[part], load_waveform, self._sounds))
        self.plans.append(SplitPlan(self._cache / split, clips, shards, sources))


def _create_worker(open_encoder: Callable[[], Encoder]) -> Callable[[ShardPlan], FeatureShard]:
    encoder, load_clip = cache(open_encoder), ClipLoader()
    return lambda shard: _encode_shard(encoder(), load_clip, shard)


def _encode_shard(encoder: Encoder, load_clip: ClipLoader, shard: ShardPlan) -> FeatureShard:
    rng = np.random.default_rng([shard.copy, shard.first_index, len(shard.clips[0].path.name)])
    encoded = FeatureShard()

    def load_readable_clips() -> Iterator[tuple[list[int], Floats]]:
        for index, clip in enumerate(shard.clips, shard.first_index):
            try:
                yield [index], shard.load_waveform(load_clip, clip, rng)
            except AudioError as error:
                encoded.unreadable[index] = str(error)

    def generate_recordings() -> Iterator[Floats]:
        clips = load_readable_clips()
        for clip_indices, samples in _augment_clips(clips, rng, shard.sounds) if shard.copy else clips:
            encoded.clips.append(clip_indices)
            # A windowed encoder is slow, so it skips pauses here as it does in transcription.
            yield shorten_pauses(samples) if encoder.spec.window_seconds else samples

    stacked = map(encoder.spec.stack_frames, encoder.encode_each(generate_recordings()))
    encoded.features += (features.astype(np.float16) for features in stacked)
    return encoded


def _augment_clips(
    clips: Iterator[tuple[list[int], Floats]], rng: np.random.Generator, bank: SoundBank
) -> Iterator[tuple[list[int], Floats]]:
    waveforms = {i: samples for (i,), samples in clips if len(samples) <= MAX_CLIP_SECONDS * SAMPLE_RATE}
    voices = list(waveforms.values())
    pending = [int(i) for i in rng.permutation(list(waveforms))]
    while pending:
        clip_indices: list[int] = []
        parts: list[Floats] = []
        length = rng.uniform(0, _MAX_JOINED_SECONDS) * SAMPLE_RATE
        while pending and sum(map(len, parts)) <= length:
            clip_indices.append(pending.pop())
            parts.append(effects.perturb_pitch_and_tempo(waveforms[clip_indices[-1]], rng))
        joined = effects.concatenate_with_pauses(parts, rng)
        yield clip_indices, effects.simulate_channel(joined, rng, bank, voices)


def _load_recording(load_clip: ClipLoader, clip: Clip, _: np.random.Generator) -> Floats:
    return load_clip(clip)


def _synthesize_clip(_: ClipLoader, clip: Clip, rng: np.random.Generator) -> Floats:
    return synthesize_speech(clip.text, rng, get_espeak_voice(clip.language) or "fa")


def _generate_noise(sounds: SoundBank, _: ClipLoader, __: Clip, rng: np.random.Generator) -> Floats:
    return effects.sample_background(int(rng.uniform(1, 6) * SAMPLE_RATE), rng, sounds) * (
        rng.random() > 0.05
    )
