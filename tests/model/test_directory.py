import json
import shutil

import pytest

from fa_eg2 import ModelError, Recognizer
from fa_eg2.audio.media import load_audio
from fa_eg2.decoding.loading import DecoderFactory
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.text.letters import ALPHABET
from tests.encoders.fake_whisper import create_encoder
from tests.helpers import FIXTURES, SAMPLE

RELEASED = FIXTURES / "released"


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_a_released_model_still_transcribes_its_training_sentence(version):
    recognizer = Recognizer.from_pretrained(RELEASED / f"model-folder-{version}")
    assert recognizer.transcribe(SAMPLE).text == "سلام من هر روز کتاب می‌خوانم"
    assert recognizer.reader.read(recognizer.encoder.encode(load_audio(SAMPLE)))[0].word_posteriors


def test_format_5_keeps_its_second_reader(sample_waveform):
    directory = ModelDirectory.open(RELEASED / "model-folder-5")
    branch, factory = directory.get_accurate_branch(), DecoderFactory(directory)
    assert (branch.delay_frames, factory.create_decoder().ensemble.config.auxiliary_weight) == (2, 0.5)
    features = create_encoder().encode(sample_waveform)
    posteriors = AcousticModel(create_encoder(), branch).reader.read(features, words=False)
    assert "روز کتاب" in factory.create_decoder("letters", use_lm=False).decode_text(posteriors)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"accurate": {"encoder": "other@1"}}, "trained on the encoder other@1"),
        ({"accurate": {"delay": 1}}, "unknown key 'delay'"),
        ({"checksums": {}}, "model.json is damaged"),
        ({"checksums": {"accurate/letters.onnx": 0}}, "letters.onnx is damaged"),
    ],
)
def test_an_invalid_second_model_is_rejected_on_opening(tmp_path, change, message):
    description = shutil.copytree(RELEASED / "model-folder-5", tmp_path / "model") / "model.json"
    description.write_text(json.dumps(json.loads(description.read_bytes()) | change))
    with pytest.raises(ModelError, match=message):
        ModelDirectory.open(description.parent)


def test_the_first_format_opens_without_its_unused_graph(tmp_path):
    shutil.copytree(RELEASED / "model-folder-1", tmp_path / "model")
    (tmp_path / "model/nearest.onnx").unlink()
    assert ModelDirectory.open(tmp_path / "model").has_character_head


def test_a_model_stores_its_alphabet_and_another_one_is_rejected(tmp_path):
    shutil.copytree(RELEASED / "model-folder-2", tmp_path / "model")
    ModelDirectory.open(tmp_path / "model").save()
    description = tmp_path / "model/model.json"
    fields = json.loads(description.read_bytes())
    assert fields["alphabet"] == ALPHABET
    description.write_text(json.dumps(fields | {"alphabet": "abc "}))
    with pytest.raises(ModelError, match="another alphabet"):
        ModelDirectory.open(tmp_path / "model")
