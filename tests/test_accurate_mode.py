"""Accurate mode with Whisper's real encoder and the shipped model."""

from types import SimpleNamespace

import numpy as np
import pytest

import fa_eg2
from fa_eg2 import Recognizer
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.vad import shorten_pauses
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.whisper.config import WINDOW_SECONDS
from fa_eg2.encoders.whisper.loading import WEIGHTS, open_int8_network
from fa_eg2.encoders.whisper.mel import compute_log_mel
from fa_eg2.text.normalize import split_words
from tests.encoders.fake_whisper import create_encoder, replace_whisper
from tests.helpers import SMOKE

CLIPS = read_manifest(SMOKE)
SENTENCE = "سلام من هر روز کتاب می‌خوانم"
MAX_WINDOW_COUNT = 5


@pytest.fixture(scope="module")
def results(recognizer, sample_waveform):
    network, windows = open_int8_network(None), []

    def record_window(mel):
        windows.append(mel)
        return network(mel)

    accurate = Recognizer(recognizer.acoustic_model, recognizer.decoders, recognizer.decoder)
    with replace_whisper(lambda: create_encoder(record_window)):
        accurate.load_accurate()
    style = {"speakers": 2, "numbers": "digits", "hotwords": {"Tehran": "تهران"}}
    recordings = [sample_waveform, *(load_audio(clip.path) for clip in CLIPS)]
    clips = accurate.transcribe_batch(recordings, SAMPLE_RATE, accurate=True, **style)

    repeat_count = int((WINDOW_SECONDS + 6) * SAMPLE_RATE / len(shorten_pauses(sample_waveform))) + 1
    long_transcript = accurate.transcribe(np.tile(sample_waveform, repeat_count), SAMPLE_RATE, accurate=True)

    # The bursts pass voice activity detection, so the noise reaches both encoders.
    white = np.random.default_rng(0).normal(0, 0.1, 6 * SAMPLE_RATE).astype(np.float32)
    bursts = white * (np.arange(len(white)) // 8000 % 2)
    previous_count = len(windows)
    noises = accurate.transcribe_batch([white, bursts, 0 * white], SAMPLE_RATE, accurate=True, language="fa")
    assert previous_count < len(windows) <= MAX_WINDOW_COUNT
    return SimpleNamespace(
        clips=clips,
        long_transcript=long_transcript,
        repeat_count=repeat_count,
        noises=noises,
    )


def test_clips_get_speakers_digits_and_a_hotword(results):
    sample, *smoke = results.clips
    assert split_words(sample.text) == split_words(SENTENCE)
    assert "۲۳" in smoke[1].text and "Tehran" in smoke[2].text
    hypotheses = [transcript.text.replace("Tehran", "تهران") for transcript in smoke]
    assert fa_eg2.score([clip.text for clip in CLIPS], hypotheses, equate_numbers=True).wer <= 10
    for transcript in results.clips:
        assert all(segment.speaker for segment in transcript.segments)
        assert all(0 <= word.start < word.end <= transcript.duration for word in transcript.words)


def test_no_word_is_lost_or_doubled_at_a_window_boundary(results):
    assert split_words(results.long_transcript.text) == split_words(SENTENCE) * results.repeat_count


def test_noise_and_silence_give_no_words(results):
    assert [transcript.text for transcript in results.noises] == [""] * 3


def test_int8_features_match_float32(sample_waveform):
    import torch
    from safetensors import safe_open
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(
        num_mel_bins=128, d_model=1280, encoder_layers=32, encoder_attention_heads=20, encoder_ffn_dim=5120
    )
    with torch.device("meta"):
        reference = WhisperEncoder(config).eval()
    with WEIGHTS.fetch_verified() as path, safe_open(path, "pt") as tensors:
        weights = {
            name: tensors.get_tensor(f"model.encoder.{name}").float() for name in reference.state_dict()
        }
    reference.load_state_dict(weights, assign=True)
    speech = np.resize(shorten_pauses(sample_waveform), WINDOW_SECONDS * SAMPLE_RATE)
    mel = np.ascontiguousarray(compute_log_mel(speech).T)
    actual = open_int8_network(None)(mel)
    with torch.inference_mode():
        expected = (
            reference(torch.from_numpy(mel)[None]).last_hidden_state.reshape(len(actual), 2, -1).mean(1)
        )
    assert torch.cosine_similarity(torch.from_numpy(actual), expected).mean() > 0.96
