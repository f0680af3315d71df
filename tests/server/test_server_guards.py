"""Access control, upload validation, and resource limits."""

import logging
import mimetypes
import socket
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fa_eg2.pipeline.stream import TranscriptionStream
from fa_eg2.server.guard import parse_origin
from tests.helpers import SAMPLE, encode_audio
from tests.server.serving import API_KEY, get_status_and_code, run_server, wait_until

FORM_HEADERS = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


def begin_upload(server, size, sent=b""):
    """Return a connection that has sent only the start of a request."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST /transcribe HTTP/1.1\r\nHost: localhost\r\nContent-Type: {FORM_HEADERS['Content-Type']}\r\n"
    connection.sendall(f"{head}Content-Length: {size}\r\n\r\n".encode() + FILE_PART + sent)
    return connection


def read_status_code(connection):
    with connection:
        return int(connection.recv(100).split()[1])


@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://127.0.0.1:1"])
def test_a_page_from_another_origin_is_refused(server, origin):
    assert get_status_and_code(server.post(headers={"Origin": origin})) == (403, "foreign_origin")
    assert get_status_and_code(server.http.options("/transcribe", headers={"Origin": origin})) == (
        403,
        "foreign_origin",
    )
    with pytest.raises(InvalidStatus, match="403"):
        connect(server.live_url, origin=origin)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("127.0.0.1", 200),
        ("site.example:8000", 403),
        ("127.0.0.1.site.example", 403),
        ("localhost:1@site.example", 403),
    ],
)
def test_a_non_loopback_host_header_is_rejected(server, host, status):
    assert server.http.get("/info", headers={"Host": host, "Origin": f"http://{host}"}).status_code == status


def test_only_allowed_origins_are_accepted(recognizer):
    origins = [parse_origin(text) for text in ("App://Obsidian.md/", "https://site.example:443")]
    assert origins == ["app://obsidian.md", "https://site.example"]
    with run_server(recognizer, API_KEY, origins=origins) as server:
        origin_headers, auth_headers = {"Origin": origins[0]}, {"Authorization": f"Bearer {API_KEY}"}
        preflight_headers = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        responses = (
            server.http.options("/transcribe", headers=origin_headers | preflight_headers),
            server.post(headers=origin_headers | auth_headers),
            server.post(headers=origin_headers),
        )
        assert [response.status_code for response in responses] == [200, 200, 401]
        assert {response.headers["access-control-allow-origin"] for response in responses} == {origins[0]}
        assert get_status_and_code(server.post(headers={"Origin": "app://other"} | auth_headers)) == (
            403,
            "foreign_origin",
        )


def test_static_media_types_ignore_the_system_mime_table(server, monkeypatch):
    mimetypes.init()
    for path, media_type in {
        "static/page.js": "text/javascript",
        "static/styles/base.css": "text/css",
        "static/icon.svg": "image/svg+xml",
        "": "text/html",
    }.items():
        monkeypatch.setitem(mimetypes.types_map, "." + (path.partition(".")[2] or "html"), "text/plain")
        assert server.http.get(f"/{path}").headers["content-type"].startswith(media_type)


@pytest.mark.parametrize(
    "sent", [b"", b"POST /transcribe HTT", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /"]
)
def test_a_connection_that_sends_no_request_is_closed(server, monkeypatch, sent):
    server.set_limits(monkeypatch, head_seconds=0.2)
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(sent)
        assert (b"200 OK" in connection.makefile("rb").read()) == (b"/health" in sent)


def test_the_header_timeout_does_not_close_uploads_or_live_streams(server, monkeypatch):
    server.set_limits(monkeypatch, head_seconds=1)
    closing_boundary = b"\r\n--b--\r\n"
    with connect(server.live_url) as live:
        upload = begin_upload(server, len(FILE_PART + closing_boundary))
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as idle:
            assert idle.recv(1) == b""
        upload.sendall(closing_boundary)
        live.send("{}")
        assert read_status_code(upload) == 400 and "ready" in live.recv(60)


def test_a_proxy_needs_a_key(server):
    assert get_status_and_code(server.post(headers={"X-Forwarded-For": "192.0.2.1"})) == (403, "foreign_host")


def test_the_page_cannot_be_framed_or_load_from_elsewhere(server):
    policy = server.http.get("/").headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy and "default-src 'self'" in policy


def test_all_routes_except_the_page_and_health_require_the_key(recognizer):
    with run_server(recognizer, API_KEY) as server:
        valid_headers = {"Authorization": f"Bearer {API_KEY}", "Host": "speech.example"}
        for path in server.http.get("/info", headers=valid_headers).json()["endpoints"]:
            assert (server.http.post(path).status_code == 401) == (path not in ("/", "/health"))
        assert server.http.get("/static/state/store.js").status_code == 200
        for invalid_header in (f"Bearer {API_KEY}x", API_KEY, "Bearer کلید".encode()):
            assert get_status_and_code(server.post(headers={"Authorization": invalid_header})) == (
                401,
                "invalid_api_key",
            )
        assert server.post(headers=valid_headers).status_code == 200
        with pytest.raises(InvalidStatus, match="401"):
            connect(server.live_url, subprotocols=["bearer.00"])
        with connect(server.live_url, additional_headers={"Authorization": f"Bearer {API_KEY}"}) as live:
            live.send("{}")
            assert "ready" in live.recv()


def test_a_request_cannot_read_server_files(server):
    playlists = {
        "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:3,\nfile://{SAMPLE}\n#EXT-X-ENDLIST\n",
        "a.ffconcat": f"ffconcat version 1.0\nfile {SAMPLE.name}\n",
        str(SAMPLE): "x",
    }
    for name, text in playlists.items():
        assert get_status_and_code(server.post(text.encode(), name=name)) == (400, "unreadable_audio")
    path = {"file": str(SAMPLE)}
    for body in ({"json": path}, {"data": path}, {"files": {"file": (None, str(SAMPLE))}}):
        for endpoint in ("/transcribe", "/transcribe/batch", "/v1/audio/transcriptions"):
            assert get_status_and_code(server.http.post(endpoint, **body)) == (400, "missing_file")
    assert get_status_and_code(server.http.get("/static/%2e%2e/app.py")) == (404, "not_found")


def test_a_second_file_is_not_silently_dropped(server):
    files = [("file", SAMPLE.read_bytes())] * 2
    assert "/transcribe/batch" in server.http.post("/transcribe", files=files).json()["error"]["message"]


def test_a_truncated_or_malformed_form_is_rejected(server):
    for body in (FILE_PART + SAMPLE.read_bytes(), b"nonsense"):
        assert get_status_and_code(server.http.post("/transcribe", content=body, headers=FORM_HEADERS)) == (
            400,
            "invalid_form",
        )


def test_a_file_name_stays_out_of_the_headers(server):
    response = server.post(name="<script>.wav", format="tsv")
    assert "<script>" in response.text and "<script>" not in str(response.headers)
    assert response.headers["x-content-type-options"] == "nosniff"


def test_an_oversized_request_is_rejected_by_header_or_byte_count(server, monkeypatch):
    assert read_status_code(begin_upload(server, 10**12)) == 413
    server.set_limits(monkeypatch, upload_bytes=50_000, export_bytes=50_000, text_bytes=1000, batch_files=2)
    for path in ("/transcribe", "/export"):
        chunked = server.http.post(
            path, content=iter([FILE_PART, *[bytes(10_000)] * 6]), headers=FORM_HEADERS
        )
        assert get_status_and_code(chunked) == (413, "too_large")
    assert get_status_and_code(server.post(b"x", hotwords=["ب" * 100] * 6)) == (413, "too_large")
    assert get_status_and_code(server.http.post("/transcribe/batch", files=[("file", b"x")] * 3)) == (
        413,
        "too_large",
    )


def test_long_runs_in_hotwords_do_not_stall_the_server(server):
    """Normalizing any of these inputs as one string would take minutes to hours."""
    assert server.post(hotwords="کتاب" + " " * 900_000 + "من").status_code == 200
    for pattern in ("\u064e ", "\u0651\u064e", "\xa0"):
        assert get_status_and_code(server.post(hotwords=f"ب{pattern * 200_000}ب")) == (
            400,
            "invalid_hotwords",
        )
        assert server.post(path="/v1/audio/transcriptions", prompt=f"ب{pattern * 49_000}ب").status_code == 200


def test_an_upload_that_the_disk_cannot_hold_is_refused(server, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    assert get_status_and_code(server.post()) == (507, "no_room")


@pytest.mark.parametrize("options", [{}, {"live": "1"}], ids=["stated", "unstated"])
def test_overlong_audio_is_rejected_before_transcription(server, monkeypatch, options):
    server.set_limits(monkeypatch, audio_seconds=60)
    monkeypatch.delattr(TranscriptionStream, "submit")
    file = encode_audio(np.zeros(16000 * 70), "matroska", "flac", **options)
    assert get_status_and_code(server.post(file, stream=True)) == (413, "too_long")


def test_a_file_that_understates_its_length_is_stopped_at_the_limit(server, monkeypatch):
    server.set_limits(monkeypatch, audio_seconds=60)
    file = bytearray(encode_audio(np.zeros(16000 * 200), "flac", "flac"))
    file[22:26] = (16000).to_bytes(4, "big")  # STREAMINFO's count of samples
    response = server.post(bytes(file))
    assert get_status_and_code(response) == (413, "too_long")
    assert 60 < response.json()["error"]["transcript"]["duration"] < 85


def test_a_full_queue_gives_429_and_a_stalled_upload_times_out(server, monkeypatch):
    server.wait_for_load(uploads=0)
    server.set_limits(monkeypatch, uploads=1)
    with begin_upload(server, 10**6):
        server.wait_for_load(uploads=1)
        busy = server.post()
        assert (*get_status_and_code(busy), busy.headers["retry-after"]) == (429, "busy", "5")
        assert server.http.get("/health").json()["uploads"] == 1
    server.wait_for_load(uploads=0)
    server.set_limits(monkeypatch, idle_seconds=0.1)
    assert read_status_code(begin_upload(server, 10**6)) == 408
    server.wait_for_load(uploads=0)


def test_spooled_uploads_have_no_name_and_do_not_outlive_their_request(server, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    opened_files, create = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **kwargs: opened_files.append(create(**kwargs)) or opened_files[-1]
    )
    with begin_upload(server, 10**7, bytes(2**21)):
        wait_until(lambda: opened_files)
        assert not list(tmp_path.iterdir())
    silence = encode_audio(np.zeros(16000 * 40))
    for file, fields in [
        (silence, {}),
        (silence, {"stream": True}),
        (silence, {"no": 1}),
        (b"x" * 2**21, {}),
    ]:
        server.post(file, **fields)
    server.wait_for_load(uploads=0)
    assert [file.closed for file in opened_files] == [True] * 5


def test_an_internal_error_is_logged_without_its_message(server, monkeypatch, caplog):
    secret = "what the user said"
    monkeypatch.setattr(TranscriptionStream, "finish", lambda _: {}[secret])
    monkeypatch.setattr(logging.getLogger("fa_eg2"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("fa_eg2"), "handlers", [])
    assert get_status_and_code(server.post()) == (500, "internal_error")
    assert "internal_error" in server.post(stream=True).text.splitlines()[-1]
    assert server.post(path="/transcribe/batch").json()["results"][0]["error"]["code"] == "internal_error"
    assert "KeyError" in caplog.text and secret not in caplog.text
