import os
import shutil
import ssl
import subprocess
from itertools import repeat

import pytest
from huggingface_hub import close_session

from fa_eg2 import ModelError
from fa_eg2._hub import client
from fa_eg2._io import files
from tests._hub.weights import FILE_NAME, REQUIRED_TENSORS, fetch_tensors
from tests.hub import FakeHub, run_server


@pytest.mark.parametrize(
    ("status", "headers", "expected_delay"),
    [
        (429, {"Retry-After": "120"}, 120),
        (503, {"Retry-After": "7"}, 7),
        (429, {"Date": "Mon, 04 Jan 2027 10:00:00 GMT", "Retry-After": "Mon, 04 Jan 2027 10:01:30 GMT"}, 90),
        (429, {"RateLimit": '"resolvers";r=0;t=280'}, 281),
        (503, {"RateLimit": '"resolvers";r=2999;t=280'}, 0),
        (429, {"Retry-After": "soon"}, 0),
    ],
)
def test_retry_waits_for_the_requested_delay(mirror, weights, delays, status, headers, expected_delay):
    mirror.fault_headers = headers
    for request in (
        lambda: fetch_tensors(weights),
        client.HubFile("owner/model", FILE_NAME).download,
    ):
        mirror.faults = iter([status])
        assert request()
    assert delays == [expected_delay] * 2


def test_excessive_requested_delay_fails_at_once(mirror, weights, delays):
    mirror.faults, mirror.fault_headers = repeat(429), {"Retry-After": "86400"}
    with pytest.raises(ModelError, match=r"429.*run again in 86400 s"):
        fetch_tensors(weights)
    assert delays == []


def test_cdn_403_is_retried_through_a_new_redirect(mirror, weights, delays):
    mirror.uses_cdn, mirror.expired_signatures = True, {1, 4, 5}
    assert fetch_tensors(weights) == REQUIRED_TENSORS
    assert len(delays) == 3


def test_hub_403_is_not_retried(mirror, weights, delays):
    mirror.faults = repeat(403)
    with pytest.raises(ModelError, match="403"):
        fetch_tensors(weights)
    assert delays == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_certificate_errors_name_ssl_cert_file(mirror, weights, set_endpoint, delays, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run(
        ["openssl", *options, "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = FakeHub(mirror.files, tmp_path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    set_endpoint(f"https://127.0.0.1:{server.server_port}")
    with run_server(server):
        with pytest.raises(ModelError, match=r"certificate is not trusted.*set SSL_CERT_FILE"):
            fetch_tensors(weights)
        assert delays == []
        close_session()
        os.environ["SSL_CERT_FILE"] = str(tmp_path / "missing.pem")
        with pytest.raises(ModelError, match=r"SSL_CERT_FILE is .*missing\.pem"):
            fetch_tensors(weights)
        close_session()
        os.environ["SSL_CERT_FILE"] = str(certificate)
        assert fetch_tensors(weights) == REQUIRED_TENSORS


def test_download_rename_is_retried_while_the_file_is_in_use(mirror, monkeypatch):
    errors, replace = [PermissionError(), PermissionError()], os.replace

    def replace_unless_in_use(source, destination):
        if errors:
            raise errors.pop()
        replace(source, destination)

    monkeypatch.setattr(files, "_RENAME_RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(os, "replace", replace_unless_in_use)
    path = client.HubFile("owner/model", FILE_NAME).download()
    assert (path.read_bytes(), errors) == ((mirror.model / FILE_NAME).read_bytes(), [])
