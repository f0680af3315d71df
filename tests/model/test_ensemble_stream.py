"""Pairing the frames of two acoustic models whose encoders have different windows."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fa_eg2.audio.rates import SAMPLES_PER_FRAME
from fa_eg2.model.acoustic.ensemble import EnsembleStream
from fa_eg2.model.acoustic.model import AcousticModel, AcousticStream
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.text.letters import BLANK
from tests.encoders.fake_whisper import create_encoder
from tests.encoders.windowed import WindowedEncoder
from tests.helpers import FIXTURES, split_at


@pytest.fixture(scope="module")
def branch():
    return ModelDirectory.open(FIXTURES / "released/model-folder-5").get_accurate_branch()


def create_primary_stream():
    """Return a stream whose posteriors are the first channels of its features, followed by a pause."""
    position = 0

    def push(features, **_):
        nonlocal position
        start, position = position, position + len(features)
        return (
            [Posteriors(start, features[:, :CLASS_COUNT]), Posteriors.create_pause(position)]
            if len(features)
            else []
        )

    return AcousticStream(WindowedEncoder(), SimpleNamespace(push=push))


def read_posteriors(stream, chunks):
    for chunk in chunks[:-1]:
        stream.submit(chunk)
    stream.flush(chunks[-1])
    return [block for _ in chunks for block in stream.read().posteriors]


@settings(max_examples=12)
@example(0, 1, [0, 0], 0)
@example(0, 1, [], 3)
@example(100, 1, [50], 0)
@example(500_000, 0, [480_000], 2)
@example(560_001, 1, [1, 479_999, 480_001], 3)
@given(st.integers(0, 600_000), st.just(1), st.lists(st.integers(0, 10**6), max_size=5), st.integers(0, 6))
def test_frames_are_paired_for_any_chunking(branch, sample_waveform, sample_count, gain, cuts, delay_frames):
    samples = gain * np.resize(sample_waveform, sample_count)
    model = AcousticModel(create_encoder(), replace(branch, delay_frames=delay_frames))
    blocks = read_posteriors(EnsembleStream(create_primary_stream(), model), split_at(samples, cuts))
    assert [block.start for block in blocks] == [0, *(block.end for block in blocks[:-1])]
    assert all(block.auxiliary.shape == block.letters.shape for block in blocks)

    actual = Posteriors.concatenate(blocks)
    primary_blocks = read_posteriors(create_primary_stream(), split_at(samples, cuts))
    primary = Posteriors.concatenate(primary_blocks)
    auxiliary = Posteriors.concatenate(model.reader.read(model.encoder.encode(samples), words=False))
    assert actual.end == delay_frames + -(-sample_count // SAMPLES_PER_FRAME)
    assert [b.start for b in blocks if b.is_pause] == [b.start for b in primary_blocks if b.is_pause]
    np.testing.assert_array_equal(actual.letters[: primary.end], primary.letters)
    np.testing.assert_allclose(actual.auxiliary[delay_frames:], auxiliary.letters, atol=1e-4)
    assert actual.letters[primary.end :, BLANK].all() and actual.auxiliary[:delay_frames, BLANK].all()
