import json
import shutil
from dataclasses import asdict
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from fa_eg2 import Recognizer
from fa_eg2._onnx.session import open_session
from fa_eg2.data.feature_cache import read_split
from fa_eg2.data.manifest import read_manifest
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.training.export.onnx_export import export_character_graph, load_character_model
from tests.helpers import SAMPLE, SMOKE


def test_shipped_weights_round_trip_through_torch(recognizer, sample_waveform, tmp_path):
    features, layers = recognizer.encoder.encode(sample_waveform), load_character_model(ModelDirectory.open())
    shipped = recognizer.reader.compute_character_posteriors(features)
    (tmp_path / "again.onnx").write_bytes(export_character_graph(layers))
    (reexported,) = open_session(tmp_path / "again.onnx").run(None, {"tokens": features[None]})[0]
    np.testing.assert_allclose(reexported, shipped, atol=1e-4)
    # The graph rounds each product's input to seven bits, and torch does not.
    differences = (layers(torch.from_numpy(features)[None])[0][0].exp() - torch.from_numpy(shipped)).abs()
    assert differences.max() < 0.1 and differences.mean() < 1e-3


def test_finetuning_lowers_cer_and_updates_only_the_top_layers(tmp_path, cli, shared_directory, sample_text):
    directory = shared_directory / "speech/dari-prompts"
    header, *rows = (directory / "manifest.tsv").read_text("utf-8").splitlines()
    (tmp_path / "own.tsv").write_text(
        "\n".join([header, *(f"{directory}/{row}" for row in rows[:80])]), "utf-8"
    )
    flags = [
        "--epochs",
        6,
        "--freeze-after",
        1,
        "--unfreeze-layers",
        1,
        "--unfreeze-lr",
        0.002,
        "--copies",
        0,
    ]
    status, _, err = cli("finetune", "--train-set", tmp_path / "own.tsv", "--out", tmp_path / "new", *flags)
    assert status == 0, err
    metrics = json.loads((tmp_path / "new/metrics.json").read_bytes())
    assert metrics["after"]["dev"]["cer"] < metrics["before"]["dev"]["cer"]

    old = load_character_model(ModelDirectory.open()).state_dict()
    new = load_character_model(ModelDirectory.open(tmp_path / "new")).state_dict()
    updated_modules = {
        name.split(".")[0:2][name.startswith("blocks")] for name in old if not old[name].allclose(new[name])
    }
    assert updated_modules == {"head", "3"}
    assert (
        len(read_split(tmp_path / "new-work/cache/train", ModelDirectory.open().resolve_encoder_spec()).clips)
        < 80
    )

    shutil.rmtree(tmp_path / "new-work")
    recognizer = Recognizer.from_pretrained((tmp_path / "new").rename(tmp_path / "moved"))
    assert recognizer.transcribe(SAMPLE).text == sample_text
    assert len(recognizer.decoder.lm.start.states) == 3  # general, domain and spoken


def test_finetuning_on_a_directory_resumes_after_an_interrupted_write(tmp_path, cli, monkeypatch):
    (directory := tmp_path / "talks").mkdir()
    for clip in read_manifest(SMOKE):
        shutil.copy(clip.path, directory)
        (directory / f"{clip.path.stem}.txt").write_text(clip.text, "utf-8")
    (tmp_path / "dev.tsv").write_text(f"path\ttext\n{SAMPLE}\tبا WhatsApp و ۲ نفر\n", "utf-8")
    output_directory = tmp_path / "new"
    command = [
        "finetune",
        "--train-set",
        directory,
        "--dev-set",
        tmp_path / "dev.tsv",
        "--out",
        output_directory,
    ]
    command += ["--epochs", 1, "--copies", 0]
    with monkeypatch.context() as patch:
        patch.setattr(ModelDirectory, "save", Mock(side_effect=KeyboardInterrupt))
        status, _, err = cli(*command)
    assert (status, "clips are left out" in err) == (130, False), err

    (output_directory / "notes.txt").write_text("mine")
    assert "is not empty" in cli(*command)[2]
    (output_directory / "notes.txt").rename(output_directory / ".0123456789ab.part.onnx")
    assert cli(*command)[0] == 0
    assert not list(output_directory.glob(".*"))
    assert "is not empty" in cli(*command)[2]

    base, new = ModelDirectory.open(), ModelDirectory.open(output_directory)
    base_checksums = {
        Path(name).name if name.startswith("..") else name: value
        for name, value in base.checksums.items()
        if name != "letters.onnx"
    }
    assert base_checksums.items() <= new.checksums.items()
    changed = {name for name, value in asdict(base).items() if getattr(new, name) != value}
    assert changed == {"path", "word_table", "checksums", "domain_lm_weight"}


def test_finetuning_keeps_accurate_mode_and_applies_the_domain_model(tmp_path, cli, accurate_model, windows):
    (tmp_path / "dev.tsv").write_text(f"path\ttext\n{SAMPLE}\tسلام\n", "utf-8")
    flags = ["--train-set", SMOKE, "--dev-set", tmp_path / "dev.tsv", "--epochs", 1, "--copies", 0]
    status, _, err = cli("finetune", "--model", accurate_model, "--out", tmp_path / "new", *flags)
    assert (status, windows) == (0, []), err
    base, new = ModelDirectory.open(accurate_model), ModelDirectory.open(tmp_path / "new")
    assert new.get_accurate_branch().checksums == base.get_accurate_branch().checksums
    assert (new.accurate, new.decoding_configs) == (base.accurate, base.decoding_configs)
    recognizer = Recognizer.from_pretrained(new.path, accurate=True)
    assert "کتاب" in recognizer.transcribe(SAMPLE).text
    assert (len(windows), len(recognizer.decoder.ensemble.lm.start.states)) == (1, 3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--unfreeze-layers", 5], "at most 4"),
        (["--epochs", 0], "finetune.epochs"),
        (["--out", SMOKE.parent], "is not empty"),
    ],
)
def test_invalid_flags_are_rejected_before_any_work(tmp_path, cli, flags, message):
    status, _, err = cli("finetune", "--train-set", SMOKE, "--out", tmp_path / "new", *flags)
    assert (status, message in err) == (1, True), err
    assert not list(tmp_path.iterdir())
