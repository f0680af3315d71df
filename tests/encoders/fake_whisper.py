"""A fast replacement for Whisper's network. The real mel front end, packer and stream run around it."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from fa_eg2.encoders.registry import ACCURATE_ENCODER, ENCODERS
from fa_eg2.encoders.whisper.config import WIDTH, WINDOW_FRAMES
from fa_eg2.encoders.whisper.encoder import WhisperEncoder
from fa_eg2.encoders.whisper.loading import SPEC


def encode_window(mel):
    """Return each frame's own mel values, zero-padded to `WIDTH`."""
    frames = mel.T.reshape(WINDOW_FRAMES, -1)
    return np.pad(frames, ((0, 0), (0, WIDTH - frames.shape[1])))


def create_encoder(network=encode_window):
    return WhisperEncoder(SPEC, network)


@contextmanager
def replace_whisper(open_encoder=create_encoder):
    """Make the registry call `open_encoder`, without arguments, in place of loading Whisper."""
    entry = replace(ENCODERS[ACCURATE_ENCODER], open=lambda *_: open_encoder())
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ENCODERS, ACCURATE_ENCODER, entry)
        yield
