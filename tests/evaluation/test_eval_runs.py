"""Resuming `fa-eg2 eval`, and running other systems with it."""

import json
import os
import runpy
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fa_eg2.cli.evaluate import SMOKE_TEST
from fa_eg2.evaluation.result_directory import JOURNAL_FILE
from tests.evaluation import scoring_helpers
from tests.evaluation.scoring_helpers import RELEASED, write_tsv
from tests.helpers import encode_audio

run_cli = scoring_helpers.run_cli
EVAL = ("eval", "--test-set", "set.tsv", "--out-dir", "out")


@pytest.fixture
def transcribed_lengths(run_cli, monkeypatch):
    """The lengths of the clips passed to a fake recognizer, whose transcript is the length."""
    lengths = []

    def transcribe(samples):
        if len(samples) == 16000 * 3 and Path("stop").exists():
            raise KeyboardInterrupt
        lengths.append(len(samples) // 16000)
        return SimpleNamespace(text=str(lengths[-1]))

    fake_recognizer = SimpleNamespace(
        transcribe_each=lambda waveforms, *_, **__: map(transcribe, waveforms), decoder=""
    )
    monkeypatch.setattr("fa_eg2.cli.flags.load_recognizer", lambda _: fake_recognizer)
    for seconds in (1, 2, 3):
        Path(f"{seconds}.wav").write_bytes(encode_audio(np.zeros(16000 * seconds)))
    write_tsv("set.tsv", [(f"{index}.wav", index) for index in (1, 2, 3)], "path\ttext")
    return lengths


def test_an_interrupted_run_resumes(run_cli, transcribed_lengths):
    Path("stop").touch()
    assert run_cli(*EVAL)[0] == 130
    with open(f"out/{JOURNAL_FILE}", "a") as journal:
        journal.write('\n{"format_version": 1, "sys')
    Path("stop").unlink()
    for _ in range(2):
        assert run_cli(*EVAL)[:2] == (0, "WER 0.0  strict WER 0.0  CER 0.0  (3 clips, 0 missing)\n")
    assert transcribed_lengths == [1, 2, 3]
    assert run_cli("score", "--test-set", "set.tsv", "out")[1].startswith(run_cli(*EVAL)[1])
    assert run_cli("score", "--test-set", "set.tsv", "out/set.hypotheses.tsv", "set.tsv")[1].startswith(
        "out: "
    )


@pytest.mark.parametrize("flags", ["--no-lm", "--fast", "--decoder words", "--numbers digits", "--no-resume"])
def test_other_settings_are_transcribed_again(run_cli, transcribed_lengths, flags):
    for extra_flags in ([], flags.split(), []):
        run_cli(*EVAL, *extra_flags)
    assert transcribed_lengths == [1, 2, 3] * 2


@pytest.mark.parametrize("flag", ["--hotwords", "--lm-path"])
def test_an_edited_file_of_settings_is_noticed(run_cli, transcribed_lengths, flag):
    for word in ("تهران", "شیراز", "شیراز"):
        Path("words").write_text(word, "utf-8")
        run_cli(*EVAL, flag, "words")
    assert transcribed_lengths == [1, 2, 3] * 2


def test_changed_audio_is_noticed_even_with_its_old_size_and_date(run_cli, transcribed_lengths):
    run_cli(*EVAL)
    before = os.stat("2.wav")
    Path("2.wav").write_bytes(encode_audio(np.full(32000, 0.1)))
    os.utime("2.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    write_tsv("set.tsv", [("1.wav", 1, ""), ("2.wav", 2, ""), ("3.wav", 1, 1)], "path\ttext\tend")
    assert run_cli(*EVAL)[1].startswith("WER 0.0")
    assert transcribed_lengths[3:] == [2, 1]


def test_a_lost_clip_is_missing_although_it_was_saved(run_cli, transcribed_lengths):
    run_cli(*EVAL)
    Path("2.wav").unlink()
    assert run_cli(*EVAL)[:2] == (1, "WER 33.3  strict WER 33.3  CER 33.3  (3 clips, 1 missing)\n")
    metrics = json.loads(Path("out/set.metrics.json").read_bytes())
    assert (metrics["missing"], metrics["details"]["systems"][0]["missing"]) == (1, ["2.wav"])


@pytest.mark.parametrize(
    ("script", "flags", "use_lm"),
    [
        ("fa_eg2/__main__.py", ["eval"], True),
        ("eval_wer_fa.py", [], False),
        ("eval_wer_fa.py", ["--use-lm"], True),
        ("eval_wer_fa.py", ["--lm-beam", "5"], True),
    ],
)
def test_only_fa_eg2s_script_needs_to_be_asked_for_the_language_model(
    transcribed_lengths, monkeypatch, script, flags, use_lm
):
    monkeypatch.setattr("sys.argv", [script, *flags, *EVAL[1:]])
    with pytest.raises(SystemExit):
        runpy.run_path(str(Path(__file__).parents[2] / script), run_name="__main__")
    assert json.loads(Path("out/set.metrics.json").read_bytes())["settings"]["use_lm"] is use_lm


@pytest.mark.parametrize("name", ["set.hypotheses.tsv", "set.metrics.json"])
def test_a_result_that_a_person_changed_is_kept(run_cli, transcribed_lengths, name):
    run_cli(*EVAL)
    Path("out", name).write_text("1.wav\tیک\n", "utf-8")
    assert "--overwrite" in run_cli(*EVAL)[2]
    assert Path("out", name).read_text("utf-8") == "1.wav\tیک\n"
    assert run_cli(*EVAL, "--hotwords", f"out/{name}", "--overwrite")[0] == 1
    assert run_cli(*EVAL, "--overwrite")[0] == run_cli(*EVAL)[0] == 0


def test_saved_hypotheses_of_format_1_are_resumed(run_cli, transcribed_lengths, monkeypatch):
    shutil.copytree(RELEASED / "saved-hypotheses-1", "out")
    monkeypatch.setattr(
        "fa_eg2.evaluation.transcribers.RecognizerTranscriber.compute_identity", lambda _: "released"
    )
    assert run_cli("eval", "--test-set", SMOKE_TEST, "--out-dir", "out")[1].startswith("WER 0.0")
    assert transcribed_lengths == []


def test_a_newer_journal_is_refused(run_cli, transcribed_lengths):
    Path("out").mkdir()
    Path("out", JOURNAL_FILE).write_text('{"format_version": 2}')
    assert "newer fa-eg2" in run_cli(*EVAL)[2]
    assert transcribed_lengths == []


def test_a_blind_test_set_gives_a_submission(run_cli, transcribed_lengths):
    Path("set.tsv").write_text("path\n3.wav\n1.wav\n3.wav\n")
    assert run_cli("eval", "--test-set", "set.tsv", "--submission", "out.zip")[:2] == (0, "")
    with zipfile.ZipFile("out.zip") as archive:
        assert archive.read("predictions.txt") == b"3\n1\n3\n"


def test_details_and_a_report(run_cli, transcribed_lengths):
    stdout = run_cli(*EVAL, "--rule", "peste", "--report", "r.html")[1]
    assert stdout.startswith("PESTE WER 0.0  PESTE CER 0.0  (3 clips, 0 missing)\n\nError rates")
    assert Path("r.html").read_text("utf-8").count("<audio") == 3


@pytest.fixture
def whisper(transcribed_lengths, monkeypatch):
    """A fake model that returns one segment for every 30 seconds."""
    library = pytest.importorskip("faster_whisper")

    def transcribe(samples, language, beam_size):
        assert (samples.dtype, language, beam_size) == (np.float32, "fa", 5)
        transcribed_lengths.append(len(samples) // 16000)
        return (SimpleNamespace(text=" سلام\n") for _ in range(0, len(samples), 16000 * 30)), None

    model = SimpleNamespace(transcribe=transcribe, supported_languages=["en", "fa"])
    monkeypatch.setattr(library, "WhisperModel", lambda *_, **__: model)
    Path("tiny").mkdir()
    Path("tiny/model.bin").write_text("1")
    return model


def test_a_baseline_gets_whole_clips_and_separate_results(run_cli, transcribed_lengths, whisper):
    Path("long.wav").write_bytes(encode_audio(np.zeros(16000 * 70)))
    write_tsv("set.tsv", [("long.wav", "سلام")], "path\ttext")
    baseline_command = (*EVAL, "--system", "faster-whisper:tiny")
    for command in (EVAL, baseline_command, baseline_command, EVAL):
        assert run_cli(*command)[0] == 0
    assert transcribed_lengths == [70, 70]
    assert Path("out/set.hypotheses.tsv").read_text() == "long.wav\t70\n"
    assert (
        Path("out/set.faster-whisper-tiny.hypotheses.tsv").read_text("utf-8") == "long.wav\tسلام سلام سلام\n"
    )
    Path("tiny/model.bin").write_text("2")
    run_cli(*baseline_command)
    assert transcribed_lengths == [70] * 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tiny --use-lm", "fa-eg2's own"),
        ("./nowhere", "no such directory"),
        ("huge", "not a directory"),
        ("tiny", "English"),
    ],
)
def test_an_unusable_baseline_is_refused(run_cli, whisper, arguments, cause):
    whisper.supported_languages = ["en"]
    status, stdout, stderr = run_cli(*EVAL, "--system", *f"faster-whisper:{arguments}".split())
    assert (status, stdout) == (1, "")
    assert cause in stderr
