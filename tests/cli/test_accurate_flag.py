"""`--accurate` and `accurate=True`, with a fake network in place of Whisper's."""

import json
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from fa_eg2 import InputError, Recognizer
from fa_eg2.batch.outputs import JOURNAL_FILE
from tests.helpers import FIXTURES, SAMPLE, encode_audio

FORMAT_4_MODEL = FIXTURES / "released/model-folder-4"


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def forbid_loading(cli, monkeypatch):
    monkeypatch.setattr("fa_eg2.model.acoustic.model.open_encoder", Mock(side_effect=AssertionError))


@pytest.mark.usefixtures("forbid_loading")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["transcribe", SAMPLE, "--fast"], "cannot be combined with --fast"),
        (["transcribe", SAMPLE, "--ray", "local", "--no-lm"], "--no-lm"),
        (["transcribe", SAMPLE, "--decoder", "words"], "--decoder words"),
        (["transcribe", SAMPLE, "--model", FORMAT_4_MODEL], "has no accurate/letters.onnx"),
        (["download", "--fast"], "cannot be combined with --fast"),
        (["download", "--model", FORMAT_4_MODEL], "has no accurate/letters.onnx"),
        (["serve", "--port", 0, "--fast"], "cannot be combined with --fast"),
        (["eval", "--no-lm"], "--no-lm"),
        (["eval", "--cache", "tokens"], "--accurate needs audio"),
        (["eval", "--system", "faster-whisper:small"], "cannot be combined with --system"),
    ],
)
def test_a_conflict_is_reported_before_any_encoder_loads(cli, arguments, message):
    exit_code, stdout, stderr = cli(*arguments, "--accurate")
    assert (exit_code, stdout, message in stderr) == (1, "", True), stderr


def test_the_journal_distinguishes_the_modes(cli, accurate_model, windows):
    command = ["transcribe", SAMPLE, "--output-dir", "out"]
    assert "1 transcribed" in cli(*command)[2]
    command += ["--model", accurate_model]
    assert "1 already done" in cli(*command)[2]  # the second reader is no part of the default settings
    assert "1 transcribed" in cli(*command, "--accurate")[2]
    assert "1 already done" in cli(*command, "--accurate")[2]
    assert (len(windows), "کتاب" in Path("out/sample_fa.txt").read_text("utf-8")) == (1, True)


@pytest.mark.usefixtures("forbid_loading")
def test_a_released_journal_still_marks_its_outputs_as_done(cli):
    shutil.copytree(FIXTURES / "released/job-journal-1-model-4", "out")
    shutil.copy(SAMPLE, "talk.wav")
    os.utime("talk.wav", (1_700_000_000, 1_700_000_000))
    assert Path("out", JOURNAL_FILE).is_file()
    exit_code, _, stderr = cli("transcribe", "talk.wav", "--output-dir", "out", "--model", FORMAT_4_MODEL)
    assert (exit_code, "1 already done" in stderr) == (0, True)


def test_saved_hypotheses_distinguish_the_modes(cli, accurate_model, windows):
    Path("set.tsv").write_text(f"path\ttext\n{SAMPLE}\tسلام من هر روز کتاب می‌خوانم\n", "utf-8")
    command = ["eval", "--test-set", "set.tsv", "--out-dir", "out", "--model", accurate_model, "--max-wer", 0]
    for flags, window_count in (([], 0), (["--accurate", "--lm-only-if-asked"], 1), (["--accurate"], 1)):
        assert (cli(*command, *flags)[0], len(windows)) == (0, window_count)
    assert json.loads(Path("out/set.metrics.json").read_bytes())["settings"]["accurate"]


def test_live_transcription_uses_the_first_model_alone(cli, windows):
    exit_code, stdout, stderr = cli("transcribe", SAMPLE, "--live", "--accurate")
    assert (exit_code, "کتاب" in stdout, "uses the first model alone" in stderr, windows) == (
        0,
        True,
        True,
        [],
    )


def test_download_runs_the_second_encoder_only_with_the_flag(cli, accurate_model, windows):
    for flags, window_count in (([], 0), (["--accurate"], 1)):
        assert (cli("download", "--model", accurate_model, *flags)[0], len(windows)) == (0, window_count)


@pytest.mark.parametrize(
    ("flags", "ending"), [([], "with --accurate"), (["--fast"], "with --accurate instead of --fast")]
)
def test_the_warning_about_doubtful_words_suggests_the_flag(
    cli, accurate_model, sample_waveform, flags, ending
):
    Path("reversed.wav").write_bytes(encode_audio(np.tile(sample_waveform[::-1], 2)))
    stderr = cli("transcribe", "reversed.wav", "--language", "fa", "--model", accurate_model, *flags)[2]
    assert stderr.endswith(f"or transcribe it again {ending}\n")


def test_python_calls_override_the_default_of_the_recognizer(
    cli, accurate_model, windows, sample_waveform, sample_text
):
    recognizer = Recognizer.from_pretrained(accurate_model, accurate=True)
    assert (recognizer.transcribe(SAMPLE, accurate=False).text, windows) == (sample_text, [])
    assert list(recognizer.transcribe_stream([sample_waveform])) and not windows
    silent, spoken = recognizer.transcribe_batch(
        [0 * sample_waveform, sample_waveform], 16000, speakers="auto"
    )
    assert (silent.text, spoken.text, len(windows)) == ("", sample_text, 1)
    with pytest.raises(InputError, match="cannot be combined with --fast"):
        Recognizer.from_pretrained(accurate_model, fast=True).transcribe(SAMPLE, accurate=True)
