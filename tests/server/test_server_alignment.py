"""`/align` and `/export` with script files, compared with the command and the Python API."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

import pytest

from fa_eg2.formats.scripts.word_document import MAX_XML_BYTES
from tests.formats.test_word_scripts import make_word_file
from tests.helpers import SAMPLE
from tests.server.serving import get_status_and_code, run_server


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


def post_script(server, name, content, **fields):
    files = {"file": ("a.wav", SAMPLE.read_bytes()), "script": (name, content)}
    return server.http.post("/align", files=files, data=fields)


def test_every_interface_retimes_a_file_alike(server, recognizer, cli, sample_text, tmp_path):
    source_path, output_path = tmp_path / "old.srt", tmp_path / "new.srt"
    source = (
        f"5\n00:01:00,000 --> 00:01:03,000\n{{\\an8}}{sample_text}\n\n6\n00:01:05,000 --> 00:01:06,000\n♪\n"
    )
    source_path.write_bytes(source.encode())
    expected = "\ufeff" + recognizer.align(SAMPLE, str(source_path)).to_srt()
    assert re.sub(r"00:00:[\d,]+", "", expected) == "\ufeff" + re.sub(r"00:01:[\d,]+", "", source)

    with output_path.open("w", encoding="utf-8") as file, redirect_stdout(file):
        assert cli("align", SAMPLE, source_path)[0] == 0
    assert output_path.read_text("utf-8") == expected
    assert post_script(server, "old.srt", source.encode(), format="srt").text == expected

    events = [
        *map(json.loads, post_script(server, "old.srt", source.encode(), stream=True).text.splitlines())
    ]
    (segment,) = (event for event in events if event["type"] == "final")
    old_word, segment["words"][0]["text"] = segment["words"][0]["text"], "درود"
    body = {"format": "srt", "segments": [segment], "subtitle_file": events[-1]["subtitle_file"]}
    assert server.http.post("/export", json=body).text == expected.replace(old_word, "درود")
    body["subtitle_file"] = {"format": "srt"}
    assert get_status_and_code(server.http.post("/export", json=body))[0] == 400


def test_a_clients_text_is_never_opened_as_a_path(server, sample_text, tmp_path):
    path = tmp_path / "own.txt"
    path.write_text(sample_text, "utf-8")
    assert get_status_and_code(server.post(path="/align", script=str(path))) == (400, "wrong_script")


def test_concurrent_zip_bombs_are_rejected(server):
    content = make_word_file(" " * MAX_XML_BYTES)
    with ThreadPoolExecutor(2) as pool:
        responses = list(pool.map(lambda name: post_script(server, name, content), ["a.docx", "b.docx"]))
    assert [get_status_and_code(response) for response in responses] == [(400, "invalid_script")] * 2
