"""Resumable downloads from the Hugging Face hub.

`huggingface_hub` supplies the endpoint (`HF_ENDPOINT`), the proxy, the token and offline mode. It is slow
to import, so import this module only where a download may be needed.
"""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from tqdm import tqdm

from fa_eg2._hub.credentials import get_token_option
from fa_eg2._hub.retries import RetryPolicy, call_with_retries
from fa_eg2._io.files import acquire_lock, rename_with_retries, sync_file, translate_write_errors
from fa_eg2._runtime.progress import download_observer
from fa_eg2.errors import InputError, ModelError

log = logging.getLogger(__name__)

constants.HF_HUB_DISABLE_TELEMETRY = True  # for a program that imported huggingface_hub before fa_eg2
# A huge timeout, which users set to mean "no timeout", overflows the transport's `select` call.
_MAX_TIMEOUT_SECONDS = 86400
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)

_SHA256_PATTERN = re.compile("[0-9a-f]{64}")


def parse_dataset_address(address: str) -> tuple[str, str | None, str]:
    """Parse `hf://datasets/OWNER/NAME[@REVISION][/PATH]` into its repository, revision and path.

    A revision may contain slashes, as `refs/convert/parquet` does. Raises `InputError`.
    """
    with suppress(ValueError):
        # `~parquet` is the hub's alias for its Parquet conversion of a data set.
        parsed = huggingface_hub.parse_hf_uri(address.replace("@~parquet", "@refs/convert/parquet"))
        if parsed.type == "dataset":
            return parsed.id, parsed.revision, parsed.path_in_repo
    raise InputError(f"{address} is not of the form hf://datasets/OWNER/NAME[@REVISION][/FILES]")


def list_files(repository: str, kind: str, revision: str | None = None) -> list[str]:
    """Return the sorted paths in a repository whose `kind` is `model` or `dataset`. Raises `ModelError`."""
    api = huggingface_hub.HfApi(token=get_token_option())
    request = partial(api.list_repo_files, repository, repo_type=kind, revision=revision)
    return sorted(call_with_retries(repository, request))


def download(repository: str, kind: str, names: Sequence[str], revision: str | None = None) -> Path:
    """Download files into the hub's cache, and return their snapshot directory. Raises `ModelError`."""
    paths = [HubFile(repository, name, revision, kind).download() for name in names]
    return paths[0].parents[names[0].count("/")]


@dataclass(frozen=True)
class HubFile:
    """One file of a repository. Methods that use the network raise `ModelError` once retries fail."""

    repository: str
    name: str
    revision: str | None = None
    kind: str = "model"

    def find_cached_path(self) -> Path | None:
        """Return the file's path in the hub's cache, if it is there. This opens no connection."""
        result = huggingface_hub.try_to_load_from_cache(
            self.repository, self.name, **self._repository_options
        )
        return Path(result) if isinstance(result, str) else None

    def download(self) -> Path:
        """Return the file's path in the hub's cache, downloading it if necessary."""
        if not self.find_cached_path():
            self._download_large_file()
        options = self._repository_options | {"token": get_token_option()}
        request = partial(huggingface_hub.hf_hub_download, self.repository, self.name, **options)
        return Path(call_with_retries(self.repository, request))

    def read_range(self, start: int, end: int) -> Iterator[bytes]:
        """Stream the bytes in `[start, end)`. After a transient failure, only the remainder is requested."""
        policy = RetryPolicy(self.repository)
        while start < end:
            try:
                for block in _request_range(self._url, start, end):
                    start += len(block)
                    policy.record_progress()
                    yield block
            except Exception as error:  # the client, its transport and SOCKS share no narrower base class
                policy.wait_or_raise(error)

    def save_ranges(self, path: Path, header: bytes, ranges: Sequence[tuple[int, int]]) -> None:
        """Write `header` and then the byte `ranges` to `path`, resuming after its current content."""
        total_size = len(header) + sum(end - start for start, end in ranges)
        with translate_write_errors(path), path.open("ab") as file:
            file.write(header[file.tell() :])
            log.info("Downloading %.0f MB of %s", (total_size - file.tell()) / 1e6, self.repository)
            resume_offset = file.tell() - len(header)
            with tqdm(total=total_size, initial=file.tell(), unit="B", unit_scale=True, disable=None) as bar:
                for start, end in ranges:
                    for block in self.read_range(start + resume_offset, end):
                        bar.update(file.write(block))
                        download_observer.get()(file.tell(), total_size)
                    resume_offset = max(resume_offset - (end - start), 0)

    def _download_large_file(self) -> None:
        """Store a large file in the hub's cache. `hf_hub_download` restarts from byte 0 after most errors."""
        request = partial(
            huggingface_hub.get_hf_file_metadata,
            self._url,
            token=get_token_option(),
            timeout=constants.HF_HUB_ETAG_TIMEOUT,
        )
        metadata = call_with_retries(self.repository, request)
        if not (metadata.size and metadata.etag and _SHA256_PATTERN.fullmatch(metadata.etag)):
            return  # only the ETag of a large file is its SHA-256
        directory = Path(constants.HF_HUB_CACHE, "--".join([f"{self.kind}s", *self.repository.split("/")]))
        path = directory / f"snapshots/{metadata.commit_hash}" / self.name
        partial_path = directory / f"{metadata.etag}.part"
        if not Path(os.path.abspath(path)).is_relative_to(os.path.abspath(directory / "snapshots")):
            raise ModelError(f"{self.repository} lists a path outside the repository: {self.name}")
        with acquire_lock(partial_path):
            if path.exists():
                return
            self.save_ranges(partial_path, b"", [(0, metadata.size)])
            with partial_path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if digest != metadata.etag:
                partial_path.unlink()
                raise ModelError(
                    f"the download of {self.name} has the wrong checksum "
                    f"(SHA-256 {digest}, expected {metadata.etag}); try again"
                )
            sync_file(partial_path)
            path.parent.mkdir(parents=True, exist_ok=True)
            rename_with_retries(partial_path, path)

    @property
    def _repository_options(self) -> dict[str, Any]:
        return {"repo_type": self.kind, "revision": self.revision}

    @property
    def _url(self) -> str:
        return huggingface_hub.hf_hub_url(self.repository, self.name, **self._repository_options)


def _request_range(url: str, start: int, end: int) -> Iterator[bytes]:
    headers = build_hf_headers(token=get_token_option())
    headers |= {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with huggingface_hub.get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
        huggingface_hub.hf_raise_for_status(response)
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise httpx2.ProtocolError(
                "the response is a web page, as from a content filter or a login portal"
            )
        # A mirror that ignores `Range` sends the file from byte 0.
        range_match = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
        position = int(range_match[1]) if range_match else 0
        for block in response.iter_bytes():
            if requested_part := block[max(start - position, 0) : end - position]:
                yield requested_part
            position += len(block)
            if position >= end:
                return
    raise httpx2.RemoteProtocolError(f"the response ended at byte {position}, expected {end}")
