"""What lets one recipe make a whole model: its data root, spoken text, teacher, pruning mask and hashes."""

import json
import os

import numpy as np
import pytest

from fa_eg2 import InputError, Recognizer
from fa_eg2.data.corpora.splits import Splits
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.encoders.embeddinggemma.pruning import load_pruning_mask, save_pruning_mask
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT
from fa_eg2.text.letters import BLANK
from fa_eg2.training.acoustic.pseudo_labels import merge_decoded_forms
from fa_eg2.training.compression import pruning
from fa_eg2.training.config import load_config
from fa_eg2.training.ctc import encode_letters
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.engine.distributed import join_process_group
from fa_eg2.training.provenance import compute_data_hashes, compute_recipe_hash
from fa_eg2.training.recipe import TrainingPipeline
from tests.training.recipes import RECIPE, SCHEDULE, write_recipe

AUXILIARY_READER = {
    "speech": {"train": {"copies": 0}, "loose": {"copies": 0}, "dev": {"copies": 0}},
    "noises": 2,
    "reader": RECIPE["reader"],
    "letters": SCHEDULE | {"relabel_at": [60]},
}


def test_the_data_root_is_required_and_does_not_change_the_hashes(tmp_path):
    recipe = write_recipe(tmp_path, text=[{"path": "$data_root/text.txt"}])
    with pytest.raises(InputError, match=r"under \$data_root; .* --data-root$"):
        load_config(recipe)

    def compute_hashes(name, text):
        (tmp_path / name).mkdir()
        (tmp_path / name / "text.txt").write_text(text, "utf-8")
        os.utime(tmp_path / name / "text.txt", (len(name), len(name)))
        config = load_config(recipe, data_root=tmp_path / name)
        splits = Splits(config.speech, config.source_directory)
        return {"recipe": compute_recipe_hash(config), **compute_data_hashes(config, splits, SoundBank())}

    first, moved, edited = map(compute_hashes, ("a", "bb", "ccc"), ("سلام", "سلام", "درود"))
    assert first == moved
    assert [key for key in first if first[key] != edited[key]] == ["text.0"]


def test_spoken_text_keeps_repetitions_but_no_tuning_sentence(tmp_path):
    (tmp_path / "talk.txt").write_text("بله.\nبله.\nفردا میام خونه.\nاینو کجا بذارم؟\n", "utf-8")
    (tmp_path / "tuning.tsv").write_text("path\ttext\nother.wav\tسلام. اینو کجا بذارم؟\n", "utf-8")
    speech = RECIPE["speech"] | {"lesson": {"manifest": "tuning.tsv", "role": "tuning"}}
    text = [*RECIPE["text"], {"path": "talk.txt", "spoken": 2}]
    config = load_config(write_recipe(tmp_path, speech=speech, text=text))
    corpus = Corpus(config, Splits(config.speech, config.source_directory))
    assert list(corpus.spoken_text) == [(["بله"], 2), (["بله"], 2), (["فردا", "میام", "خونه"], 2)]
    assert "بذارم" not in corpus.words.lexicon


@pytest.mark.parametrize(
    ("transcript", "spoken", "expected"),
    [
        ("کتاب را بردارید", "کتابو وردارین", "کتابو وردارین"),
        ("سبد را دید", "سبد را دید", "سبد را دید"),
        ("پسر سبد آورد", "پسر میوه آورد", "پسر سبد آورد"),  # another word is a decoding error
    ],
)
def test_an_inexact_transcript_takes_only_similar_decoded_forms(transcript, spoken, expected):
    classes = [index for label in encode_letters(spoken.split()) for index in (label, BLANK)]
    posteriors = 0.99 * np.eye(CLASS_COUNT, dtype=np.float32)[classes] + 0.01 / CLASS_COUNT
    assert merge_decoded_forms(transcript.split(), spoken.split(), posteriors) == expected.split()


def test_one_run_makes_the_mask_the_teacher_and_the_spoken_model(tmp_path, cli, windows, monkeypatch):
    shipped_mask, calls = Recognizer.from_pretrained(fast=True).encoder.spec.pruning_mask, []

    def copy_shipped_mask(_, network, fraction, seconds, output_path):
        """Ranking the units takes minutes, and has its own test."""
        calls.append((network.input_projection.out_features, fraction, seconds))
        save_pruning_mask(*map(np.array, zip(*load_pruning_mask(shipped_mask), strict=True)), output_path)

    monkeypatch.setattr(pruning, "write_pruning_mask", copy_shipped_mask)
    recipe = write_recipe(
        tmp_path,
        text=[{"path": "text.txt", "spoken": 1}],
        pruning=AUXILIARY_READER | {"seconds": 12, "letters": {"epochs": 1}},
        accurate=AUXILIARY_READER | {"teacher": True},
        letters=SCHEDULE | {"epochs": 2, "relabel_at": [1]},
        words=RECIPE["words"] | {"epochs": 1},
    )
    status, _, err = cli("train", "--config", recipe)
    assert (status, calls) == (0, [(64, 0.5, 12)]), err
    assert {"skipped_units.npz", "spoken.arpa.xz"} <= {path.name for path in (tmp_path / "model").iterdir()}
    metrics = json.loads((tmp_path / "model/metrics.json").read_bytes())
    config = load_config(recipe)
    assert metrics["recipe_sha256"] == compute_recipe_hash(config)

    with join_process_group("cpu") as process_group:
        pipeline = TrainingPipeline(config, process_group)
        task = pipeline.create_character_task()
        pipeline.fit(task, pipeline._cache_keys[0], train=False)
        teacher_labels = pipeline.accurate.trained_task.extra_state["labels"]
    assert teacher_labels["loose"]
    assert (task.extra_state["labels"], len(calls)) == (teacher_labels, 1)
