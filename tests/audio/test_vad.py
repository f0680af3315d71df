import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.audio.edges import find_speech_edges, trim_silence
from fa_eg2.audio.rates import SAMPLES_PER_FRAME
from fa_eg2.audio.vad import Vad
from fa_eg2.training.data.augment.noise import add_noise, generate_coloured_noise, scale_to_rms
from tests.helpers import split_at


@pytest.mark.parametrize("noise_level", [0, 0.05])
def test_the_vad_drops_steady_sound(noise_level):
    samples = scale_to_rms(generate_coloured_noise(60 * 16000, np.random.default_rng(0)), noise_level)
    assert len(Vad().push(samples)) < 8 * 16000


@pytest.mark.parametrize(("gain", "snr"), [(1, 99), (1e-3, 99), (0.01, 0)])
def test_the_vad_keeps_quiet_speech_and_its_position(sample_waveform, gain, snr):
    lead = 250
    samples = np.pad(sample_waveform * gain, (lead * SAMPLES_PER_FRAME, 160000))
    samples = add_noise(samples, generate_coloured_noise(len(samples), np.random.default_rng(0)), snr - 8)
    vad = Vad()
    output = vad.push(samples).reshape(-1, SAMPLES_PER_FRAME)
    input_frames = [vad.to_input_frame(index) for index in range(len(output))]
    start, end = (lead + edge // SAMPLES_PER_FRAME for edge in find_speech_edges(sample_waveform))
    assert set(input_frames) >= set(range(start, end))
    np.testing.assert_array_equal(
        output, samples[: (input_frames[-1] + 1) * 640].reshape(-1, 640)[input_frames]
    )


@given(st.lists(st.integers(0, 10**6), max_size=8))
def test_the_vad_ignores_chunk_sizes(sample_waveform, cuts):
    samples, vad = np.pad(sample_waveform, 70000), Vad()
    output = np.concatenate([vad.push(chunk) for chunk in split_at(samples, cuts)])
    np.testing.assert_array_equal(output, Vad().push(samples))


def test_a_one_second_pause_is_halved_only_with_short_pauses(sample_waveform):
    samples = np.concatenate(
        [trim_silence(sample_waveform), np.zeros(16000, np.float32), trim_silence(sample_waveform)]
    )
    short, long = Vad(), Vad(short_pauses=False)
    assert 0.4 < (len(long.push(samples)) - len(short.push(samples))) / 16000 < 0.7
    assert (len(short.pop_pauses()), len(long.pop_pauses())) == (1, 0)


@pytest.mark.parametrize("decibels", [-20, -35])
def test_a_quiet_speaker_after_a_loud_one_is_kept(sample_waveform, decibels):
    loud, gap = trim_silence(sample_waveform), np.zeros(8000, np.float32)
    vad, start = Vad(), (len(loud) + len(gap)) // SAMPLES_PER_FRAME
    kept = vad.push(np.concatenate([loud, gap, loud * np.float32(10 ** (decibels / 20)), gap]))
    input_frames = {vad.to_input_frame(index) for index in range(len(kept) // SAMPLES_PER_FRAME)}
    assert input_frames >= set(range(start, start + len(loud) // SAMPLES_PER_FRAME))
