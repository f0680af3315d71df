"""Error rates of the bundled model, with every decoder and through audio codecs."""

from copy import copy
from types import SimpleNamespace

import numpy as np
import pytest

from fa_eg2 import Recognizer, score
from fa_eg2.audio.media import load_audio
from fa_eg2.data.manifest import read_manifest
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.training.export.confidence_fit import label_correct_words
from tests.helpers import SMOKE, encode_audio


@pytest.fixture(scope="module")
def caching_recognizer(recognizer):
    """A recognizer that encodes each short clip once, for all decoders."""
    encoder, futures = copy(recognizer.encoder), {}

    def create_stream(on_hidden_states):
        stream = recognizer.encoder.create_stream(on_hidden_states)

        def flush(samples, **options):
            if (key := samples.tobytes()) not in futures:
                futures[key] = stream.flush(samples, **options)
            return futures[key]

        return SimpleNamespace(submit=stream.submit, flush=flush)

    encoder.create_stream = create_stream
    acoustic_model = AcousticModel(encoder, recognizer.reader.directory)
    return Recognizer(acoustic_model, recognizer.decoders, recognizer.decoder)


def measure_wer(recognizer, clips, decoder_name, use_lm):
    configured = copy(recognizer)
    configured.decoder = recognizer.decoders.create_decoder(decoder_name, use_lm=use_lm)
    hypotheses = [configured.transcribe(samples, 16000).text for _, samples in clips]
    return score([text for text, _ in clips], hypotheses).wer


# Each limit is the measured WER plus two errors in these 163 words, since int8 kernels vary by processor.
@pytest.mark.parametrize(
    ("decoder_name", "use_lm", "max_wer"),
    [
        ("fused", True, 23.5),
        ("letters", True, 24.7),
        ("letters", False, 37.0),
        ("words", True, 30.2),
        ("words", False, 32.1),
    ],
)
def test_wer_on_real_speech(caching_recognizer, dev_clips, decoder_name, use_lm, max_wer):
    assert measure_wer(caching_recognizer, dev_clips, decoder_name, use_lm) < max_wer


@pytest.mark.parametrize(
    ("decoder_name", "use_lm", "max_wer"),
    [
        ("fused", True, 0),
        ("letters", True, 0),
        ("letters", False, 15),
        ("words", True, 0),
        ("words", False, 15),
    ],
)
def test_wer_on_synthetic_speech(caching_recognizer, decoder_name, use_lm, max_wer):
    clips = [(clip.text, load_audio(clip.path)) for clip in read_manifest(SMOKE)]
    assert measure_wer(caching_recognizer, clips, decoder_name, use_lm) <= max_wer


@pytest.mark.parametrize("word", ["میزو", "اینم", "تبتونو", "سالمه", "لیوانا", "بفرمایین", "ببخشین"])
def test_the_language_model_knows_spoken_forms(recognizer, word):
    lm = recognizer.decoder.lm
    assert word in lm.get_spellings(word)
    assert lm.score_word(lm.start, word, True)[0] > 0


@pytest.fixture(params=["sample", "real"])
def waveform(request, sample_waveform):
    """Samples that 16 bits represent exactly, so that a lossless codec changes none."""
    samples = sample_waveform if request.param == "sample" else request.getfixturevalue("dev_clips")[0][1]
    return np.rint(samples * 32768).clip(-32767, 32767).astype(np.float32) / 32768


def test_lossless_codecs_give_identical_text(recognizer, waveform):
    files = {
        "wav": encode_audio(waveform),
        "24-bit wav": encode_audio(waveform, "wav", "pcm_s24le"),
        "flac": encode_audio(waveform, "flac", "flac"),
        "alac": encode_audio(waveform, "ipod", "alac"),
        "antiphase stereo": encode_audio(np.stack([waveform, -waveform])),
        "quiet flac": encode_audio(waveform * 10 ** (-30 / 20), "flac", "flac"),
    }
    expected = recognizer.transcribe(waveform, 16000).text
    assert expected
    assert {name: recognizer.transcribe(data).text for name, data in files.items()} == dict.fromkeys(
        files, expected
    )


@pytest.mark.parametrize(
    ("container", "codec", "rate"), [("wav", "pcm_mulaw", 8000), ("ogg", "libopus", 48000)]
)
def test_lossy_codecs_change_few_characters(recognizer, waveform, container, codec, rate):
    expected = recognizer.transcribe(waveform, 16000).text
    hypothesis = recognizer.transcribe(encode_audio(waveform, container, codec, rate)).text
    assert score([expected], [hypothesis]).cer < 10


@pytest.mark.parametrize("options", [{}, {"fast": True}, {"use_lm": False}])
def test_mean_confidence_is_near_the_word_accuracy(caching_recognizer, dev_clips, options):
    configured = copy(caching_recognizer)
    configured.decoder = configured.decoders.create_decoder(**options)
    assert not configured.decoder.uses_word_head and "word_head" not in configured.decoder.config.confidence
    texts, clips = zip(*dev_clips, strict=True)
    transcripts = configured.transcribe_batch(clips, 16000)
    hypotheses = [[word.text for word in transcript.words] for transcript in transcripts]
    accuracy = np.concatenate([*map(label_correct_words, texts, hypotheses)]).mean()
    confidences = [word.confidence for transcript in transcripts for word in transcript.words]
    assert np.mean(confidences) == pytest.approx(accuracy, abs=0.15)
