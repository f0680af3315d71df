"""Running a second acoustic model beside the first, on the same samples."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.acoustic.model import AcousticModel, AcousticOutput, AcousticStream
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors
from fa_eg2.text.letters import BLANK


class EnsembleStream:
    """An `AcousticStream` whose posteriors also carry those of `auxiliary_model`, for the same frames.

    The primary model's posteriors are buffered until the auxiliary model has reached their last frame.
    """

    def __init__(self, primary: AcousticStream, auxiliary_model: AcousticModel) -> None:
        self._primary = primary
        reader = auxiliary_model.reader.create_stream(words=False)
        self._auxiliary = AcousticStream(auxiliary_model.encoder, reader)
        self._unpaired: deque[Posteriors] = deque()
        # The leading blanks move the auxiliary model's CTC peaks to the primary model's frames.
        self._auxiliary_letters = _create_blank_frames(auxiliary_model.directory.delay_frames)
        self._is_last_chunk: deque[bool] = deque()
        self._position = 0

    def submit(self, samples: Floats, pauses: Iterable[int] = ()) -> None:
        self._primary.submit(samples, pauses)
        self._auxiliary.submit(samples)
        self._is_last_chunk.append(False)

    def flush(self, samples: Floats, pauses: Iterable[int] = (), *, ends_in_pause: bool = False) -> None:
        self._primary.flush(samples, pauses, ends_in_pause=ends_in_pause)
        self._auxiliary.flush(samples)
        self._is_last_chunk.append(True)

    def read(self) -> AcousticOutput:
        output = self._primary.read()
        self._unpaired += output.posteriors
        blocks = [block.letters for block in self._auxiliary.read().posteriors]
        if self._is_last_chunk.popleft():
            # The models end on different frames, so the shorter output is padded with blanks.
            end = self._unpaired[-1].end if self._unpaired else self._position
            surplus = self._position + sum(map(len, [self._auxiliary_letters, *blocks])) - end
            blocks.append(_create_blank_frames(max(-surplus, 0)))
            self._unpaired.append(Posteriors(end, _create_blank_frames(max(surplus, 0))))
        letters, paired = np.concatenate([self._auxiliary_letters, *blocks]), []
        while self._unpaired and len(self._unpaired[0].letters) <= len(letters):
            posteriors = self._unpaired.popleft()
            auxiliary, letters = np.split(letters, [len(posteriors.letters)])
            paired.append(replace(posteriors, auxiliary=auxiliary))
            self._position = posteriors.end
        self._auxiliary_letters = letters
        return replace(output, posteriors=paired)


def _create_blank_frames(frame_count: int) -> Floats:
    return np.eye(CLASS_COUNT, dtype=np.float32)[[BLANK] * frame_count]
