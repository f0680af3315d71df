"""Splitting a waveform into blocks of log-mel rows, for the CPU and GPU encoders."""

from collections.abc import Callable

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.encoders.base import FeatureFuture
from fa_eg2.encoders.embeddinggemma.config import FEATURE_DIM
from fa_eg2.encoders.embeddinggemma.mel import HOP, SAMPLES_PER_FRAME, compute_log_mel

# The encoder is causal, so a recording's last sound appears only in the frames after it.
_TAIL_PADDING = np.zeros(SAMPLE_RATE // 5, np.float32)


class MelBlockStream:
    """An `EncoderStream` that submits every complete frame immediately.

    Args:
        encode_block: Starts encoding the recording's next log-mel rows.
        count_blocks: Returns the number of blocks into which to split a number of frames.
    """

    def __init__(
        self, encode_block: Callable[[Floats], FeatureFuture], count_blocks: Callable[[int], int]
    ) -> None:
        self._encode_block, self._count_blocks = encode_block, count_blocks
        self._samples = np.zeros(HOP, np.float32)

    def submit(self, samples: Floats) -> FeatureFuture:
        self._samples = np.concatenate([self._samples, samples])
        remaining, futures = (len(self._samples) - HOP) // SAMPLES_PER_FRAME, []
        for block_count in range(self._count_blocks(remaining), 0, -1):
            frame_count = remaining // block_count  # equal sizes, because a short block is inefficient
            end = frame_count * SAMPLES_PER_FRAME
            futures.append(self._encode_block(compute_log_mel(self._samples[: end + HOP])))
            self._samples, remaining = self._samples[end:], remaining - frame_count
        return lambda: np.concatenate(
            [np.empty((0, FEATURE_DIM), np.float32), *(future() for future in futures)]
        )

    def flush(self, samples: Floats, *, ends_in_pause: bool = False) -> FeatureFuture:
        return self.submit(samples if ends_in_pause else np.concatenate([samples, _TAIL_PADDING]))
