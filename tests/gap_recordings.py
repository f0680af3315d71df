"""Recordings with each kind of gap."""

import numpy as np

from fa_eg2.pipeline.postprocessing.language_filter import LanguageFilter
from tests.helpers import encode_audio

FOREIGN_MARK_PREFIX = "[گفتار به زبان دیگر، از 00:0"


def create_silent_recording():
    return encode_audio(np.zeros(32000))


def create_mixed_recording(speech, monkeypatch):
    """`speech` three times, five seconds apart. The language filter is made to reject the second."""
    monkeypatch.setattr(
        LanguageFilter, "_compute_evidence", lambda _, word: 99.0 if 5 < word.start < 10 else -99.0
    )
    return encode_audio(_repeat_speech(speech))


def create_damaged_recording(speech):
    """`speech` three times, five seconds apart, with corrupt data in the second."""
    content = bytearray(encode_audio(_repeat_speech(speech), "ogg", "libopus", 48000))
    offset = len(content) * 45 // 100
    content[offset : offset + 200] = bytes(200)
    return bytes(content)


def _repeat_speech(speech):
    return np.tile(np.pad(speech, (0, 5 * 16000 - len(speech))), 3)
