"""Accurate mode in the server, with a fake network whose download and inference can block or fail."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fa_eg2 import ModelError, Recognizer
from fa_eg2._runtime.progress import download_observer
from fa_eg2.pipeline.options import TranscriptionOptions
from tests.encoders.fake_whisper import create_encoder, encode_window, replace_whisper
from tests.server.serving import get_status_and_code, run_server, wait_until

OPENAI_PATH = "/v1/audio/transcriptions"


class FakeWhisper:
    def __init__(self):
        self.may_load, self.may_encode = threading.Event(), threading.Event()
        self.load_count = self.window_count = 0
        self.error = None

    def unblock(self):
        self.may_load.set()
        self.may_encode.set()

    def open_encoder(self):
        self.load_count += 1
        download_observer.get()(25, 100)
        self.may_load.wait()
        if self.error:
            raise self.error
        return create_encoder(self._encode_window)

    def _encode_window(self, mel):
        self.window_count += 1
        self.may_encode.wait()
        return encode_window(mel)


@pytest.fixture
def whisper(monkeypatch):
    monkeypatch.setattr("fa_eg2.encoders.whisper.loading.is_prepared", lambda _: False)
    with replace_whisper((fake := FakeWhisper()).open_encoder):
        yield fake


@pytest.fixture(scope="module")
def loaded_recognizer(accurate_model):
    return Recognizer.from_pretrained(accurate_model)


@pytest.fixture
def new_recognizer(loaded_recognizer):
    """A recognizer whose second model is not loaded."""
    return Recognizer(loaded_recognizer.acoustic_model, loaded_recognizer.decoders, loaded_recognizer.decoder)


@pytest.fixture
def server(new_recognizer, whisper):
    with run_server(new_recognizer, workers=1) as server:
        yield server
        whisper.unblock()


def get_status(server):
    return server.http.get("/accurate").json()


def test_the_download_and_the_encoder_do_not_block_default_requests(server, whisper, sample_text):
    assert get_status(server) == {"state": "available", "downloaded_bytes": 0, "total_bytes": 1_274_000_000}
    with ThreadPoolExecutor() as pool:
        try:
            responses = [pool.submit(server.post, accurate="true") for _ in range(3)]
            server.wait_for_load(uploads=3)
            wait_until(lambda: get_status(server)["state"] == "downloading")
            assert get_status(server)["downloaded_bytes"] == 25
            assert server.post().json()["text"] == sample_text
            whisper.may_load.set()
            wait_until(lambda: whisper.window_count)
            assert server.post().json()["text"] == sample_text
        finally:
            whisper.unblock()
    assert [response.result().json()["text"] for response in responses] == [sample_text] * 3
    # Each request has its own window, so one client's audio cannot affect another's transcript.
    assert (whisper.load_count, whisper.window_count, get_status(server)["state"]) == (1, 3, "prepared")


def test_a_failed_download_is_reported_and_can_be_retried(server, whisper):
    whisper.error = ModelError("cannot download")
    whisper.unblock()
    assert get_status_and_code(server.post(accurate="true")) == (503, "download_failed")
    assert (get_status(server)["state"], get_status(server)["error"]["code"]) == ("failed", "download_failed")
    whisper.error = None
    assert server.http.post("/accurate/download").status_code == 202
    wait_until(lambda: get_status(server)["state"] == "prepared")
    assert (server.post(accurate="true").status_code, whisper.load_count) == (200, 2)


def test_shutdown_does_not_wait_for_the_download(server, whisper):
    with ThreadPoolExecutor() as pool:
        response = pool.submit(server.post, accurate="true")
        wait_until(lambda: whisper.load_count)
        server.stop()
    assert get_status_and_code(response.result()) == (503, "stopping")


@pytest.mark.parametrize("default", [False, True])
def test_the_field_and_the_model_name_select_the_mode(new_recognizer, whisper, default):
    whisper.unblock()
    with run_server(new_recognizer, defaults=TranscriptionOptions(accurate=default)) as server:
        assert server.http.get("/info").json()["defaults"]["accurate"] is default
        assert "fa-eg2-accurate" in [model["id"] for model in server.http.get("/v1/models").json()["data"]]
        for fields, is_accurate in (
            ({"accurate": str(not default), "search_index": "true"}, not default),
            ({"path": OPENAI_PATH, "model": "fa-eg2-accurate"}, True),
            ({"path": OPENAI_PATH, "model": "whisper-1"}, default),
        ):
            whisper.window_count = 0
            assert (server.post(**fields).status_code, whisper.window_count) == (200, is_accurate)


def test_a_server_without_the_mode_refuses_it(new_recognizer, whisper):
    new_recognizer.decoder = new_recognizer.decoders.create_decoder(fast=True)
    with run_server(new_recognizer) as server:
        assert get_status(server)["state"] == "unavailable"
        assert len(server.http.get("/v1/models").json()["data"]) == 1
        for response in (server.post(accurate="true"), server.http.post("/accurate/download")):
            assert get_status_and_code(response) == (501, "not_in_model")
    assert not whisper.load_count
