import base64
import json

import numpy as np
import pytest
from websockets.sync.client import connect

from fa_eg2.search.recording_index import RecordingIndex
from tests.helpers import encode_audio
from tests.search.indexes import build_index
from tests.server.serving import get_status_and_code, run_server

ENCODED_INDEX = base64.b64encode(build_index("او درامپ است").to_bytes()).decode()


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


def post_search(server, query, indexes, **fields):
    entries = [{"path": path, "search_index": index} for path, index in indexes.items()]
    return server.http.post("/search", json={"query": query, "indexes": entries, **fields})


def test_every_source_of_an_index_gives_the_same_hit(server, sample_waveform):
    transcript = server.post(search_index=True, punctuation=False).json()
    stream_lines = server.post(search_index=True, stream=True).text.splitlines()
    with connect(server.live_url, proxy=None) as socket:
        socket.send(json.dumps({"search_index": True}))
        socket.send((sample_waveform * 32767).astype("<i2").tobytes())
        socket.send(json.dumps({"type": "end"}))
        live_events = list(map(json.loads, socket))
    indexes = {
        "json": transcript["search_index"],
        "stream": json.loads(stream_lines[-1])["search_index"],
        "live": live_events[-1]["search_index"],
        "audio": server.post(path="/search/index").json()["search_index"],
    }
    word = max(transcript["segments"][0]["words"], key=lambda word: len(word["text"]))
    hits = post_search(server, word["text"], indexes).json()["hits"]
    assert sorted(hit["path"] for hit in hits) == sorted(indexes)
    assert [hit["start"] for hit in hits] == pytest.approx([word["start"]] * 4, abs=0.1)
    assert "search_index" not in server.post().json()


def test_a_damaged_recording_gives_the_index_of_its_readable_part(server, sample_waveform):
    data = encode_audio(np.tile(sample_waveform, 3), "flac", "flac")
    response = server.post(data[: len(data) // 2], "/search/index")
    assert get_status_and_code(response) == (422, "damaged_audio")
    assert RecordingIndex.from_bytes(base64.b64decode(response.json()["error"]["search_index"])).text


@pytest.mark.parametrize("index", ["", "نه", "not base64", ENCODED_INDEX[:-8], ENCODED_INDEX[8:]])
def test_an_invalid_index_is_refused_by_name(server, index):
    response = post_search(server, "ترامپ", {"good": ENCODED_INDEX, "bad": index})
    assert (get_status_and_code(response), response.json()["error"]["path"]) == (
        (400, "invalid_index"),
        "bad",
    )


def test_invalid_and_oversized_requests_are_refused(server, monkeypatch):
    indexes = {"a": ENCODED_INDEX}
    assert [hit["text"] for hit in post_search(server, "ترامپ", indexes).json()["hits"]] == ["درامپ"]
    assert post_search(server, "ترامپ", {}).json()["hits"] == []
    assert get_status_and_code(post_search(server, "؟", indexes)) == (400, "invalid_query")
    assert get_status_and_code(post_search(server, "ترامپ", indexes, limit=0)) == (400, "invalid_value")
    assert get_status_and_code(server.post(search_index=True, format="srt")) == (400, "invalid_value")
    server.set_limits(monkeypatch, search_bytes=100)
    assert get_status_and_code(post_search(server, "ترامپ", indexes)) == (413, "too_large")
