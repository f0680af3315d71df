import asyncio
import socket

from fa_eg2.server import listening
from tests.server.page.scripted import ScriptedRecognizer
from tests.server.serving import run_server


def test_server_uses_a_selector_loop_whatever_the_platform_default(monkeypatch):
    loops = []

    class RecordedLoop(asyncio.SelectorEventLoop):
        def __init__(self):
            super().__init__()
            loops.append(self)

    monkeypatch.setattr(asyncio, "SelectorEventLoop", RecordedLoop)
    monkeypatch.delattr("uvicorn.Config.get_loop_factory", raising=False)
    with run_server(ScriptedRecognizer()) as server:
        assert server.http.get("/").is_success
    assert len(loops) == 1


def test_connections_above_the_select_limit_are_closed(monkeypatch):
    monkeypatch.setattr(listening, "_MAX_CONNECTIONS", 1)
    with run_server(ScriptedRecognizer()) as server:
        assert server.http.get("/").is_success  # the connection stays open
        with socket.create_connection(("127.0.0.1", server.port), timeout=3) as connection:
            assert connection.recv(1) == b""
        assert server.http.get("/").is_success
