"""The transcript directory's routes: file names, permissions, limits and access."""

import os

import pytest

from fa_eg2.server import listening
from fa_eg2.server.copies import CopyStore, get_default_directory
from tests.server.page.scripted import ScriptedRecognizer
from tests.server.serving import API_KEY, get_status_and_code, run_server

COPY_ID, OTHER_ID = "1700000000000-abc", "1700000000001-def"
ALLOWED_ORIGIN = "app://obsidian.md"


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "copies"


@pytest.fixture
def server(directory):
    with run_server(
        ScriptedRecognizer(), origins=[ALLOWED_ORIGIN], copy_store=CopyStore(directory)
    ) as server:
        yield server


def put_text(server, copy_id=COPY_ID, headers=None, fields=None, **manifest):
    manifest = {"stem": "talk", "audio_suffix": ".wav", "revision": 5} | manifest
    body = {
        "manifest": manifest,
        "record": f"secret {manifest['revision']}",
        "subtitles": "",
        "audio_size": 5,
    }
    return server.http.put(f"/copies/{copy_id}", json=body | (fields or {}), headers=headers)


def put_audio(server, headers=None):
    return server.http.put(f"/copies/{COPY_ID}/audio", files={"file": b"audio"}, headers=headers)


def list_names(directory):
    return sorted(path.name for path in directory.glob("*/[!.]*"))


def test_a_copy_is_private_renamed_and_deleted_without_the_users_files(server, directory):
    assert get_status_and_code(put_audio(server)) == (404, "not_found")
    assert put_text(server).json() == {"needs_audio": True}
    assert put_audio(server).status_code == 204
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in (directory, *directory.rglob("*")))
    assert put_text(server, stem="گفت‌وگو", revision=6).json() == {"needs_audio": False}
    put_text(server, revision=4)  # a delayed request from another tab
    assert list_names(directory) == ["گفت‌وگو.fa-eg2", "گفت‌وگو.srt", "گفت‌وگو.wav"]
    assert (directory / COPY_ID / "گفت‌وگو.fa-eg2").read_text() == "secret 6"
    (directory / COPY_ID / "notes.txt").touch()
    for _ in range(2):
        assert server.http.delete(f"/copies/{COPY_ID}").status_code == 204
    assert os.listdir(directory / COPY_ID) == ["notes.txt"]


def test_missing_and_older_copies_are_outdated(server):
    put_text(server)
    for copy, is_outdated in [
        ({"id": COPY_ID, "revision": 5}, False),
        ({"id": COPY_ID, "revision": 6}, True),
        ({"id": COPY_ID, "revision": 5, "with_audio": True}, True),
        ({"id": OTHER_ID, "revision": 5}, True),
    ]:
        response = server.http.post("/copies/check", json={"copies": [copy]})
        assert response.json() == {"outdated": [copy["id"]] * is_outdated}


@pytest.mark.parametrize(("revision", "expected_ids"), [(5, [OTHER_ID]), (4, [COPY_ID, OTHER_ID])])
def test_a_restored_transcript_replaces_no_newer_copy(server, directory, revision, expected_ids):
    put_text(server)
    put_text(server, OTHER_ID, revision=9, fields={"restored_from": {"id": COPY_ID, "revision": revision}})
    assert sorted(os.listdir(directory)) == expected_ids


def test_invalid_names_and_sizes_write_nothing(server, tmp_path, monkeypatch):
    for stem in ("", "../talk", "..\\talk", "C:talk", ".copy", "a\0", "NUL", "com1.x", "ی" * 101):
        assert get_status_and_code(put_text(server, stem=stem)) == (400, "invalid_value")
    for suffix in ("", "/../a", ".SRT", ".fa-eg2", ".wav\n"):
        assert get_status_and_code(put_text(server, audio_suffix=suffix)) == (400, "invalid_value")
    for copy_id in ("%2e%2e", "1%5C..%5Ca", "nul", "1a%0A"):
        assert get_status_and_code(put_text(server, copy_id)) == (400, "invalid_value")
        assert get_status_and_code(server.http.delete(f"/copies/{copy_id}")) == (400, "invalid_value")
    server.set_limits(monkeypatch, copy_text_bytes=10, copy_audio_bytes=4)
    assert (
        get_status_and_code(put_text(server)) == get_status_and_code(put_audio(server)) == (413, "too_large")
    )
    assert not os.listdir(tmp_path)


def test_other_origins_cannot_write_and_nobody_can_read(server, directory):
    put_text(server)
    for origin in ("https://example.com", "null", ALLOWED_ORIGIN):
        headers = {"Origin": origin}
        assert put_text(server, OTHER_ID, headers).status_code == 403
        assert put_audio(server, headers).status_code == 403
        assert server.http.delete(f"/copies/{COPY_ID}", headers=headers).status_code == 403
        assert not server.http.get("/info", headers=headers).json().get("transcript_directory")
    assert list_names(directory) == ["talk.fa-eg2", "talk.srt"]
    for path in ("", "/check", f"/{COPY_ID}", f"/{COPY_ID}/audio", f"/{COPY_ID}/talk.fa-eg2"):
        assert server.http.get(f"/copies{path}").status_code in (404, 405)


def test_clients_of_a_reverse_proxy_get_no_copies(directory):
    with run_server(ScriptedRecognizer(), API_KEY, copy_store=CopyStore(directory)) as server:
        headers = {"Authorization": f"Bearer {API_KEY}", "X-Forwarded-Proto": "https", "Host": "example.com"}
        assert get_status_and_code(put_text(server, headers=headers)) == (403, "copies_disabled")
        assert server.http.get("/info", headers=headers).json()["transcript_directory"] is None


def test_serve_flags_select_the_directory(monkeypatch, tmp_path, capsys):
    from fa_eg2.cli import flags, main

    stores, listen = [], listening.create_listener
    monkeypatch.setattr(flags, "load_recognizer", lambda _: ScriptedRecognizer())
    monkeypatch.setattr(listening, "create_listener", lambda *_: listen("127.0.0.1", 0, None))
    monkeypatch.setattr(
        listening.TranscriptionServer, "run", lambda server, _: stores.append(server._service.copy_store)
    )
    for arguments in (
        [],
        ["--transcript-dir", str(tmp_path)],
        ["--no-transcript-dir"],
        ["--host", "0.0.0.0"],
    ):
        assert main(["serve", *arguments]) == 0
    assert [store and store.directory for store in stores] == [get_default_directory(), tmp_path, None, None]
    assert main(["serve", "--host", "0.0.0.0", "--transcript-dir", str(tmp_path)]) == 1
    assert "requires a loopback --host" in capsys.readouterr().err
