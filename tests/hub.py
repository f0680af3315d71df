"""A Hugging Face hub on loopback, with fault injection, and Parquet files in its format."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from huggingface_hub import constants

LARGE_FILE_BYTES = 100_000  # as on the real hub, only a large file's ETag is its SHA-256


def write_parquet(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=3)


class FakeHub(ThreadingHTTPServer):
    """Serves `files/OWNER/NAME`, at any revision. `environment` points a process at it."""

    def __init__(self, files, cache):
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.files = files
        self.environment = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HUB_CACHE": str(cache)}
        self.fetched, self.revisions, self.sent_bytes = [], set(), 0
        self.faults = iter(())  # for the next requests, a status to answer with, or None to serve it
        self.max_response_bytes = None  # bytes per response
        self.supports_ranges = True
        self.fault_headers = {}
        self.authorizations = set()  # the distinct values of the `Authorization` header
        # With a CDN, each file request is redirected to a URL with the next signature: 1, 2, ...
        self.uses_cdn, self.last_signature, self.expired_signatures = False, 0, set()

    def handle_error(self, *_):
        """Ignore connection resets: a client disconnects once it has received its byte range."""


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, (address, _, query) = self.server, self.path.partition("?")
        hub.authorizations.add(self.headers.get("Authorization"))
        tree = re.fullmatch(r"/api/\w+/([^/]+/[^/]+)/tree/([^/]+)/?(.*)", address)
        file = re.fullmatch(r"/(?:datasets/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)", address)
        match = tree or file
        if status := next(hub.faults, None):
            self.send_headers(status, {"Content-Type": "text/html", "Content-Length": 0} | hub.fault_headers)
        elif hub.uses_cdn and file and not query:
            hub.last_signature += 1
            self.send_headers(302, {"Location": f"{address}?{hub.last_signature}", "Content-Length": 0})
        elif hub.uses_cdn and file and int(query) in hub.expired_signatures:
            self.send_error(403)
        elif not match or not (path := hub.files / match[1] / unquote(match[3])).exists():
            self.send_error(404)
        else:
            hub.revisions.add(unquote(match[2]))
            self.send_tree(hub.files / match[1], path) if tree else self.send_file(path, unquote(match[3]))

    do_HEAD = do_GET

    def send_tree(self, root, directory):
        paths = [path.relative_to(root).as_posix() for path in directory.rglob("*.*")]
        body = json.dumps([{"type": "file", "path": path, "size": 1, "oid": "0"} for path in paths]).encode()
        self.send_headers(200, {"Content-Length": len(body)})
        self.wfile.write(body)

    def send_file(self, path, name):
        hub, size = self.server, path.stat().st_size
        headers = {"X-Repo-Commit": "1" * 40}
        if self.command == "HEAD":
            headers["ETag"] = hashlib.new(
                "sha256" if size > LARGE_FILE_BYTES else "sha1", path.read_bytes()
            ).hexdigest()
        start, end = 0, size
        if range_match := hub.supports_ranges and re.fullmatch(
            r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")
        ):
            start, end = int(range_match[1]), int(range_match[2] or size - 1) + 1
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        self.send_headers(206 if range_match else 200, headers | {"Content-Length": end - start})
        if self.command == "GET":
            hub.fetched.append(name)
            with path.open("rb") as file:
                file.seek(start)
                body = file.read(min(end - start, hub.max_response_bytes or size))
            hub.sent_bytes += len(body)
            self.wfile.write(body)

    def send_headers(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def run_server(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def serve_hub(directory):
    """A running `FakeHub`. Its clients' cache links to the real models in this computer's hub cache."""
    (cache := directory / "cache").mkdir(parents=True)
    for name in ("google--embeddinggemma-2", "FacebookAI--xlm-roberta-base"):
        if (model := Path(constants.HF_HUB_CACHE, f"models--{name}")).exists():
            (cache / model.name).symlink_to(model)
    return run_server(FakeHub(directory / "files", cache))
