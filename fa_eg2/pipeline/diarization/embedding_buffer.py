"""Buffers the speaker head's output until the corresponding words are decoded."""

from collections.abc import Sequence

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.heads.speaker import EMBEDDING_SIZE
from fa_eg2.pipeline.postprocessing.chain import StreamContext
from fa_eg2.results import Word

_LAG_SECONDS = 0.04  # the delay of the encoder's second layer
_MARGIN_SECONDS = 0.08  # audio around a word is attributed to it, unless it overlaps another word


class SpeakerEmbeddingBuffer:
    def __init__(self) -> None:
        self._rows, self._times = np.zeros((0, EMBEDDING_SIZE + 1), np.float32), np.zeros(0)

    def pool_words(self, words: Sequence[Word], context: StreamContext) -> Floats:
        """Append the context's frames, and sum the rows of each word to `[words, EMBEDDING_SIZE + 1]`.

        Rows before the last word's end, or well before `context.finalized_until`, are then dropped.
        """
        for block in context.frame_blocks:
            if block.speaker_embeddings is not None:
                self._rows = np.concatenate([self._rows, block.speaker_embeddings])
                self._times = np.append(self._times, np.subtract(block.times, _LAG_SECONDS))
        sums, consumed = np.zeros((len(words), EMBEDDING_SIZE + 1), np.float32), 0
        for index, word in enumerate(words):
            end_time = min(
                word.end + _MARGIN_SECONDS, words[index + 1].start if index + 1 < len(words) else np.inf
            )
            first, last = np.searchsorted(self._times, [word.start - _MARGIN_SECONDS, end_time]).tolist()
            sums[index], consumed = self._rows[max(first, consumed) : last].sum(axis=0), max(last, consumed)
        # Word times are snapped to loudness edges, so a word may start before `finalized_until`.
        consumed = max(consumed, int(np.searchsorted(self._times, context.finalized_until - 2)))
        self._rows, self._times = self._rows[consumed:], self._times[consumed:]
        return sums
