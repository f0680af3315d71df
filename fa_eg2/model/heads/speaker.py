"""The speaker head: a speaker embedding for each frame of the audio encoder's second layer."""

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.errors import ModelError
from fa_eg2.model.directory import SPEAKER_HEAD_FILE, ModelDirectory
from fa_eg2.model.heads.loading import open_head
from fa_eg2.model.schema import HIDDEN_STATES_INPUT

EMBEDDING_SIZE = 128


class SpeakerHead:
    """The directory's head, or else the bundled one. Any number of threads can share it.

    Raises:
        ModelError: The directory has none, and none is shipped for its encoder.
    """

    def __init__(self, directory: ModelDirectory) -> None:
        if (session := open_head(directory, SPEAKER_HEAD_FILE, use_fallback=True)) is None:
            raise ModelError(
                f"diarization requires {SPEAKER_HEAD_FILE}, but {directory.path} has none, "
                f"and none is shipped for its encoder, {directory.encoder}"
            )
        self._session = session

    def __call__(self, frames: Floats) -> Floats:
        """From `[frames, 1024]` to `[frames, EMBEDDING_SIZE + 1]`: a weighted embedding, and then its weight.

        The weight is near 0 where there is no speech. The embedding of a span is the sum of its rows,
        divided by the last column.
        """
        return np.asarray(self._session.run(None, {HIDDEN_STATES_INPUT: frames})[0])
