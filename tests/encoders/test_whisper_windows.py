"""Whisper's mel front end, window packer and stream, around a fake network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fa_eg2.audio.rates import SAMPLE_RATE, SAMPLES_PER_FRAME
from fa_eg2.encoders.whisper import windows as windows_module
from fa_eg2.encoders.whisper.config import MEL_BINS, MEL_FRAMES_PER_FRAME, WINDOW_FRAMES
from fa_eg2.encoders.whisper.mel import SILENCE, compute_log_mel
from fa_eg2.encoders.whisper.padding import select_positions
from fa_eg2.encoders.whisper.windows import CONTEXT_FRAMES, WindowPacker
from tests.encoders.fake_whisper import create_encoder, encode_window
from tests.helpers import split_at

ID_SCALE = 1e-4  # keeps the frame ids below the encoder's output limit
FRAME_COUNTS = st.integers(0, 2000) | st.sampled_from([0, 1, 74, 75, 675, 749, 750, 751, 1450, 1451])
SHORTFALLS = st.sampled_from([0, 1, SAMPLES_PER_FRAME - 1])  # the samples missing from the last frame


@pytest.fixture(scope="class")
def use_frame_ids():
    """Replace each frame's mel values with its first sample, which identifies the frame."""

    def compute_frame_ids(samples):
        frame_ids = np.repeat(samples[::SAMPLES_PER_FRAME], MEL_FRAMES_PER_FRAME)
        return np.broadcast_to(frame_ids[:, None], (len(frame_ids), MEL_BINS))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows_module, "compute_log_mel", compute_frame_ids)
        yield


def create_recording(index, frame_count, shortfall=0):
    """Return the frame ids, which are unique across recordings, and the samples that carry them."""
    frame_ids = (ID_SCALE * (1 + 2500 * index + np.arange(frame_count))).astype(np.float32)
    samples = np.repeat(frame_ids, SAMPLES_PER_FRAME)
    return frame_ids, samples[: len(samples) - shortfall]


def encode_with_context(mel):
    """Channel 0 is the frame's id. Channels 1 and 2 are the ids at the limits of its context."""
    features = encode_window(mel)
    padded = np.pad(features[:, 0], CONTEXT_FRAMES)
    features[:, 1], features[:, 2] = padded[:WINDOW_FRAMES], padded[-WINDOW_FRAMES:]
    return features


@pytest.mark.usefixtures("use_frame_ids")
class TestFrameCoverage:
    @settings(max_examples=30)
    @given(st.lists(st.tuples(FRAME_COUNTS, SHORTFALLS, st.booleans()), max_size=6))
    def test_the_packer_returns_each_frame_once_with_context(self, excerpts):
        packer, results = WindowPacker(encode_with_context), []
        for index, (frame_count, shortfall, is_read_early) in enumerate(excerpts):
            frame_ids, samples = create_recording(index, frame_count, shortfall)
            results.append((frame_ids, future := packer.add(samples)))
            if is_read_early:
                future()
        for frame_ids, future in reversed(results):
            features = future()
            np.testing.assert_array_equal(features[:, 0], frame_ids)
            np.testing.assert_array_equal(features[CONTEXT_FRAMES:, 1], frame_ids[:-CONTEXT_FRAMES])
            np.testing.assert_array_equal(features[:-CONTEXT_FRAMES, 2], frame_ids[CONTEXT_FRAMES:])

    @settings(max_examples=30)
    @given(st.lists(st.tuples(FRAME_COUNTS, SHORTFALLS), min_size=1, max_size=3), st.randoms())
    def test_interleaved_streams_return_each_frame_once_for_any_chunking(self, sizes, rng):
        encoder, pending, results = create_encoder(encode_with_context), [], []
        for index, size in enumerate(sizes):
            frame_ids, samples = create_recording(index, *size)
            chunks = split_at(samples, [rng.randrange(10**7) for _ in range(rng.randrange(5))])
            pending.append((encoder.create_stream(), chunks, futures := []))
            results.append((frame_ids, futures))
        while pending := [each for each in pending if each[1]]:
            stream, chunks, futures = rng.choice(pending)
            futures.append((stream.submit if len(chunks) > 1 else stream.flush)(chunks.pop(0)))
            if rng.random() < 0.5:
                futures[-1]()
        for frame_ids, futures in results:
            features = np.concatenate([future() for future in futures])
            np.testing.assert_allclose(features[:, 0], 3 * frame_ids, rtol=1e-6)  # 3 is the output gain
            np.testing.assert_array_equal(features[CONTEXT_FRAMES:, 1], features[:-CONTEXT_FRAMES, 0])
            np.testing.assert_array_equal(features[:-CONTEXT_FRAMES, 2], features[CONTEXT_FRAMES:, 0])

    def test_short_clips_share_a_window(self):
        windows = []
        encoder = create_encoder(lambda mel: windows.append(mel) or encode_window(mel))
        recordings = [create_recording(index, 140)[1] for index in range(5)]
        assert [*map(len, encoder.encode_each(recordings))] == [140] * 5
        assert len(windows) == 1


@given(st.integers(0, WINDOW_FRAMES), st.integers(0, WINDOW_FRAMES))
def test_only_trailing_silence_is_subsampled(start_frame, end_frame):
    mel = np.full((MEL_BINS, WINDOW_FRAMES * MEL_FRAMES_PER_FRAME), SILENCE, np.float32)
    mel[7, start_frame * MEL_FRAMES_PER_FRAME : end_frame * MEL_FRAMES_PER_FRAME] = 0
    sound_count = 2 * end_frame * (start_frame < end_frame)
    inputs = select_positions(mel)
    offsets = inputs["positions"][inputs["sources"]] - np.arange(2 * WINDOW_FRAMES)
    assert not offsets[: sound_count + 24].any() and np.abs(offsets).max() <= 5
    assert len(inputs["positions"]) <= sound_count + 25 + (2 * WINDOW_FRAMES - sound_count) // 10


def test_the_mel_equals_that_of_transformers_plus_a_constant(sample_waveform):
    from transformers import WhisperFeatureExtractor

    samples = np.resize(sample_waveform, WINDOW_FRAMES * SAMPLES_PER_FRAME)
    extractor = WhisperFeatureExtractor(feature_size=MEL_BINS)
    (expected,) = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="np").input_features
    assert np.ptp(compute_log_mel(samples) - expected.T) < 1e-3


def test_the_mel_is_independent_of_gain_and_finite_for_silence(sample_waveform):
    samples = sample_waveform[: 50 * SAMPLES_PER_FRAME]
    np.testing.assert_allclose(compute_log_mel(samples / 100), compute_log_mel(samples), atol=1e-3)
    assert np.isfinite(compute_log_mel(np.zeros(SAMPLES_PER_FRAME, np.float32))).all()
