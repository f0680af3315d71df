import json
import math
import os
from itertools import groupby

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from fa_eg2 import InputError, ModelError, Recognizer
from fa_eg2._io.files import build_directory_once
from fa_eg2.cli import main
from fa_eg2.importing import conversion
from fa_eg2.model.acoustic.model import open_reader
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.training.acoustic.word_embeddings import embed_words
from tests.helpers import SAMPLE, SMOKE, run_command

FOLDED = "اب میخوانم کتاب پایتون سلام من هر روز".split()
VOCABULARY = "آب می‌خوانم کتاب پایتون سلام من هر روز".split()
WIDTH, HEADS = 128, 2


def create_random_state_dict():
    torch.manual_seed(0)
    linears = {"body.inp": (WIDTH, 512), "body.out": (768, WIDTH), "blank": (1, 768)}
    norms = {"body.ln_in": 512, "body.ln_out": WIDTH}
    for block in ("body.blocks.0", "body.blocks.1"):
        linears |= {f"{block}.qkv": (3 * WIDTH, WIDTH), f"{block}.proj": (WIDTH, WIDTH)}
        linears |= {f"{block}.ff1": (96, WIDTH), f"{block}.ff2": (WIDTH, 96)}
        norms |= {f"{block}.ln1": WIDTH, f"{block}.ln2": WIDTH}
    state = {f"{name}.weight": torch.randn(shape) / shape[1] ** 0.5 for name, shape in linears.items()}
    state |= {f"{name}.weight": 1 + torch.randn(size) / 9 for name, size in norms.items()}
    state |= {name.replace("weight", "bias"): torch.randn(len(value)) / 9 for name, value in state.items()}
    return state | {"log_scale": torch.tensor(math.log(40.0))}


def compute_reference_posteriors(state, table, features):
    """A reference implementation of FA-EG2's reader in torch."""

    def apply_layer(name, x):
        weight, bias = state[f"{name}.weight"], state[f"{name}.bias"]
        return F.linear(x, weight, bias) if weight.ndim == 2 else F.layer_norm(x, weight.shape, weight, bias)

    def apply_rotary(x):
        angles = torch.arange(len(features))[:, None] / 10000 ** (torch.arange(32) / 32)
        rotated = torch.complex(x[..., :32], x[..., 32:]) * torch.exp(1j * angles)
        return torch.cat([rotated.real, rotated.imag], -1)

    x = apply_layer("body.inp", apply_layer("body.ln_in", torch.from_numpy(features)))
    for block in ("body.blocks.0", "body.blocks.1"):
        q, k, v = (
            apply_layer(f"{block}.qkv", apply_layer(f"{block}.ln1", x))
            .view(-1, 3, HEADS, 64)
            .permute(1, 2, 0, 3)
        )
        attended = (
            F.scaled_dot_product_attention(apply_rotary(q), apply_rotary(k), v).transpose(0, 1).flatten(1)
        )
        x = x + apply_layer(f"{block}.proj", attended)
        x = x + apply_layer(
            f"{block}.ff2", F.gelu(apply_layer(f"{block}.ff1", apply_layer(f"{block}.ln2", x)))
        )
    x = apply_layer("body.out", apply_layer("body.ln_out", x))
    words = state["log_scale"].exp() * F.normalize(x) @ torch.from_numpy(table).float().T
    return torch.cat([words, apply_layer("blank", x)], 1).softmax(1).numpy()


@pytest.fixture(scope="module")
def table():
    ((words, rows),) = embed_words(FOLDED)
    return rows[[words.index(word) for word in FOLDED]].astype(np.float16)


def write_files(directory, table):
    for name in ("checkpoints", "word_tables"):
        (directory / name).mkdir(parents=True)
    torch.save(create_random_state_dict(), directory / "checkpoints/persian_reader.pt")
    config = {"architecture": {"name": "v2", "layers": 2, "heads": HEADS}, "n_vocab": len(FOLDED)}
    (directory / "checkpoints/reader_config.json").write_text(json.dumps(config))
    np.save(directory / "word_tables/word_table_fa.npy", table)
    (directory / "word_tables/vocab_fa.txt").write_text("\r\n".join(FOLDED) + "\r\n", "utf-8-sig")
    return directory


@pytest.fixture(scope="module")
def imported_directory(tmp_path_factory, table):
    directory = write_files(tmp_path_factory.mktemp("fa-eg2"), table)
    assert main(["import", str(directory), "--out", str(directory / "model")]) == 0
    return directory


def test_an_imported_reader_gives_the_probabilities_of_the_original(
    imported_directory, table, recognizer, long_waveform
):
    features = recognizer.encoder.encode(long_waveform[: 19 * 16000])
    expected = compute_reference_posteriors(create_random_state_dict(), table, features)
    (posteriors,) = open_reader(ModelDirectory.open(imported_directory / "model")).read(features)
    actual = np.eye(len(VOCABULARY) + 1)[[-1] * len(features)]
    for guess in posteriors.word_posteriors:
        actual[guess.frame] = [*map(guess.words.get, VOCABULARY), guess.blank]
    assert 0.1 < (expected.argmax(1) == len(VOCABULARY)).mean() < 0.9
    np.testing.assert_allclose(actual, expected, atol=0.015)
    decoder = Recognizer.from_pretrained(imported_directory / "model", use_lm=False).decoder
    assert decoder.decode_text([posteriors]).split() == [
        VOCABULARY[k] for k, _ in groupby(actual.argmax(1)) if k < len(VOCABULARY)
    ]


@pytest.mark.parametrize("live", [False, True])
def test_windows_cover_a_long_recording_once_for_any_chunk_size(imported_directory, live):
    features = np.random.default_rng(0).normal(size=(300 if live else 1300, 512))
    reader, actual = open_reader(ModelDirectory.open(imported_directory / "model")), []
    for size in (len(features), 37):
        stream = reader.create_stream(live=live)
        parts = [
            part
            for start in range(0, len(features), size)
            for part in stream.push(features[start : start + size])
        ]
        parts += stream.push(features[:0], last=True)
        assert [part.start for part in parts] + [len(features)] == [0] + [part.end for part in parts]
        actual.append([guess for part in parts for guess in part.word_posteriors])
    assert len(parts) > 2
    assert actual[0] == actual[1]


def test_imported_reader_supports_hotwords_but_not_the_letter_decoder(imported_directory, long_waveform):
    recognizer = Recognizer.from_pretrained(imported_directory / "model", lm_beta=6)
    assert "Python" in recognizer.transcribe(long_waveform, 16000, hotwords=["Python = پایتون"]).text
    with pytest.raises(InputError, match="no character head"):
        recognizer.decoders.create_decoder("letters")


def test_an_imported_reader_has_no_accurate_mode(imported_directory):
    assert not (imported_directory / "model/accurate").exists()
    with pytest.raises(ModelError, match="accurate mode requires a second reader"):
        Recognizer.from_pretrained(imported_directory / "model", accurate=True)


def test_commands_accept_unconverted_files(imported_directory, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        conversion, "get_or_build_artifact", lambda name, build: build_directory_once(tmp_path / name, build)
    )
    flags = ["--word-table", imported_directory / "word_tables/word_table_fa.npy"]
    flags += ["--vocab", imported_directory / "word_tables/vocab_fa.txt"]
    direct = cli(
        "eval", "--test-set", SMOKE, "--model", imported_directory / "checkpoints/persian_reader.pt", *flags
    )
    assert direct[:2] == cli("eval", "--test-set", SMOKE, "--model", imported_directory / "model")[:2]
    direct = cli("transcribe", SAMPLE, "--reader-dir", imported_directory / "checkpoints")
    assert direct[:2] == (0, cli("transcribe", SAMPLE, "--model", imported_directory / "model")[1])


def test_a_hub_repository_gives_the_same_model(imported_directory, table, hub, tmp_path):
    (write_files(hub.files / "owner/reader", table) / "code.py").write_text("raise SystemExit")
    run_command("import", "owner/reader", "--out", tmp_path / "model", **hub.environment)
    assert (
        ModelDirectory.open(tmp_path / "model").checksums
        == ModelDirectory.open(imported_directory / "model").checksums
    )
    assert "code.py" not in hub.fetched


class CodeExecutionProbe:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def create_state_dict_without(name):
    return {key: value for key, value in create_random_state_dict().items() if key != name}


CORRUPTIONS = {
    "has 7 rows, but": lambda files, table: np.save(files["npy"], table[:-1]),
    "needs rows of 768": lambda files, table: np.save(files["npy"], table[:, :256]),
    "was not made from": lambda files, table: np.save(files["npy"], table[::-1]),
    "n_vocab is 9": lambda files, _: files["json"].write_text('{"n_vocab": 9}'),
    "layers is 6": lambda files, _: files["json"].write_text('{"architecture": {"layers": 6}}'),
    "lacks `blank.bias`": lambda files, _: torch.save(create_state_dict_without("blank.bias"), files["pt"]),
    "more than a state dict": lambda files, _: torch.save(
        {"x": CodeExecutionProbe(files["pt"].parent / "ran")}, files["pt"]
    ),
    "name it with --vocab": lambda files, _: files["txt"].unlink(),
}


@pytest.mark.parametrize("message", CORRUPTIONS)
def test_inconsistent_files_are_reported_and_no_pickled_code_runs(tmp_path, table, cli, message):
    CORRUPTIONS[message]({path.suffix[1:]: path for path in write_files(tmp_path, table).rglob("*.*")}, table)
    status, _, err = cli("import", tmp_path, "--out", tmp_path / "model")
    assert (status, message in err) == (1, True), err
    assert not [*tmp_path.glob("model"), *tmp_path.rglob("ran")]
