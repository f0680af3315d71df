"""A recipe's `accurate` section, with a fake network in place of Whisper's."""

import json
from unittest.mock import Mock

import pytest

from fa_eg2 import InputError, Recognizer
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.text.normalize import split_words
from fa_eg2.training import accurate, auxiliary
from fa_eg2.training.config import load_config
from tests.training.recipes import CLIPS, HELD_OUT, RECIPE, SCHEDULE, write_recipe


def test_the_second_reader_trains_without_leaks_resumes_and_calibrates(tmp_path, cli, windows, monkeypatch):
    # The section omits the test split, whose sentence must be held out nevertheless.
    (tmp_path / "test.tsv").write_text(f"path\ttext\nother.wav\t{CLIPS[3].text}\n", "utf-8")
    section = {
        "speech": {"train": {"copies": 1}, "dev": {"copies": 0}},
        "noises": 2,
        "reader": RECIPE["reader"],
        "letters": SCHEDULE,
    }
    speech = RECIPE["speech"] | {"test": {"manifest": "test.tsv", "role": "test"}}
    recipe = write_recipe(tmp_path, accurate=section, speech=speech, words=RECIPE["words"] | {"epochs": 1})
    create_task = Mock(wraps=auxiliary.CharacterCtcTask)
    monkeypatch.setattr(auxiliary, "CharacterCtcTask", create_task)
    with monkeypatch.context() as patch:
        patch.setattr(accurate, "calibrate_ensemble", Mock(side_effect=KeyboardInterrupt))
        status, _, err = cli("train", "--config", recipe)
    assert (status, ModelDirectory.open(tmp_path / "model").accurate) == (130, {}), err

    dataset = create_task.call_args.args[2]
    transcripts = {" ".join(utterance.words) for split in dataset.train for utterance in split}
    assert " ".join(split_words(CLIPS[1].text)) in transcripts
    for held_out in (HELD_OUT, CLIPS[3].text, "پنهانی"):  # the last one labels a copy of dev's audio
        assert not any(" ".join(split_words(held_out)) in transcript for transcript in transcripts)

    def get_timestamps(*patterns):
        return {path: path.stat().st_mtime_ns for pattern in patterns for path in tmp_path.glob(pattern)}

    patterns = ("runs/**/accurate/*.pt", "cache_fa/accurate/*/*.npy")
    timestamps = get_timestamps(*patterns)
    status, _, err = cli("accurate", "--config", recipe)
    assert (status, get_timestamps(*patterns)) == (0, timestamps), err
    assert {path.suffix for path in timestamps} == {".pt", ".npy"}

    metrics = json.loads((tmp_path / "model/metrics.json").read_bytes())["accurate"]
    assert metrics["letters"][-1]["train_loss"] < metrics["letters"][0]["train_loss"]
    assert metrics["dev"]["wer"] <= 50
    timestamps = get_timestamps("model/**/*.*")
    assert (cli("train", "--config", recipe)[0], get_timestamps("model/**/*.*")) == (0, timestamps)

    recognizer = Recognizer.from_pretrained(tmp_path / "model", accurate=True)
    assert 0 < recognizer.decoder.ensemble.config.auxiliary_weight < 1
    assert recognizer.transcribe(CLIPS[0].path).text.startswith(CLIPS[0].text.rsplit(" ", 1)[0])


@pytest.mark.parametrize(
    ("speech", "message"), [({"train": {}, "other": {}}, "names `other`"), ({"train": {}}, "role: dev")]
)
def test_invalid_splits_are_rejected(tmp_path, speech, message):
    with pytest.raises(InputError, match=message):
        load_config(write_recipe(tmp_path, accurate={"speech": speech}))
