"""Search through the command, Python and the server, with the real model."""

import json
import shutil
from pathlib import Path

import pytest

from fa_eg2.data.discovery import SEARCH_INDEX_NAME
from tests.helpers import SAMPLE


@pytest.fixture(scope="module")
def longest_word(recognizer):
    return max(recognizer.transcribe(SAMPLE, punctuation=False).words, key=lambda word: len(word.text))


def test_the_command_and_python_give_the_same_hits(cli, recognizer, longest_word, tmp_path, monkeypatch):
    shutil.copy(SAMPLE, tmp_path / "note.wav")
    (tmp_path / "broken.mp3").write_text("no audio")
    progress_calls = []
    (hit,) = recognizer.search(
        longest_word.text, tmp_path, progress=lambda *arguments: progress_calls.append(arguments)
    )
    assert (Path(hit.path).name, hit.text) == ("note.wav", longest_word.text)
    assert (hit.start, hit.end) == pytest.approx((longest_word.start, longest_word.end), abs=0.1)
    assert progress_calls[-1][0] == pytest.approx(progress_calls[-1][1], abs=0.1)
    assert (tmp_path / SEARCH_INDEX_NAME).exists()

    monkeypatch.delattr("fa_eg2.recognizer.Recognizer.from_pretrained")  # nothing is left to index
    status, output, errors = cli("search", longest_word.text, tmp_path, "--format", "json")
    assert (status, json.loads(output)) == (0, {"format_version": 1, "hits": [vars(hit)]})
    assert "broken.mp3" in errors
    assert f"[{longest_word.text}]" in cli("search", longest_word.text, tmp_path)[1]
    assert cli("search", "ژئوپولیتیک", tmp_path)[:2] == (0, "")
