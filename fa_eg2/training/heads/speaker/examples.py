"""The speaker head's examples: each speaker in several simulated scenes, each shared with other speakers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE, SAMPLES_PER_FRAME
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import Clip
from fa_eg2.errors import InputError
from fa_eg2.training.data.augment.effects import simulate_channel
from fa_eg2.training.data.augment.noise import scale_to_rms
from fa_eg2.training.data.augment.sounds import SoundBank

TURN_FRAMES = 64  # 2.6 s
TURNS_PER_SPEAKER = 6  # regardless of the speaker's number of clips
_TURNS_PER_SCENE = 4
_SPEAKERS_PER_GROUP = 200  # whose clips are in memory together


def simulate_scenes(
    clips: Sequence[Clip], sounds: SoundBank, rng: np.random.Generator
) -> Iterator[tuple[Floats, list[int]]]:
    """Simulate recordings in which a few speakers share one room, noise and microphone.

    Yields:
        The samples, and the speaker index of each run of `TURN_FRAMES` frames.

    Raises:
        InputError: The clips have fewer than two speakers.
    """
    clips_by_speaker = defaultdict(list)
    for clip in clips:
        if clip.speaker:
            clips_by_speaker[clip.speaker].append(clip)
    speaker_clips = list(clips_by_speaker.values())
    load_clip = lru_cache(_SPEAKERS_PER_GROUP * TURNS_PER_SPEAKER)(ClipLoader())
    if len(speaker_clips) < 2:
        raise InputError(f"speaker_head needs clips of at least two speakers, but found {len(speaker_clips)}")
    for group in np.array_split(
        rng.permutation(len(speaker_clips)), -(-len(speaker_clips) // _SPEAKERS_PER_GROUP)
    ):
        for turn in range(TURNS_PER_SPEAKER):
            for scene in np.array_split(rng.permutation(group), -(-len(group) // _TURNS_PER_SCENE)):
                parts = [
                    _sample_excerpt(
                        load_clip(speaker_clips[speaker][turn % len(speaker_clips[speaker])]), rng
                    )
                    for speaker in scene
                ]
                yield simulate_channel(np.concatenate(parts), rng, sounds), scene.tolist()


def _sample_excerpt(samples: Floats, rng: np.random.Generator) -> Floats:
    """A clip that is too short is repeated."""
    length = TURN_FRAMES * SAMPLES_PER_FRAME
    start = rng.integers(max(len(samples) - length, SAMPLE_RATE // 10))
    return scale_to_rms(samples.take(start + np.arange(length), mode="wrap"), rng.uniform(0.03, 0.08))
