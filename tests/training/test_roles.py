import shutil

import numpy as np
import pytest

from fa_eg2.data.manifest import Clip
from fa_eg2.model.word_table import WordTable, dequantize_rows, quantize_rows
from fa_eg2.training.acoustic.word_embeddings import _extend_table, whiten_embeddings
from fa_eg2.training.data.augment.effects import sample_background
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.data.phones import compute_phone_targets
from tests.helpers import SAMPLE, encode_audio
from tests.training.recipes import write_recipe


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_languages_share_their_phone_classes_and_unknown_ones_get_none():
    texts = [
        ("pasta, mano.", "it"),
        ("Pasta mano", "es-MX"),
        ("pasta", "zz"),
        ("你好", "zh-CN"),
        ("...", "it"),
    ]
    targets = compute_phone_targets([Clip(SAMPLE, text, language=language) for text, language in texts])
    assert targets.keys() == {0, 1}
    assert targets[0] == targets[1]
    assert len(targets[0]) == len("pastamano")


def test_short_background_recordings_are_looped(tmp_path):
    (tmp_path / "hum.wav").write_bytes(encode_audio(np.full(800, 0.25)))
    bank, rng = SoundBank({"noise": [tmp_path / "hum.wav"]}), np.random.default_rng(0)
    sounds = [sample_background(4000, rng, bank) for _ in range(20)]
    assert {len(sound) for sound in sounds} == {4000}
    assert 0 < sum(np.median(sound) == 0.25 for sound in sounds) < 20


def test_extended_table_matches_whitening_all_words():
    raw = np.random.default_rng(0).normal(1, np.linspace(0.1, 1, 768), (3010, 768)).astype(np.float32)
    words, rows = [*map(str, range(3010))], whiten_embeddings(raw)
    base_table = WordTable(words[:3000], quantize_rows(rows[:3000]))
    table = _extend_table(base_table, words[::-1], lambda requested: raw[[*map(int, requested)]])[::-1]
    np.testing.assert_array_equal(table[:3000], base_table.rows)
    assert (dequantize_rows(table[3000:]) * rows[3000:]).sum(axis=1).min() > 0.99


def test_existing_table_in_the_default_directory_is_preserved(tmp_path, cli):
    recipe, existing_directory = write_recipe(tmp_path), tmp_path / "word_tables"
    existing_directory.mkdir()
    for name in ("vocab_fa.txt", "word_table_fa.int8.npy"):
        (existing_directory / name).write_text("theirs")
    assert cli("vocab", "--config", recipe)[0] == 0
    assert {path.read_text() for path in existing_directory.glob("*.*")} == {"theirs"}
    assert "گربه" in (existing_directory / "model/vocab_fa.txt").read_text("utf-8")


def test_table_is_replaced_only_with_overwrite_and_never_if_it_is_an_input(tmp_path, cli):
    recipe, vocabulary = write_recipe(tmp_path, word_tables="."), tmp_path / "vocab_fa.txt"
    vocabulary.write_text("ژاکلین\n", "utf-8")
    assert "--overwrite" in cli("vocab", "--config", recipe)[2]
    assert "is an input" in cli("vocab", "--config", recipe, "--core", vocabulary, "--overwrite")[2]
    assert vocabulary.read_text("utf-8") == "ژاکلین\n"
    assert cli("vocab", "--config", recipe, "--overwrite")[0] == 0
    assert cli("vocab", "--config", recipe, "--min-count", 2)[0] == 0


def test_existing_model_from_elsewhere_is_rejected_before_any_work(tmp_path, cli):
    recipe = write_recipe(tmp_path)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/letters.onnx").write_text("theirs")
    status, _, message = cli("train", "--config", recipe)
    assert (status, "letters.onnx exists" in message) == (1, True)
    assert not list(tmp_path.glob("cache_fa/train"))
