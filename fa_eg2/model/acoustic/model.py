"""The acoustic model: one frozen encoder with the reader that was trained on it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fa_eg2._io.files import StrPath
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.base import Encoder, FeatureFuture
from fa_eg2.encoders.registry import open_encoder
from fa_eg2.errors import ModelError
from fa_eg2.model.acoustic.ctc_reader import CtcReader
from fa_eg2.model.acoustic.imported import ImportedReader
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.model.acoustic.reader import Reader, ReaderStream
from fa_eg2.model.directory import PRUNING_MASK_FILE, ModelDirectory
from fa_eg2.model.heads.language import LanguageHead
from fa_eg2.model.heads.speaker import SpeakerHead


def open_reader(directory: ModelDirectory) -> Reader:
    """The directory's reader alone, for features that are already cached."""
    return CtcReader(directory) if directory.has_character_head else ImportedReader(directory)


class AcousticModel:
    """Samples in, posteriors out. Any number of streams and threads can share it.

    Raises:
        ModelError: The directory's reader was trained on another encoder or pruning mask.
    """

    def __init__(self, encoder: Encoder, directory: ModelDirectory) -> None:
        actual = encoder.spec.name, encoder.spec.pruning_checksum
        expected = directory.encoder, directory.checksums.get(PRUNING_MASK_FILE)
        if actual != expected:
            raise ModelError(f"{directory.path} needs (encoder, mask checksum) {expected}, not {actual}")
        self.encoder, self.directory, self.reader = encoder, directory, open_reader(directory)

    @classmethod
    def open(
        cls,
        directory: ModelDirectory,
        encoder_directory: StrPath | None = None,
        *,
        threads: int | None = None,
        device: str = "cpu",
    ) -> Self:
        """`encoder_directory` is the user's copy of the encoder's weights, if they have one."""
        spec = directory.resolve_encoder_spec(encoder_directory)
        return cls(open_encoder(spec, threads=threads, device=device), directory)

    def compute_posteriors(self, recordings: Iterable[Floats]) -> Iterator[list[Posteriors]]:
        """The posteriors of each whole recording, without voice activity detection."""
        stacked = map(self.encoder.spec.stack_frames, self.encoder.encode_each(recordings))
        return map(self.reader.read, stacked)


@dataclass(frozen=True)
class AcousticOutput:
    """The result for one chunk of samples.

    Attributes:
        frames: The indexes of the frames that the encoder completed. It is empty while a window fills.
        posteriors: They may end before `frames` does, because the reader waits for right context.
        foreign_log_odds, speaker_embeddings: One row for each of `frames`. None without the head or frames.
    """

    frames: range
    posteriors: list[Posteriors]
    foreign_log_odds: Floats | None
    speaker_embeddings: Floats | None


class AcousticStream:
    """One recording. Submit chunks ahead of reading them, so that the encoder runs beside the caller."""

    def __init__(
        self,
        encoder: Encoder,
        reader: ReaderStream,
        language_head: LanguageHead | None = None,
        speaker_head: SpeakerHead | None = None,
    ) -> None:
        self._spec, self._reader = encoder.spec, reader
        self._language_head, self._speaker_head = language_head, speaker_head
        blocks = self._speaker_blocks = deque[Floats]()  # appended to on the encoder's threads
        self._encoder = encoder.create_stream(
            (lambda rows: blocks.append(speaker_head(rows))) if speaker_head else None
        )
        self._pending: deque[tuple[FeatureFuture, bool]] = deque()  # each chunk, and whether it is the last
        self._pauses: deque[int] = deque()
        self._remainder = np.zeros((0, self._spec.feature_dim), np.float32)  # too few frames to stack
        self._position = 0

    def submit(self, samples: Floats, pauses: Iterable[int] = ()) -> None:
        """Start encoding a chunk. `pauses` are the indexes of further frames that follow a pause."""
        self._pauses += pauses
        self._pending.append((self._encoder.submit(samples), False))

    def flush(self, samples: Floats, pauses: Iterable[int] = (), *, ends_in_pause: bool = False) -> None:
        """`submit` for the last chunk."""
        self._pauses += pauses
        self._pending.append((self._encoder.flush(samples, ends_in_pause=ends_in_pause), True))

    def read(self) -> AcousticOutput:
        """Wait for the oldest unread chunk."""
        future, last = self._pending.popleft()
        unstacked = np.concatenate([self._remainder, future()])
        features = self._spec.stack_frames(unstacked)
        self._remainder = unstacked[len(features) * self._spec.stacking_factor :]
        frames = range(self._position, self._position + len(features))
        self._position = frames.stop
        pauses = []
        while self._pauses and self._pauses[0] <= frames.stop:
            pauses.append(self._pauses.popleft())
        return AcousticOutput(
            frames,
            list(self._reader.push(features, last=last, pauses=pauses)),
            self._language_head(features) if self._language_head and frames else None,
            self._pop_speaker_embeddings(len(frames)) if self._speaker_head and frames else None,
        )

    def _pop_speaker_embeddings(self, frame_count: int) -> Floats:
        blocks: list[Floats] = []
        while sum(map(len, blocks)) < frame_count:
            blocks.append(self._speaker_blocks.popleft())
        return np.concatenate(blocks)
