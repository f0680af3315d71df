import argparse
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from fa_eg2 import Recognizer
from fa_eg2.cli import _build_parser, main
from tests.helpers import ROOT, SAMPLE, SMOKE, encode_audio

COMMAND = [sys.executable, "-m", "fa_eg2"]


def test_help_loads_no_runtime():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "transcribe" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "onnxruntime", "torch"))


def list_leaf_parsers(parser):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    leaves = [
        leaf
        for group in groups
        for subparser in group.choices.values()
        for leaf in list_leaf_parsers(subparser)
    ]
    return leaves or [parser]


@pytest.mark.parametrize("parser", list_leaf_parsers(_build_parser()), ids=lambda parser: parser.prog)
def test_every_commands_help_has_examples_that_parse(parser):
    _, *examples = parser.format_help().partition("\nexamples:")[2].splitlines()
    assert examples
    for example in examples:
        assert _build_parser().parse_args(shlex.split(example)[1:]).run is parser.get_default("run")


def test_help_shows_defaults(capsys):
    with pytest.raises(SystemExit):
        main(["transcribe", "--help"])
    assert "how to write them (default: words)" in " ".join(capsys.readouterr().out.split())


def test_a_missing_extra_prints_a_portable_pip_command(capsys, monkeypatch):
    def raise_import_error(_):
        raise ModuleNotFoundError(name="fastapi.routing")

    monkeypatch.setattr("fa_eg2.cli.serve.run_command", raise_import_error)
    assert main(["serve"]) == 1
    assert re.search(r'run python -m pip install "[^"]+\[server\]"$', capsys.readouterr().err)


def test_the_script_prints_utf8_offline_and_without_torch(recognizer, sample_text):
    env = os.environ | {"PYTHONIOENCODING": "ascii", "HF_HUB_OFFLINE": "1"}
    script = [sys.executable, "-X", "importtime", ROOT / "transcribe_fa.py", "--audio", "-"]
    result = subprocess.run(script, input=SAMPLE.read_bytes(), capture_output=True, env=env, check=True)
    assert result.stdout.decode() == f"-\t{sample_text}\n"
    assert not any(name in result.stderr for name in (b" torch", b"transformers", b"huggingface_hub"))


def test_an_unreachable_hub_gives_a_one_line_error(tmp_path):
    env = os.environ | {"FA_EG2_CACHE": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "EG2_MODEL_DIR": ""}
    command = [*COMMAND, "transcribe", "--no-lm", SAMPLE]
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}"
        result = subprocess.run(command, capture_output=True, text=True, env=env)
    (message,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot download" in message


def test_live_words_arrive_before_the_pipe_closes(recognizer, sample_waveform, sample_text):
    wav_bytes = encode_audio(np.pad(sample_waveform, (0, 48000)))
    command = [*COMMAND, "transcribe", "-", "--live", "--format", "jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(wav_bytes[:4] + b"\xff" * 4 + wav_bytes[8:74] + b"\xff" * 4 + wav_bytes[78:])
        process.stdin.flush()
        updates = [json.loads(process.stdout.readline())]
        while not updates[-1]["final"]:
            updates.append(json.loads(process.stdout.readline()))
        process.communicate()
    assert not updates[0]["final"]
    assert sample_text.startswith(updates[-1]["text"])


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(None, "No such file"), (b"", "is empty"), (b"<html>", "not audio or video")],
)
def test_an_invalid_file_gives_a_one_line_error(cli, tmp_path, content, expected_message):
    path = tmp_path / "bad.mp3"
    if content is not None:
        path.write_bytes(content)
    exit_code, stdout, stderr = cli("transcribe", path)
    (message,) = stderr.splitlines()
    assert (exit_code, stdout) == (1, "")
    assert str(path) in message
    assert expected_message in message


def test_a_missing_file_gets_an_empty_row_and_the_job_continues(cli, sample_text):
    exit_code, stdout, stderr = cli("transcribe", SAMPLE, "nowhere.wav", SAMPLE)
    assert stdout.splitlines() == [f"{SAMPLE}\t{sample_text}", "nowhere.wav\t", f"{SAMPLE}\t{sample_text}"]
    assert exit_code == 1
    assert "2 transcribed, 1 failed" in stderr


def test_channels_can_be_transcribed_separately(cli, tmp_path, sample_waveform, sample_text):
    path = tmp_path / "call.wav"
    path.write_bytes(encode_audio(np.stack([0 * sample_waveform, sample_waveform])))
    assert cli("transcribe", path, "--channel", "each")[1] == f"{path}#ch1\t\n{path}#ch2\t{sample_text}\n"
    assert cli("transcribe", path, "--channel", "left")[1] == f"{path}\t\n"


def test_with_speakers_the_channels_make_one_dialogue(cli, tmp_path, sample_waveform, sample_text):
    path, gap = tmp_path / "call.wav", len(sample_waveform) + 16000
    path.write_bytes(
        encode_audio(np.stack([np.pad(sample_waveform, (gap, 0)), np.pad(sample_waveform, (0, gap))]))
    )
    _, stdout, _ = cli("transcribe", path, "--channel", "each", "--speaker-names", "سارا، Ali")
    assert stdout == f"{path}\tسارا: {sample_text} Ali: {sample_text}\n"


def test_start_and_end_keep_the_recordings_times(cli, tmp_path, sample_waveform, sample_text):
    padded = np.pad(sample_waveform, (0, 5 * 16000 - len(sample_waveform)))
    (tmp_path / "a.wav").write_bytes(
        encode_audio(np.concatenate([padded, np.zeros(60 * 16000), padded, padded]))
    )
    _, stdout, _ = cli(
        "transcribe", tmp_path / "a.wav", "--start", "1:04,5", "--end", "۷۰", "--format", "json"
    )
    fields = json.loads(stdout)
    assert (fields["text"], fields["duration"]) == (sample_text, 5.5)
    assert 65 <= fields["segments"][0]["start"] < 66


def test_a_manifest_with_excerpts(cli, tmp_path, sample_waveform, sample_text):
    (tmp_path / "a.wav").write_bytes(encode_audio(np.pad(sample_waveform, (32000, 0))))
    (tmp_path / "list.csv").write_text("path,start,end\na.wav,0,2\na.wav,2,\n")
    lines = cli("transcribe", tmp_path / "list.csv")[1].splitlines()
    assert lines == [f"{tmp_path}/a.wav#0-2\t", f"{tmp_path}/a.wav#2-\t{sample_text}"]


def test_the_smoke_test_warns_that_it_does_not_measure_accuracy(cli):
    exit_code, stdout, stderr = cli("eval", "--use-lm", "--max-wer", "30")
    assert (exit_code, stdout[:4]) == (0, "WER ")
    assert "no measure of accuracy" in stderr
    assert stderr.endswith("fa-eg2 eval --test-set test.tsv\n")


def test_eval_writes_its_results_and_fails_above_max_wer(cli, tmp_path, sample_text):
    shutil.copy(SAMPLE, tmp_path / "a.wav")
    (tmp_path / "set.tsv").write_text(f"path\ttext\na.wav\t{sample_text} {sample_text}\n", "utf-8")
    exit_code, stdout, _ = cli(
        "eval", "--test-set", tmp_path / "set.tsv", "--use-lm", "--max-wer", 40, "--out-dir", tmp_path
    )
    assert (exit_code, stdout) == (1, "WER 50.0  strict WER 50.0  CER 50.0  (1 clips, 0 missing)\n")
    assert (tmp_path / "set.hypotheses.tsv").read_text("utf-8") == f"{tmp_path}/a.wav\t{sample_text}\n"


def test_a_built_model_adds_words_in_the_general_spelling(cli, recognizer, tmp_path, sample_text):
    (tmp_path / "text.txt").write_text("ژاكلينوف ميخواهد 23 كتاب بخرد.\n", "utf-8")
    assert cli("lm", "build", tmp_path / "text.txt", "--out", tmp_path / "lm.arpa.gz")[0] == 0
    words = recognizer.decoders.open_domain_lm(tmp_path / "lm.arpa.gz").lexicon.text.split()
    assert set(words) == {"ژاکلینوف", "می‌خواهد", "بیست", "و", "سه", "کتاب", "بخرد"}

    domain_recognizer = Recognizer(recognizer.acoustic_model, recognizer.decoders, recognizer.decoder)
    domain_recognizer.load_lm(tmp_path / "lm.arpa.gz")
    assert domain_recognizer.decoder.lm.get_spellings("ژاکلینوف") == ["ژاکلینوف"]
    assert domain_recognizer.transcribe(SAMPLE).text == sample_text
    domain_recognizer.load_lm()
    assert domain_recognizer.decoder.lm.get_spellings("ژاکلینوف") == []

    exit_code, stdout, _ = cli("lm", "tune", "--dev-set", SMOKE, "--lm-path", tmp_path / "lm.arpa.gz")
    assert (exit_code, stdout.split()[::2]) == (0, ["--lm-alpha", "--lm-beta", "--lm-w2"])


def test_lm_build_needs_persian_and_keeps_other_files(cli, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("Only English, with 23 digits.\n")
    assert "no Persian text" in cli("lm", "build", text, "--out", tmp_path / "lm.arpa")[2]
    assert "is an input" in cli("lm", "build", text, "--out", text, "--overwrite")[2]
    assert "--overwrite" in cli("lm", "build", SMOKE, "--out", text)[2]
    assert [path.name for path in tmp_path.iterdir()] == ["text.txt"]


def test_a_damaged_language_model_never_falls_back(cli, tmp_path):
    (tmp_path / "lm.arpa").write_text("\\data\\\nngram 1=9\n")
    exit_code, stdout, stderr = cli("transcribe", SAMPLE, "--lm-path", tmp_path / "lm.arpa")
    assert (exit_code, stdout, len(stderr.splitlines())) == (1, "", 1)
