import json
import shutil
from dataclasses import fields

import pytest

from fa_eg2 import ModelError
from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.model.directory import CHARACTER_MODEL_FILE, DESCRIPTION_FILE, WORD_MODEL_FILE, ModelDirectory
from fa_eg2.model.schema import DECODING_KEYS, DESCRIPTION_KEYS, decode_description, encode_description
from tests.helpers import FIXTURES

RELEASED = FIXTURES / "released"


def test_every_field_has_a_stored_name():
    assert {field.name for field in fields(DecodingConfig)} == set(DECODING_KEYS.python_names.values())
    assert {field.name for field in fields(ModelDirectory)} == {
        "path",
        *DESCRIPTION_KEYS.python_names.values(),
    }


def test_the_shipped_description_survives_a_round_trip():
    stored = json.loads((ModelDirectory.open().path / DESCRIPTION_FILE).read_bytes())
    del stored["format_version"]
    decoded = decode_description(stored)
    assert decoded["decoding_configs"]["fused"]["word_head_weight"] == stored["weights"]["fused"]["fusion"]
    assert encode_description(decoded) == stored


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"left_context_frames": 3}, "unknown key 'left_context_frames'"),
        ({"weights": {"fused": {"gamma": 1}}}, "unknown decoder setting 'gamma'"),
        ({"weights": {"fused": {"confidence": {"pitch": 1}}}}, "unknown confidence feature 'pitch'"),
    ],
)
def test_an_unknown_stored_name_is_an_error(tmp_path, change, message):
    description = shutil.copytree(RELEASED / "model-folder-4", tmp_path / "model") / DESCRIPTION_FILE
    description.write_text(json.dumps(json.loads(description.read_bytes()) | change))
    with pytest.raises(ModelError, match=message):
        ModelDirectory.open(description.parent)


@pytest.mark.parametrize("path", [None, *sorted(RELEASED.glob("model-folder-*"))])
def test_released_weights_load_by_their_stored_names(path):
    torch = pytest.importorskip("torch")
    from fa_eg2.training.acoustic.model import CharacterCtcModel, WordCtcModel
    from fa_eg2.training.config import ReaderConfig
    from fa_eg2.training.export.onnx_export import load_weights

    model = ModelDirectory.open(path)
    size = ReaderConfig(**model.reader)
    for layers, file in (
        (CharacterCtcModel(size, 512), CHARACTER_MODEL_FILE),
        (WordCtcModel(size, 6), WORD_MODEL_FILE),
    ):
        torch.nn.init.zeros_(layers.input_projection.weight)
        load_weights(layers, model.path / file)
        assert layers.input_projection.weight.any()
    for change in ({"layers": size.layers + 1}, {"d_model": 2 * size.d_model}, {"heads": 2}):
        with pytest.raises(ModelError, match="the configured reader"):
            load_weights(
                CharacterCtcModel(size.model_copy(update=change), 512), model.path / CHARACTER_MODEL_FILE
            )
