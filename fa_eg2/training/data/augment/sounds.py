"""Recordings for augmentation: background noise, music and room impulse responses."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from fa_eg2._io.files import compute_fingerprint
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.media import Media
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.errors import DamagedAudioError

_MAX_SAMPLES = 60 * SAMPLE_RATE  # only the start of a longer file is used, to bound memory


@dataclass(frozen=True)
class SoundBank:
    """Audio files by their kind: `noise`, `music` or `room`. Each is decoded when it is first drawn."""

    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)

    @property
    def cache_key(self) -> str:
        """A hash that changes with the set of files."""
        return compute_fingerprint(
            {kind: [(path.name, path.stat().st_size) for path in self.files[kind]] for kind in self.files}
        )

    def has_kind(self, kind: str) -> bool:
        return bool(self.files.get(kind))

    def sample_file(self, kind: str, rng: np.random.Generator) -> Floats:
        """The samples of a random file of this kind."""
        return _load_samples(self.files[kind][int(rng.integers(len(self.files[kind])))]).astype(np.float32)

    def sample_excerpt(self, kind: str, length: int, rng: np.random.Generator) -> Floats:
        """`length` samples from a random offset in a random file, which is looped if it is shorter."""
        samples = self.sample_file(kind, rng)
        return samples.take(np.arange(length) + rng.integers(len(samples)), mode="wrap")


@lru_cache(512)
def _load_samples(path: Path) -> np.typing.NDArray[np.float16]:
    blocks, length = [np.zeros(1, np.float32)], 0
    with suppress(DamagedAudioError), Media(path) as media:
        for block in media:
            blocks.append(block)
            if (length := length + len(block)) >= _MAX_SAMPLES:
                break
    return np.concatenate(blocks).astype(np.float16)
