from pathlib import Path

import pytest

from fa_eg2 import Transcript
from tests.helpers import SAMPLE

FLAGS = ("--max-line-width", 12, "--max-line-count", 1, "--max-cue-seconds", 2, "--min-cue-gap", "0,2")
OPTIONS = {"max_line_width": 12, "max_line_count": 1, "max_cue_seconds": 2, "min_cue_gap": 0.2}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_changed_flags_rewrite_only_the_subtitles_of_a_directory(cli):
    arguments = ("transcribe", SAMPLE, "--output-dir", "out", "--format", "json,vtt")
    assert cli(*arguments)[0] == 0
    json_path = Path("out/sample_fa.json")
    transcript, modification_time = Transcript.load(json_path), json_path.stat().st_mtime_ns
    assert cli(*arguments, *FLAGS)[0] == 0
    assert Path("out/sample_fa.vtt").read_text("utf-8") == transcript.to_vtt(**OPTIONS) != transcript.to_vtt()
    assert json_path.stat().st_mtime_ns == modification_time
    assert "1 already done" in cli(*arguments, *FLAGS)[2]
    assert cli("transcribe", SAMPLE, "--format", "vtt", *FLAGS)[1] == transcript.to_vtt(**OPTIONS)


def test_align_applies_the_flags(cli, sample_text):
    Path("script.txt").write_text(sample_text, "utf-8")
    assert cli("align", SAMPLE, "script.txt", "-o", "a.json", "-o", "a.vtt", *FLAGS)[0] == 0
    transcript = Transcript.load("a.json")
    assert Path("a.vtt").read_text("utf-8") == transcript.to_vtt(**OPTIONS) != transcript.to_vtt()


@pytest.mark.parametrize(("flag", "value"), [("--max-line-count", "1.5"), ("--max-cue-seconds", "inf")])
def test_an_invalid_value_is_a_usage_error(cli, capsys, flag, value):
    with pytest.raises(SystemExit, match="2"):
        cli("transcribe", SAMPLE, flag, value)
    assert f"argument {flag}" in capsys.readouterr().err
