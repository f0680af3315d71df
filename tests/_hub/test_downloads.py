"""Downloads from a mirror on loopback, over an unreliable connection."""

import contextvars
import os
import socket
from itertools import chain, repeat
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from fa_eg2 import ModelError
from fa_eg2._hub import client
from fa_eg2._io.files import write_text
from fa_eg2._runtime.progress import download_observer
from tests._hub.weights import FILE_NAME, REQUIRED_BYTES, REQUIRED_TENSORS, REVISION, TENSORS, fetch_tensors
from tests.hub import run_server


def list_partial_downloads(tmp_path):
    return list(tmp_path.glob("cache/*.part"))


def interrupt_download(mirror, weights, request_count):
    mirror.max_response_bytes, mirror.faults = 30_000, chain(repeat(None, request_count), repeat(503))
    with pytest.raises(ModelError, match="503 Service Unavailable"):
        fetch_tensors(weights)
    mirror.faults = iter(())


def test_an_observer_gets_the_progress_of_a_resumed_download(mirror, weights):
    interrupt_download(mirror, weights, 5)
    reports, context = [], contextvars.copy_context()
    context.run(download_observer.set, lambda *report: reports.append(report))
    context.run(fetch_tensors, weights)
    assert reports == sorted(reports)
    assert reports[0][0] > 60_000
    assert reports[-1][0] == reports[-1][1] > REQUIRED_BYTES


def test_only_required_tensors_are_downloaded_once_and_then_deleted(mirror, weights, tmp_path):
    mirror.max_response_bytes, mirror.faults = 7_001, iter([503, None, 429, 502, None, None, 500] * 5)
    assert fetch_tensors(weights) == REQUIRED_TENSORS
    assert REQUIRED_BYTES < mirror.sent_bytes < REQUIRED_BYTES + 1000
    assert not list_partial_downloads(tmp_path)


@pytest.mark.parametrize("request_count", [1, 2, 5, 9, 11])
def test_next_run_resumes_a_failed_download(mirror, weights, request_count):
    interrupt_download(mirror, weights, request_count)
    assert fetch_tensors(weights) == REQUIRED_TENSORS
    assert mirror.sent_bytes < REQUIRED_BYTES + 2000


def test_corrupted_partial_download_is_restarted(mirror, weights, tmp_path):
    interrupt_download(mirror, weights, 5)
    (part,) = list_partial_downloads(tmp_path)
    part.write_bytes(part.read_bytes()[:-100] + bytes(100))
    assert fetch_tensors(weights) == REQUIRED_TENSORS


def test_download_is_kept_after_a_failed_build(mirror, weights):
    with pytest.raises(KeyboardInterrupt), weights.fetch_verified():
        raise KeyboardInterrupt
    mirror.faults = repeat(404)
    assert fetch_tensors(weights) == REQUIRED_TENSORS


def test_a_mirror_may_ignore_ranges(mirror, weights):
    interrupt_download(mirror, weights, 5)
    mirror.supports_ranges, mirror.max_response_bytes = False, None
    assert fetch_tensors(weights) == REQUIRED_TENSORS


def test_full_file_download_resumes(mirror):
    file, content = client.HubFile("owner/model", FILE_NAME), (mirror.model / FILE_NAME).read_bytes()
    mirror.max_response_bytes, mirror.faults = 30_000, chain(repeat(None, 5), repeat(503))
    with pytest.raises(ModelError, match="503"):
        file.download()
    mirror.faults = iter(())
    assert (file.download().read_bytes(), mirror.sent_bytes) == (content, len(content))
    assert file.find_cached_path() == file.download()


def test_checksum_mismatch_is_rejected(mirror, weights, tmp_path):
    save_file(TENSORS | {"embed": TENSORS["b"]}, mirror.model / FILE_NAME)
    with pytest.raises(ModelError, match="wrong checksum"):
        fetch_tensors(weights)
    assert not list_partial_downloads(tmp_path)
    with pytest.raises(ModelError, match="damaged or another model"):
        fetch_tensors(weights, mirror.model)


def test_a_local_copy_is_used_unless_it_is_damaged(mirror, weights):
    assert fetch_tensors(weights, mirror.model) == sorted(TENSORS)
    assert not mirror.sent_bytes
    copy = client.download("owner/model", "model", [FILE_NAME], REVISION) / FILE_NAME
    mirror.sent_bytes = 0
    assert (fetch_tensors(weights), mirror.sent_bytes) == (sorted(TENSORS), 0)
    save_file(TENSORS | {"embed": TENSORS["b"]}, copy)
    assert fetch_tensors(weights) == REQUIRED_TENSORS


def test_listing_and_full_downloads_retry_transient_errors(mirror):
    mirror.faults = iter([503, None, 502])
    assert client.list_files("owner/model", "model") == [FILE_NAME]
    assert (client.download("owner/model", "model", [FILE_NAME]) / FILE_NAME).is_file()


@pytest.mark.parametrize(
    ("suffix", "revision"),
    [
        ("", "main"),
        ("@v1.0", "v1.0"),
        ("@refs/convert/parquet", "refs/convert/parquet"),
        ("@refs%2Fconvert%2Fparquet", "refs/convert/parquet"),
        ("@~parquet", "refs/convert/parquet"),
        ("@refs/pr/12", "refs/pr/12"),
    ],
)
def test_a_data_set_is_found_at_any_revision(mirror, tmp_path, suffix, revision):
    from fa_eg2.data.corpora.sources import resolve_text_files

    for language in ("en_us", "fa_ir"):
        write_text(mirror.files / f"google/fleurs/{language}/train/0000.txt", language)
    (file,) = resolve_text_files(f"hf://datasets/google/fleurs{suffix}/fa_ir", tmp_path)
    assert (file.read_text(), mirror.revisions - {REVISION}) == ("fa_ir", {revision})


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "A mirror gets no token"), (403, "refuses"), (404, "no such"), (200, "a web page")],
)
def test_error_message_explains_the_http_status(mirror, weights, status, cause):
    mirror.faults = repeat(status)
    with pytest.raises(ModelError, match=f"owner/model from {constants.ENDPOINT}: .*{cause}"):
        fetch_tensors(weights)


class SocksHandler(BaseRequestHandler):
    """A SOCKS5 proxy without authentication, which connects only to the mirror."""

    def handle(self):
        self.request.recv(512)
        self.request.sendall(b"\5\0")
        self.request.recv(512)
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        self.server.connections += 1
        with socket.create_connection(self.server.mirror) as upstream, upstream.makefile("rb") as response:
            upstream.sendall(self.request.recv(1 << 16))
            self.request.sendall(response.read())


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_download_uses_a_socks_proxy(mirror, weights, scheme):
    with run_server(ThreadingTCPServer(("127.0.0.1", 0), SocksHandler)) as proxy:
        proxy.mirror, proxy.connections = mirror.server_address, 0
        os.environ["ALL_PROXY"] = f"{scheme}://127.0.0.1:{proxy.server_address[1]}"
        assert fetch_tensors(weights) == REQUIRED_TENSORS
    assert proxy.connections == len(mirror.fetched)


def test_unreachable_proxy_is_reported_without_its_password(mirror, weights):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused_socket.getsockname()[1]}"
        os.environ["ALL_PROXY"] = f"socks5://me:secret@{address}"
        with pytest.raises(ModelError, match=f"through the proxy socks5://{address}: no connection"):
            fetch_tensors(weights)
