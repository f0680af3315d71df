"""Voice activity detection, chunking and the acoustic model, for one recording."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.vad import Vad
from fa_eg2.model.acoustic.ensemble import EnsembleStream
from fa_eg2.model.acoustic.model import AcousticModel, AcousticOutput, AcousticStream
from fa_eg2.model.heads.language import LanguageHead
from fa_eg2.model.heads.speaker import SpeakerHead
from fa_eg2.pipeline.timing import WordTimer

LIVE_CHUNK_SECONDS = 0.2  # longer chunks have higher throughput, and shorter ones lower latency


class PosteriorStream:
    """Buffers samples into chunks, which the encoder processes while the caller decodes earlier ones.

    Args:
        words, blank_skip_threshold: As for `Reader.create_stream`.
        live: Use short chunks, and read each one immediately.
        offset: The time of the first sample in the recording, in seconds.
        keep_loudness: Keep the whole recording's loudness, for words that are timed only at its end.
        language_head, speaker_head: Their outputs are included in each `AcousticOutput`.
        auxiliary_model: A second model, whose output is included in each `Posteriors`.
    """

    def __init__(
        self,
        model: AcousticModel,
        *,
        words: bool,
        blank_skip_threshold: float | None = None,
        live: bool = False,
        offset: float = 0.0,
        keep_loudness: bool = False,
        language_head: LanguageHead | None = None,
        speaker_head: SpeakerHead | None = None,
        auxiliary_model: AcousticModel | None = None,
    ) -> None:
        reader = model.reader.create_stream(words=words, blank_skip_threshold=blank_skip_threshold, live=live)
        primary = AcousticStream(model.encoder, reader, language_head, speaker_head)
        self._acoustic = EnsembleStream(primary, auxiliary_model) if auxiliary_model else primary
        self._vad = Vad(model.directory.short_pauses)
        self.timing = WordTimer(self._vad, model.directory, offset, keep_loudness or bool(auxiliary_model))
        self._chunk_seconds = LIVE_CHUNK_SECONDS if live else model.encoder.chunk_seconds
        self._max_pending_chunks = 0 if live else model.encoder.max_pending_chunks
        self._buffer: list[Floats] = []
        self._pending: deque[Floats] = deque()  # the samples of each unread chunk, before the VAD
        self._received_count = self._submitted_count = 0  # samples
        self._is_flushed = False

    @property
    def duration(self) -> float:
        """Seconds of audio received."""
        return self._received_count / SAMPLE_RATE

    def submit(self, samples: Floats) -> bool:
        """Take 16 kHz mono samples, and return whether they completed a chunk."""
        self._buffer.append(samples)
        self._received_count += len(samples)
        if is_complete := self._received_count - self._submitted_count >= self._chunk_seconds * SAMPLE_RATE:
            speech = self._vad.push(self._close_chunk())
            self._acoustic.submit(speech, self._vad.pop_pauses())
        return is_complete

    def flush(self) -> None:
        """Submit the last chunk. Further calls do nothing."""
        if not self._is_flushed:
            self._is_flushed = True
            speech = np.concatenate([self._vad.push(self._close_chunk()), self._vad.flush()])
            self._acoustic.flush(speech, self._vad.pop_pauses(), ends_in_pause=self._vad.in_pause)

    def read(self, *, drain: bool) -> Iterator[AcousticOutput]:
        """Unless `drain` is set, the latest few chunks are left pending to keep the encoder busy."""
        while len(self._pending) > (0 if drain else self._max_pending_chunks):
            self.timing.push(self._pending.popleft())
            yield self._acoustic.read()

    def _close_chunk(self) -> Floats:
        self._pending.append(np.concatenate([np.zeros(0, np.float32), *self._buffer]))
        self._buffer, self._submitted_count = [], self._received_count
        return self._pending[-1]
