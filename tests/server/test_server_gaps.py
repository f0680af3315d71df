import io
import json
from pathlib import Path

import docx
import openai
import pytest

from fa_eg2.formats.scripts import parse_script
from tests.gap_recordings import (
    FOREIGN_MARK_PREFIX,
    create_damaged_recording,
    create_mixed_recording,
    create_silent_recording,
)
from tests.server.serving import run_server


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


@pytest.fixture
def transcribe(server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any", _strict_response_validation=True)
    create = client.audio.transcriptions.with_raw_response.create
    return lambda file, **fields: create(file=file, model="whisper-1", **fields)


@pytest.mark.parametrize("response_format", ["json", "verbose_json", "diarized_json", "stream"])
def test_openai_json_lists_gaps_and_languages(transcribe, sample_waveform, monkeypatch, response_format):
    file = create_mixed_recording(sample_waveform, monkeypatch)
    if response_format == "stream":
        *_, result = transcribe(file, stream=True).parse()
    else:
        result = transcribe(file, response_format=response_format).parse()
    fields = result.to_dict()
    (gap,) = fields["gaps"]
    assert gap["kind"] == "foreign_speech" and 5 < gap["start"] < gap["end"] < 10
    assert fields["languages"] == [{"code": "fa"}, {"code": "und"}]
    assert "[" not in result.text


@pytest.mark.parametrize("response_format", ["text", "srt", "vtt"])
def test_openai_text_formats_have_marks(transcribe, sample_waveform, monkeypatch, response_format):
    response = transcribe(
        create_mixed_recording(sample_waveform, monkeypatch), response_format=response_format
    )
    assert response.headers["X-Transcript-Gaps"] == "foreign_speech"
    assert FOREIGN_MARK_PREFIX in response.parse()
    text = parse_script(response.parse()).text
    assert (text.count("کتاب"), "زبان" in text) == (2, False)


def test_a_silent_recording_is_reported_as_no_speech(server, transcribe):
    file = create_silent_recording()
    result = transcribe(file).parse()
    assert (result.text, result.languages) == ("", [])
    assert result.gaps == [{"start": 0, "end": 2, "kind": "no_speech"}]
    response = transcribe(file, response_format="text")
    assert (response.parse(), response.headers["X-Transcript-Gaps"]) == ("\n", "no_speech")
    assert server.post(file).json()["no_speech"] is True
    assert json.loads(server.post(file, stream=True).text.splitlines()[-1])["no_speech"] is True


def test_a_damaged_stream_lists_the_damage(server, sample_waveform):
    last_event = json.loads(
        server.post(create_damaged_recording(sample_waveform), stream=True).text.splitlines()[-1]
    )
    (span,) = last_event["error"]["damaged_audio"]
    assert 5 < span["start"] < 9


@pytest.mark.parametrize("highlight", [True, False])
def test_export_marks_gaps_and_highlights_on_request(server, highlight):
    fields = {
        "format": "docx",
        "highlight": highlight,
        "segments": [{"words": [{"text": "سلام", "start": 0, "end": 1, "confidence": 0.2}]}],
        "foreign_speech": [{"start": 2, "end": 9}],
        "error": "unfinished",
    }
    document = docx.Document(io.BytesIO(server.http.post("/export", json=fields).content))
    assert bool(document.element.xpath("//w:highlight")) == highlight
    assert [paragraph.text for paragraph in document.paragraphs[2:]] == [
        "[گفتار به زبان دیگر، از 00:02 تا 00:09]",
        "[رونوشت ناتمام، از 00:09 به بعد]",
    ]


def test_a_clients_hotword_is_never_opened_as_a_path(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("terms.txt").write_text("SECRET = کتاب\n", "utf-8")
    assert "SECRET" in server.post(hotwords="SECRET = کتاب").text
    assert "SECRET" not in server.post(hotwords="terms.txt").text
