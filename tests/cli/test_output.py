import os
import shutil
import subprocess
from pathlib import Path

import docx
import numpy as np
import pytest

from fa_eg2 import Transcript
from tests.helpers import SAMPLE, build_command, encode_audio


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_suffix_gives_the_format(cli, sample_text):
    exit_code, stdout, _ = cli("transcribe", SAMPLE, "-o", "a.DOCX", "--out", "new/a.srt", "-o", "a.json")
    transcript = Transcript.load("a.json")
    assert (exit_code, stdout, transcript.text) == (0, "", sample_text)
    assert Path("new/a.srt").read_text("utf-8-sig") == transcript.to_srt()
    assert docx.Document("a.DOCX").paragraphs[1].text == f"[00:00] {sample_text}"


def test_a_name_without_a_suffix_is_a_directory(cli):
    assert cli("transcribe", SAMPLE, "--out", "subtitles", "--format", "vtt")[0] == 0
    assert Path("subtitles/sample_fa.vtt").read_text("utf-8").startswith("WEBVTT")


def test_several_recordings_share_one_table(cli):
    assert cli("transcribe", "nowhere.wav", SAMPLE, SAMPLE, "-o", "all.tsv")[0] == 1
    header, *rows = Path("all.tsv").read_text("utf-8").splitlines()
    assert (header, {row.split("\t")[0] for row in rows}) == ("path\tstart\tend\ttext", {str(SAMPLE)})


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["-o", "mine.txt"], "--overwrite"),
        (["-o", "mine.txt", "--hotwords", "mine.txt", "--overwrite"], "is an input"),
        (["-o", "sub/../a.wav", "--format", "txt", "--overwrite"], "is an input"),
        (["-o", "a.srt", "-o", "./a.srt"], "named twice"),
        (["-o", "mine.txt/a.srt"], "cannot be written"),
        (["-o", "a.pdf"], "names no format"),
        (["-o", "a.vtt", "--format", "srt"], "--format"),
        (["a.wav", "-o", "a.srt"], "--output-dir"),
        (["--format", "docx"], "-o talk.docx"),
    ],
)
def test_an_invalid_output_is_rejected_and_changes_no_file(cli, arguments, expected_message):
    shutil.copy(SAMPLE, "a.wav")
    Path("mine.txt").write_text("سلام", "utf-8")
    original_contents = {path: path.read_bytes() for path in Path().iterdir()}
    exit_code, stdout, stderr = cli("transcribe", "a.wav", *arguments)
    assert (exit_code, stdout) == (1, "")
    assert expected_message in stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_contents


def test_a_damaged_or_missing_recording_never_replaces_a_whole_transcript(cli, sample_waveform, sample_text):
    Path("cut.wav").write_bytes(encode_audio(np.pad(sample_waveform, (0, 64000)))[:-64000])
    Path("a.txt").write_text("whole")
    for recording in ("cut.wav", "nowhere.wav"):
        assert cli("transcribe", recording, "-o", "a.txt", "--overwrite")[0] == 1
    assert {path.name for path in Path().glob("*.txt")} == {"a.txt", "a.partial.txt"}
    *lines, mark = Path("a.partial.txt").read_text("utf-8").splitlines()
    assert (Path("a.txt").read_text(), " ".join(lines)) == ("whole", sample_text)
    assert mark == "[رونوشت ناتمام، از 00:02 به بعد]"


def test_without_standard_output_only_printing_fails(cli, monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    assert cli("transcribe", SAMPLE, "-o", "a.txt")[0] == 0
    exit_code, _, stderr = cli("transcribe", SAMPLE)
    assert exit_code == 1
    assert "standard output: it is closed" in stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_standard_output_gives_a_one_line_error():
    with open("/dev/full", "w") as full_device:
        result = subprocess.run(
            build_command("transcribe", SAMPLE, "--no-lm"),
            stdout=full_device,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (result.returncode, result.stderr) == (
        1,
        "fa-eg2: error: standard output: No space left on device\n",
    )
