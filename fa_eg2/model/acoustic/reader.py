"""The interface of a reader: the trained network from an encoder's features to CTC posteriors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fa_eg2.encoders.registry import get_spec
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.model.acoustic.word_head import WordHead
from fa_eg2.model.directory import ModelDirectory

BLOCK_FRAMES = 320  # the number of frames in one inference call, without their context


class ReaderStream(Protocol):
    """Computes the posteriors of one recording."""

    def push(
        self, features: NDArray[np.floating], *, last: bool = False, pauses: Sequence[int] = ()
    ) -> Iterator[Posteriors]:
        """Yield the posteriors of every frame whose right context has arrived, or with `last` of all.

        Args:
            features: The next `[frames, input_dim]` stacked features.
            pauses: The indexes of the frames that follow a pause.
        """


class Reader(ABC):
    """A model directory's reader. Any number of streams and threads can share it."""

    def __init__(self, directory: ModelDirectory) -> None:
        self.directory, self.input_dim = directory, get_spec(directory.encoder).stacked_dim

    @abstractmethod
    def create_stream(
        self, *, words: bool = True, blank_skip_threshold: float | None = None, live: bool = False
    ) -> ReaderStream:
        """Start a recording.

        Args:
            words: Whether the word head's posteriors are needed.
            blank_skip_threshold: The word head's blank logit above which they may be omitted.
            live: Prefer low latency to throughput.
        """

    def read(self, features: NDArray[np.floating], *, words: bool = True) -> list[Posteriors]:
        """The posteriors of a whole recording's stacked features."""
        stream, starts = self.create_stream(words=words), range(0, len(features), BLOCK_FRAMES)
        blocks = ((features[start : start + BLOCK_FRAMES], start == starts[-1]) for start in starts)
        return [posteriors for block, last in blocks for posteriors in stream.push(block, last=last)]

    @cached_property
    def word_head(self) -> WordHead:
        return WordHead(self.directory)
