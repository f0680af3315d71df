"""A real server on loopback, in a thread of the test's own process."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace

import httpx2

from fa_eg2.server.listening import TranscriptionServer, create_listener
from fa_eg2.server.service import TranscriptionService
from tests.helpers import SAMPLE

API_KEY = "a-key-for-the-tests"


@dataclass
class RunningServer:
    service: TranscriptionService
    port: int
    http: httpx2.Client
    stop: Callable[[], None]  # shuts down as Ctrl-C does, and waits for the server thread

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def live_url(self):
        return f"ws://127.0.0.1:{self.port}/transcribe/live"

    def post(self, file=None, path="/transcribe", name="a.wav", headers=None, **fields):
        file = SAMPLE.read_bytes() if file is None else file
        return self.http.post(path, files={"file": (name, file)}, data=fields, headers=headers)

    def set_limits(self, monkeypatch, **limits):
        monkeypatch.setattr(self.service, "limits", replace(self.service.limits, **limits))

    def wait_for_load(self, **load):
        wait_until(lambda: all(self.service.load[queue] == count for queue, count in load.items()))


def wait_until(condition, poll_interval=0.01):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met within 60 s"
        time.sleep(poll_interval)


@contextmanager
def run_server(recognizer, key=None, workers=2, port=0, origins=(), **options):
    service = TranscriptionService(recognizer, workers, **options)
    server, listener = TranscriptionServer(service, key, origins), create_listener("127.0.0.1", port, key)
    port = listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()

    def stop():
        server.should_exit = True
        thread.join()

    try:
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http:
            yield RunningServer(service, port, http, stop)
    finally:
        stop()


def strip_punctuation(text):
    """Remove punctuation, which varies with the look-ahead and with hotwords."""
    return re.sub("[.،؟]", "", text)


def get_error_cause(response):
    """Assert an `unreadable_audio` error, and return its cause."""
    assert get_status_and_code(response) == (400, "unreadable_audio")
    return response.json()["error"]["cause"]


def get_status_and_code(response):
    """Assert OpenAI's error schema, and return the HTTP status and error code."""
    error = response.json()["error"]
    assert error.keys() >= {"message", "type", "param", "code"}
    return response.status_code, error["code"]
