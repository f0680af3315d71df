import json
import shutil
import signal

import numpy as np
import pytest

from fa_eg2._io.files import compute_fingerprint
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.pipeline.stream import TranscriptionStream
from tests.helpers import SAMPLE, encode_audio

NO_SPEECH_MARK = "[گفتاری شنیده نشد]"


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/deeper").mkdir(parents=True)
    shutil.copy(SAMPLE, "in/talk.wav")
    return tmp_path


def read_outputs(directory):
    """Return the text of each output file, joined into one line."""
    files = (path for path in sorted((directory / "out").rglob("[!.]*")) if path.is_file())
    texts = {path.relative_to(directory / "out").as_posix(): path.read_text("utf-8") for path in files}
    return {name: " ".join(text.splitlines()) for name, text in texts.items()}


def test_a_directory_is_mirrored_and_names_never_collide(cli, directory, sample_text):
    (directory / "in/Talk.mp3").write_bytes(encode_audio(np.zeros(1600)))
    shutil.copy(SAMPLE, "in/deeper/no-extension")
    (directory / "in/notes.txt").write_text("not a recording")
    assert cli("transcribe", "in", "--output-dir", "out")[0] == 0
    assert read_outputs(directory) == {
        "Talk.txt": NO_SPEECH_MARK,
        "talk-2.txt": sample_text,
        "deeper/no-extension.txt": sample_text,
    }


def test_a_later_job_does_not_take_an_earlier_ones_name(cli, directory, sample_text):
    (directory / "talk.wav").write_bytes(encode_audio(np.zeros(1600)))
    cli("transcribe", "in/talk.wav", "--output-dir", "out")
    cli("transcribe", "talk.wav", "--output-dir", "out")
    assert read_outputs(directory) == {"talk.txt": sample_text, "talk-2.txt": NO_SPEECH_MARK}


def test_a_second_run_does_only_what_is_missing(cli, directory):
    shutil.copy(SAMPLE, "in/other.wav")
    arguments = ("transcribe", "in", "--output-dir", "out", "--format", "srt,json")
    cli(*arguments)
    original_outputs = read_outputs(directory)
    (directory / "out/other.json").unlink()
    with (directory / "out/.fa-eg2-journal.jsonl").open("a") as journal:
        journal.write('\n{"format_version": 1, "outp')
    assert "1 already done, 1 transcribed" in cli(*arguments)[2]
    assert read_outputs(directory) == original_outputs
    assert "2 already done" in cli(*arguments)[2]


def test_a_changed_recording_or_setting_is_redone(cli, directory):
    arguments = ("transcribe", "in", "--output-dir", "out")
    cli(*arguments)
    assert "1 transcribed" in cli(*arguments, "--numbers", "digits")[2]
    (directory / "in/talk.wav").write_bytes(encode_audio(np.zeros(1600)))
    cli(*arguments, "--numbers", "digits")
    assert read_outputs(directory) == {"talk.txt": NO_SPEECH_MARK}


@pytest.mark.parametrize("was_generated", [True, False])
def test_a_users_file_is_replaced_only_when_asked(cli, directory, sample_text, was_generated):
    arguments = ("transcribe", "in", "--output-dir", "out")
    cli(*arguments) if was_generated else (directory / "out").mkdir()
    (directory / "out/talk.txt").write_text("my corrections")
    assert cli(*arguments)[0] == (0 if was_generated else 1)
    exit_code, _, stderr = cli(*arguments, "--no-lm")
    assert (exit_code, read_outputs(directory)) == (1, {"talk.txt": "my corrections"})
    assert "--overwrite" in stderr
    cli(*arguments, "--overwrite")
    assert read_outputs(directory) == {"talk.txt": sample_text}


def test_a_damaged_file_gives_a_partial_output_until_it_is_repaired(
    cli, directory, sample_waveform, sample_text
):
    data = encode_audio(np.pad(sample_waveform, (0, 64000)))
    arguments = ("transcribe", "in", "--output-dir", "out")
    (directory / "in/talk.wav").write_bytes(data[:-64000])
    (directory / "in/broken.mp3").write_text("<html>")
    exit_code, _, stderr = cli(*arguments)
    assert (exit_code, read_outputs(directory)) == (
        1,
        {"talk.partial.txt": f"{sample_text} [رونوشت ناتمام، از 00:02 به بعد]"},
    )
    assert "1 failed, 1 damaged" in stderr
    (directory / "in/talk.wav").write_bytes(data)
    cli(*arguments)
    assert read_outputs(directory) == {"talk.txt": sample_text}


def test_ctrl_c_saves_a_partial_transcript(cli, directory, long_waveform, monkeypatch):
    (directory / "in/talk.wav").write_bytes(encode_audio(np.tile(long_waveform, 2)))
    shutil.copy(SAMPLE, "in/unreached.wav")
    submit, interrupts = TranscriptionStream.submit, []

    def submit_and_interrupt(self, samples):
        if 32 <= self.duration < 33 and not interrupts:
            interrupts.append(True)
            signal.raise_signal(signal.SIGINT)
        return submit(self, samples)

    monkeypatch.setattr(TranscriptionStream, "submit", submit_and_interrupt)
    assert cli("transcribe", "in", "--output-dir", "out", "--format", "json")[0] == 130
    ((name, text),) = read_outputs(directory).items()
    assert name == "talk.partial.json"
    assert "interrupted at 3" in json.loads(text)["error"]
    assert json.loads(text)["segments"][-1]["end"] > 29


def test_multiple_subtitle_files_require_an_output_directory(cli):
    assert "--output-dir" in cli("transcribe", SAMPLE, SAMPLE, "--format", "srt")[2]


def test_a_recording_named_partial_keeps_its_transcript(cli, directory, sample_waveform, sample_text):
    shutil.copy(SAMPLE, "talk.partial.wav")
    cli("transcribe", "talk.partial.wav", "--output-dir", "out")
    (directory / "in/talk.wav").write_bytes(encode_audio(np.pad(sample_waveform, (0, 64000)))[:-64000])
    cli("transcribe", "in", "--output-dir", "out")
    assert list(read_outputs(directory)) == ["talk.2.partial.txt", "talk.partial.txt"]
    shutil.copy(SAMPLE, "in/talk.wav")
    cli("transcribe", "in", "--output-dir", "out")
    assert read_outputs(directory) == {"talk.partial.txt": sample_text, "talk.txt": sample_text}


def test_a_part_of_a_recording_never_replaces_the_whole(cli, directory, sample_text):
    cli("transcribe", "in", "--output-dir", "out")
    cli("transcribe", "in", "--output-dir", "out", "--end", "0.1")
    assert read_outputs(directory) == {"talk.0s.txt": NO_SPEECH_MARK, "talk.txt": sample_text}


def test_overwrite_never_replaces_an_input(cli, directory):
    (directory / "in/talk.tsv").write_text("path\ntalk.wav\n")
    exit_code, _, stderr = cli(
        "transcribe", "in/talk.tsv", "--output-dir", "in", "--format", "tsv", "--overwrite"
    )
    assert (exit_code, (directory / "in/talk.tsv").read_text()) == (1, "path\ntalk.wav\n")
    assert "is an input" in stderr


@pytest.mark.parametrize(
    "change",
    [
        {"hotwords": ["ژاکلین"]},
        {"numbers": "digits"},
        {"punctuation": False},
        {"speakers": "auto"},
        {"speakers": 2, "speaker_names": "a,b"},
        {"language": "fa"},
    ],
)
def test_every_option_counts_as_a_changed_setting(change):
    assert compute_fingerprint(TranscriptionOptions.from_kwargs(change).get_cache_key()) not in (
        compute_fingerprint(TranscriptionOptions.from_kwargs(baseline).get_cache_key())
        for baseline in ({}, {"speakers": 2})
    )
