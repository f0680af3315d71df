"""The subtitle options in each route that writes subtitles."""

import pytest

from fa_eg2 import Transcript
from tests.server.serving import get_status_and_code, run_server

OPTIONS = {"max_line_width": 12, "max_line_count": 1, "max_cue_seconds": 2, "min_cue_gap": 0.2}
OPENAI_PATH = "/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


def test_each_route_applies_the_options(server):
    document = server.post().json()
    transcript = Transcript.from_dict(document)
    expected = transcript.to_vtt(**OPTIONS)
    assert expected != transcript.to_vtt()
    assert server.post(format="vtt", **OPTIONS).text == expected
    assert server.post(path=OPENAI_PATH, response_format="vtt", **OPTIONS).text == expected
    assert server.http.post("/export", json=document | OPTIONS | {"format": "vtt"}).text == expected
    aligned = server.post(path="/align", script=transcript.text, format="vtt", **OPTIONS).text
    assert aligned.count("-->") == expected.count("-->")


def test_each_route_rejects_a_value_out_of_range(server):
    responses = [server.post(path=path, max_line_count=0) for path in ("/transcribe", "/align", OPENAI_PATH)]
    responses.append(server.http.post("/export", json={"segments": [], "format": "srt", "max_line_count": 0}))
    for response in responses:
        assert get_status_and_code(response) == (400, "invalid_value")
        assert response.json()["error"]["param"] == "max_line_count"
