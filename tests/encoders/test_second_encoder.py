"""A registered encoder of another shape works from caching to transcription."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from fa_eg2 import ModelError, Recognizer
from fa_eg2.audio.rates import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from fa_eg2.data.feature_cache import INDEX_FILE, read_split
from fa_eg2.data.manifest import Clip
from fa_eg2.encoders.registry import DEFAULT_ENCODER, ENCODERS
from fa_eg2.model.acoustic.model import AcousticModel, AcousticStream
from fa_eg2.model.directory import LANGUAGE_HEAD_FILE, LANGUAGE_MODEL_FILE, SPEAKER_HEAD_FILE, ModelDirectory
from fa_eg2.training.acoustic.model import CharacterCtcModel, WordCtcModel
from fa_eg2.training.config import load_config
from fa_eg2.training.ctc import compute_ctc_losses, encode_letters
from fa_eg2.training.data.caching import FeatureCacheWriter
from fa_eg2.training.export.onnx_export import export_model
from tests.encoders.windowed import ENTRY, SPEC, WindowedEncoder
from tests.helpers import FIXTURES, SAMPLE, split_at

TEXT = "سلام من هر روز کتاب می‌خوانم"
RELEASED_MODEL = FIXTURES / "released/model-folder-4"


@pytest.fixture(scope="module", autouse=True)
def register_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ENCODERS, SPEC.name, ENTRY)
        yield


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """A recipe whose `test` split is cached."""
    path = tmp_path_factory.mktemp("recipe") / "recipe.yaml"
    recipe = {
        "output": "model",
        "encoder": SPEC.name,
        "word_tables": str(RELEASED_MODEL),
        "speech": {role: {"manifest": "clips.tsv", "role": role} for role in ("train", "dev")},
        "reader": {"layers": 3, "word_layers": 1, "d_model": 48, "ffn": 48, "word_ffn": 8},
    }
    path.write_text(yaml.safe_dump(recipe))
    config = load_config(path)
    cache_writer = FeatureCacheWriter(config.cache, SPEC)
    cache_writer.plan_recordings("test", [Clip(SAMPLE, TEXT)], 0, path)
    cache_writer.fill()
    return config


@pytest.fixture(scope="module")
def directory(config):
    """A model that has memorized the cached clip."""
    torch.manual_seed(0)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)  # the model is too small to gain from more
    (example,) = read_split(config.cache / "test", SPEC).examples
    features, targets = torch.tensor(example.features).float()[None], [encode_letters(TEXT.split())]
    letters = CharacterCtcModel(config.reader, SPEC.stacked_dim)
    optimizer = torch.optim.Adam(letters.parameters(), 5e-3)
    for _ in range(200):
        optimizer.zero_grad()
        compute_ctc_losses(letters(features)[0], [example.frames], targets).sum().backward()
        optimizer.step()
    torch.set_num_threads(thread_count)
    exported = export_model(
        config,
        letters,
        WordCtcModel(config.reader, 6),
        {LANGUAGE_MODEL_FILE: RELEASED_MODEL / LANGUAGE_MODEL_FILE},
    )
    replace(exported, decoder="letters").save()
    return ModelDirectory.open(config.output)


def test_the_cache_records_the_spec_and_holds_stacked_frames(config, sample_waveform):
    stored = json.loads((config.cache / "test" / INDEX_FILE).read_bytes())["encoder"]
    assert (stored["feature_dim"], stored["frame_rate"], stored["window_seconds"]) == (40, 50, 1.5)
    (example,) = read_split(config.cache / "test", SPEC).examples
    assert example.features.shape == (len(sample_waveform) // SAMPLES_PER_FRAME, 80)
    expected = WindowedEncoder().encode(sample_waveform)[: 2 * example.frames]
    np.testing.assert_allclose(example.features.reshape(-1, 40), expected, atol=0.01)


@pytest.mark.parametrize("cuts", [[], [100, 23_999, 24_001, 50_000], [*range(0, 88_000, 3200)]])
def test_late_frames_give_the_posteriors_of_the_whole_recording(directory, sample_waveform, cuts):
    model = AcousticModel.open(directory)
    stream = AcousticStream(model.encoder, model.reader.create_stream())
    chunks = list(split_at(sample_waveform, cuts))
    for chunk in chunks[:-1]:
        stream.submit(chunk)
    stream.flush(chunks[-1])
    actual = np.concatenate([block.letters for _ in chunks for block in stream.read().posteriors])
    ((expected,),) = model.compute_posteriors([sample_waveform])
    assert len(actual) == len(sample_waveform) * FRAME_RATE // SAMPLE_RATE
    np.testing.assert_allclose(actual, expected.letters, atol=1e-4)


def test_files_streams_and_caches_give_the_learned_text(config, directory, sample_waveform, cli):
    recognizer = Recognizer.from_pretrained(directory.path, use_lm=False)
    transcript = recognizer.transcribe(SAMPLE)
    assert transcript.text == TEXT
    assert 0 <= transcript.words[0].start < transcript.words[-1].end <= transcript.duration
    live = recognizer.transcribe_stream(np.array_split(sample_waveform, 30))
    assert " ".join(segment.text for segment in live if segment.final) == TEXT
    assert cli("eval", "--cache", config.cache, "--model", directory.path, "--max-wer", 0)[0] == 0
    status, _, error = cli("eval", "--cache", config.cache)
    assert status and "id is test/windowed" in error


def test_audio_heads_of_another_encoder_are_not_borrowed(directory):
    with pytest.raises(ModelError, match="none is shipped for its encoder, test/windowed@1"):
        Recognizer.from_pretrained(directory.path, use_lm=False).transcribe(SAMPLE, speakers=2)
    own, other = (
        set(ModelDirectory.open().list_compatible_heads(name)) for name in (DEFAULT_ENCODER, SPEC.name)
    )
    assert own - other == {LANGUAGE_HEAD_FILE, SPEAKER_HEAD_FILE}


def test_a_reader_is_not_combined_with_another_encoder_or_mask(directory, recognizer):
    for mismatched in (directory, ModelDirectory.open(FIXTURES / "released/model-folder-3")):
        with pytest.raises(ModelError, match="mask checksum"):
            AcousticModel(recognizer.encoder, mismatched)


def test_a_frame_rate_that_does_not_fit_the_decoding_clock_is_refused():
    with pytest.raises(ValueError, match="multiple of 25, not 30"):
        replace(SPEC, frame_rate=30)
