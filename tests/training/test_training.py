import json
import shutil
from itertools import combinations

import numpy as np
import pytest
import torch
import yaml

from fa_eg2 import InputError, Recognizer
from fa_eg2.cli import main
from fa_eg2.data.feature_cache import read_split
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.registry import resolve_spec
from fa_eg2.model.acoustic.model import open_reader
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.model.word_table import WordTable, dequantize_rows
from fa_eg2.training.acoustic.character_task import augment_features
from fa_eg2.training.config import LetterSchedule, RecipeConfig, Schedule, load_config
from fa_eg2.training.ctc import compute_word_ctc_loss
from fa_eg2.training.data.caching import FeatureCacheWriter
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.trainer import ParameterGroup, Trainer
from tests.helpers import ROOT
from tests.training.recipes import CLIPS, RECIPE, write_recipe


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    recipe = write_recipe(tmp_path_factory.mktemp("training"))
    assert main(["train", "--config", str(recipe)]) == 0
    return recipe.parent


def test_trained_model_is_self_contained_and_recognizes_its_training_clips(trained_directory, tmp_path):
    shutil.copytree(trained_directory / "model", tmp_path / "moved")
    recognizer = Recognizer.from_pretrained(tmp_path / "moved")
    for name in ("letters", "words"):
        recognizer.decoder = recognizer.decoders.create_decoder(name)
        assert recognizer.transcribe(CLIPS[0].path).text.startswith(CLIPS[0].text.rsplit(" ", 1)[0])
    assert str(ROOT).encode() not in (tmp_path / "moved/letters.onnx").read_bytes()


def test_metrics_have_the_dev_wer_of_each_epoch(trained_directory):
    metrics = json.loads((trained_directory / "model/metrics.json").read_bytes())
    assert metrics["letters"][-1]["dev_wer"] < metrics["letters"][0]["dev_wer"]
    assert metrics["words"][-1]["train_loss"] < metrics["words"][0]["train_loss"]
    assert metrics["test"]["test"]["wer"] < 50


def test_unusable_clips_are_listed(trained_directory):
    report = (trained_directory / "runs/left_out.tsv").read_text("utf-8")
    for message in (
        "No such file",
        "too long for its audio",
        "its sentence is in a dev",
        "its audio is in a dev",
    ):
        assert message in report


def test_vocabulary_excludes_held_out_sentences(trained_directory):
    table = WordTable.load(trained_directory / "model")
    assert "گربه" in table.words
    assert not {"رازداری", "پنهانی"} & set(table.words)
    np.testing.assert_allclose(np.linalg.norm(dequantize_rows(table.rows), axis=1), 1, atol=0.02)


def test_a_second_run_encodes_and_trains_nothing(trained_directory, cli):
    paths = [
        *trained_directory.glob("cache_fa/*/*.np[yz]"),
        *trained_directory.glob("runs/*.pt"),
        *trained_directory.glob("word_tables/*"),
    ]
    paths += [*trained_directory.glob("model/*"), *trained_directory.glob("runs/text-*/*")]
    before = [path.stat().st_mtime_ns for path in paths]
    assert cli("train", "--config", trained_directory / "recipe.yaml")[0] == 0
    assert [path.stat().st_mtime_ns for path in paths] == before


def test_cached_features_score_the_same_as_audio(trained_directory, cli):
    common = ("eval", "--model", trained_directory / "model", "--use-lm")
    cached = cli(*common, "--cache", trained_directory / "cache_fa", "--splits", "dev")[1]
    assert cached == "dev: " + cli(*common, "--test-set", trained_directory / "dev.tsv")[1]


@pytest.mark.parametrize("chunk_size", [1, 7, 100])
def test_posteriors_do_not_depend_on_chunk_size(trained_directory, recognizer, long_waveform, chunk_size):
    features = recognizer.encoder.encode(long_waveform[:200_000])
    for reader in (recognizer.reader, open_reader(ModelDirectory.open(trained_directory / "model"))):
        stream = reader.create_stream()
        parts = [
            part
            for start in range(0, len(features), chunk_size)
            for part in stream.push(features[start : start + chunk_size])
        ]
        parts += stream.push(features[:0], last=True)
        (expected,) = reader.read(features)
        np.testing.assert_allclose(
            np.concatenate([part.letters for part in parts]), expected.letters, atol=1e-4
        )
        guesses = [posterior for part in parts for posterior in part.word_posteriors]
        assert [posterior.blank for posterior in guesses] == pytest.approx(
            [g.blank for g in expected.word_posteriors], abs=0.02
        )


def test_stale_cache_is_rejected_and_rebuilt(tmp_path):
    config = load_config(write_recipe(tmp_path))
    directory = config.cache / "dev"

    def fill_cache():
        cache_writer = FeatureCacheWriter(config.cache, resolve_spec())
        cache_writer.plan_recordings("dev", read_manifest(tmp_path / "dev.tsv"), 0, tmp_path / "dev.tsv")
        cache_writer.fill()

    fill_cache()
    before = len(read_split(directory, resolve_spec()).examples[0].features)
    (tmp_path / "other.wav").write_bytes(CLIPS[1].path.read_bytes())
    with pytest.raises(InputError, match=r"other\.wav has changed"):
        read_split(directory, resolve_spec())
    fill_cache()
    assert len(read_split(directory, resolve_spec()).examples[0].features) != before


def test_vocabulary_includes_core_words_and_excludes_rare_words(tmp_path, cli):
    recipe = write_recipe(tmp_path)
    (tmp_path / "core.txt").write_text("ژاكلين\n", "utf-8")
    assert cli("vocab", "--config", recipe, "--min-count", 2, "--core", tmp_path / "core.txt")[0] == 0
    words = set((tmp_path / "word_tables/vocab_fa.txt").read_text("utf-8").split())
    assert {"ژاکلین", "گربه"} <= words
    assert "خوابید" not in words


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"reader": {"layer": 6}}, "reader.layer: Extra inputs"),
        ({"letters": {"epochs": 0}}, "letters.epochs"),
        ({"reader": {"d_model": 100, "heads": 8}}, "multiple of heads"),
        ({"speech": {}}, "role: train"),
    ],
)
def test_invalid_config_error_names_the_key(tmp_path, override, message):
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(RECIPE | override))
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "recipe.yaml")


def test_the_bundled_config_describes_the_shipped_model():
    configs: dict[str, RecipeConfig] = {
        path.stem: load_config(path, data_root=ROOT) for path in (ROOT / "config").glob("*.yaml")
    }
    assert configs["bundled"].reader.model_dump() == ModelDirectory.open().reader
    assert configs["persian"].reader.d_model == 512


class LinearTask:
    """A linear regression task that can be interrupted at an epoch, or made to plateau."""

    name = "Line"

    def __init__(self, killed_at=0, plateau=False, **schedule):
        torch.manual_seed(0)
        self.network, self.extra_state = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)), {}
        self.schedule = Schedule(**{"epochs": 5, "learning_rate": 0.1, "warmup_steps": 3} | schedule)
        self._killed_at, self._plateau = killed_at, plateau

    def plan_batches(self, epoch, averaged, rng):
        if epoch == self._killed_at:
            raise KeyboardInterrupt
        return [lambda: (self.network(torch.randn(4, 1)).float() - 9).square().mean()] * 5

    def validate(self, network):
        return {"dev_cost": network[1].bias.item() * (1 if self._plateau else -1)}

    def train_epochs(self, checkpoint_path, *groups):
        return Trainer(self, ProcessGroup(torch.device("cpu"), 1), checkpoint_path, groups).train_epochs(0)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    uninterrupted, resumed = LinearTask(), LinearTask()
    list(uninterrupted.train_epochs(tmp_path / "whole.pt"))
    with pytest.raises(KeyboardInterrupt):
        list(LinearTask(killed_at=3).train_epochs(tmp_path / "killed.pt"))
    assert len(list(resumed.train_epochs(tmp_path / "killed.pt"))) == 3
    torch.testing.assert_close(
        uninterrupted.network.state_dict(), resumed.network.state_dict(), rtol=0, atol=0
    )


def test_training_stops_when_dev_stops_improving(tmp_path):
    assert len(list(LinearTask(plateau=True, epochs=50, patience=2).train_epochs(tmp_path / "state.pt"))) == 3


def test_parameter_group_stays_frozen_for_frozen_epochs(tmp_path):
    task = LinearTask()
    body, head = task.network
    start, groups = body.bias.item(), (ParameterGroup(head, 0.1), ParameterGroup(body, 1e-4, frozen_epochs=2))
    displacements = [abs(body.bias.item() - start) for _ in task.train_epochs(tmp_path / "state.pt", *groups)]
    assert displacements[:2] == [0, 0]
    assert 0 < displacements[2] <= 5e-4


def test_masking_matches_the_configured_fractions():
    torch.manual_seed(0)
    masked = augment_features(torch.ones(200, 100, 512), LetterSchedule(mask_time=0.1, mask_channels=0.2))
    assert (masked.amax(1) == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert (masked.amax(2) < 1).float().mean() == pytest.approx(0.1, abs=0.015)


def test_the_word_loss_sums_every_alignment():
    log_probabilities = torch.randn(4, 6, generator=torch.Generator().manual_seed(0)).log_softmax(-1)
    paths = [
        [2 if start in positions else 5 for start in range(4)] for positions in combinations(range(4), 2)
    ]
    expected = -torch.stack([log_probabilities[range(4), path].sum() for path in paths]).logsumexp(0)
    assert torch.isclose(
        compute_word_ctc_loss(log_probabilities, torch.tensor([4]), torch.tensor([[2, 2]])), expected
    )
