"""The interface of a frozen audio encoder: waveform in, features out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.threads import prefetch_items
from fa_eg2.audio.rates import FRAME_RATE

FeatureFuture = Callable[[], Floats]  # blocks until it can return `[frames, feature_dim]` features
HiddenStateCallback = Callable[[Floats], None]  # receives the speaker head's input, block by block


@dataclass(frozen=True)
class EncoderSpec:
    """Describes an encoder. Two encoders with equal specs compute the same features.

    Attributes:
        id, revision: The repository and commit of the weights.
        feature_dim: The width of one output frame.
        frame_rate: Output frames per second, a multiple of the decoding clock's `FRAME_RATE`.
        window_seconds: The input window of a non-causal encoder, or None for a causal one.
        fingerprint: Changes whenever the weights or the implementation could change the output.
        pruning_checksum: The CRC-32 of the `pruning_mask` file, or None for the unpruned encoder.
        local_directory: The user's copy of the weights, or None for the downloaded one.
    """

    id: str
    revision: str
    feature_dim: int
    frame_rate: int
    window_seconds: float | None
    fingerprint: str
    pruning_checksum: int | None = None
    pruning_mask: Path | None = field(default=None, compare=False)
    local_directory: Path | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.frame_rate <= 0 or self.frame_rate % FRAME_RATE:
            raise ValueError(f"frame_rate must be a multiple of {FRAME_RATE}, not {self.frame_rate}")

    @property
    def name(self) -> str:
        """The name by which recipes and model directories refer to the encoder."""
        return f"{self.id}@{self.revision}"

    @property
    def stacking_factor(self) -> int:
        """The number of output frames in one frame of the decoding clock."""
        return self.frame_rate // FRAME_RATE

    @property
    def stacked_dim(self) -> int:
        """The input width of the networks that are trained on this encoder."""
        return self.stacking_factor * self.feature_dim

    def stack_frames(self, features: Floats) -> Floats:
        """Concatenate adjacent frames to `[frames, stacked_dim]` at `FRAME_RATE`, dropping any remainder."""
        frame_count = len(features) // self.stacking_factor
        return features[: frame_count * self.stacking_factor].reshape(frame_count, self.stacked_dim)


class EncoderStream(Protocol):
    """Encodes one recording. The features do not depend on how the samples are split between calls."""

    def submit(self, samples: Floats) -> FeatureFuture:
        """Start computing the next frames. A windowed encoder returns none until a window is complete."""

    def flush(self, samples: Floats, *, ends_in_pause: bool = False) -> FeatureFuture:
        """Submit the last samples, and start computing all remaining frames.

        `ends_in_pause` states that the recording ends in silence, so that it needs no padding.
        """


class Encoder(ABC):
    """A frozen audio encoder. Any number of streams and threads can share it."""

    spec: EncoderSpec
    chunk_seconds: float  # the audio to buffer for each call of `submit`, when latency does not matter
    max_pending_chunks: int  # the number of unresolved futures that keeps the encoder busy
    prefetch_count: int  # the same, for whole short recordings

    @abstractmethod
    def create_stream(self, on_hidden_states: HiddenStateCallback | None = None) -> EncoderStream:
        """`on_hidden_states` is called in order, on any thread, before the same frames' future returns."""

    def wait_until_loaded(self) -> None:  # noqa: B027
        """Block until weights that load in the background are ready."""

    def encode(self, samples: Floats) -> Floats:
        """The `[frames, feature_dim]` features of a whole recording of 16 kHz mono samples."""
        return self.create_stream().flush(samples)()

    def encode_each(self, recordings: Iterable[Floats]) -> Iterator[Floats]:
        """`encode` for each recording, with up to `prefetch_count` of them in progress."""
        futures = (self.create_stream().flush(samples) for samples in recordings)
        return (future() for future in prefetch_items(futures, lambda _: self.prefetch_count))
