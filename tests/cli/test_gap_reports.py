import shutil
from pathlib import Path

import numpy as np
import pytest

from fa_eg2 import Transcript
from fa_eg2.evaluation.inputs.hypotheses import read_entries
from tests.gap_recordings import (
    FOREIGN_MARK_PREFIX,
    create_damaged_recording,
    create_mixed_recording,
    create_silent_recording,
)
from tests.helpers import SAMPLE, encode_audio


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_printed_and_saved_documents_mark_foreign_speech_and_score_ignores_it(
    cli, sample_waveform, monkeypatch
):
    Path("a.wav").write_bytes(create_mixed_recording(sample_waveform, monkeypatch))
    assert (
        cli("transcribe", "a.wav", *(f"-oa.{format_name}" for format_name in ("txt", "md", "docx", "json")))[
            0
        ]
        == 0
    )
    for format_name in ("txt", "md"):
        assert cli("transcribe", "a.wav", "--format", format_name)[1] == Path(f"a.{format_name}").read_text(
            "utf-8"
        )
    before, after = Path("a.txt").read_text("utf-8").split(FOREIGN_MARK_PREFIX)
    assert "کتاب" in before and "کتاب" in after

    expected = Transcript.load("a.json").text
    Path("a.tsv").write_text(f"a.wav\t{' '.join(Path('a.txt').read_text('utf-8').split())}\n", "utf-8")
    for format_name in ("txt", "md", "docx", "tsv"):
        assert [entry.text.split() for entry in read_entries(Path(f"a.{format_name}"))] == [expected.split()]


def test_damage_is_marked_with_its_time_in_the_recording(cli, sample_waveform):
    Path("a.ogg").write_bytes(create_damaged_recording(sample_waveform))
    assert cli("transcribe", "a.ogg", "--start", 4, "-o", "a.json", "-o", "a.txt")[0] == 1
    (span,) = Transcript.load("a.partial.json").damaged_audio
    assert 5 < span.start <= span.end < 9
    before, after = Path("a.partial.txt").read_text("utf-8").split("[صدای خراب، ")
    assert before and "کتاب" in after


def test_a_silent_recording_is_reported_and_counted_separately(cli):
    Path("in").mkdir()
    Path("in/silent.wav").write_bytes(create_silent_recording())
    shutil.copy(SAMPLE, "in/talk.wav")
    warning = "silent.wav: no speech was detected"
    exit_code, stdout, stderr = cli("transcribe", "in/silent.wav", "--format", "txt")
    assert (exit_code, stdout, warning in stderr) == (0, "[گفتاری شنیده نشد]\n", True)
    exit_code, _, stderr = cli("transcribe", "in", "--output-dir", "out")
    assert (exit_code, stderr.count("warning"), warning in stderr) == (0, 1, True)
    assert stderr.endswith("1 with no speech, 1 transcribed\n")


@pytest.mark.parametrize("flags", [[], ["--fast", "-o", "a.txt"]])
def test_a_mostly_doubtful_recording_gets_a_warning(cli, sample_waveform, flags):
    Path("reversed.wav").write_bytes(encode_audio(np.tile(sample_waveform[::-1], 2)))
    exit_code, _, stderr = cli("transcribe", "reversed.wav", "--language", "fa", *flags)
    assert (exit_code, "words are doubtful" in stderr, "--fast" in stderr) == (0, True, bool(flags))


def test_a_clear_monologue_gets_no_label_and_no_warning(cli):
    exit_code, stdout, stderr = cli("transcribe", SAMPLE, "--speakers", "auto", "--format", "srt")
    assert (exit_code, "کتاب" in stdout, "گوینده" in stdout, stderr) == (0, True, False, "")
