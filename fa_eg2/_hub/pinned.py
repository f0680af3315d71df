"""Pretrained weights with a pinned checksum, from a local copy or from a download of selected tensors."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fa_eg2._io.files import acquire_lock, get_cache_directory
from fa_eg2.errors import ModelError

if TYPE_CHECKING:
    from fa_eg2._hub.client import HubFile

# A safetensors file is the length of its header, the header as JSON, and then the tensors' bytes.
_LENGTH_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit


@dataclass(frozen=True)
class PinnedFile:
    """The required tensors of a safetensors file on the hub."""

    repository: str
    revision: str
    name: str
    sha256: str  # the result of `digest`
    tensors: tuple[str, ...]  # prefixes of their names

    @contextmanager
    def fetch_verified(self, directory: Path | None = None) -> Iterator[Path]:
        """Yield a verified safetensors file that holds at least these tensors.

        The sources are, in order: `directory`, which is the user's copy of the repository; the hub's cache;
        a download. A download resumes an earlier one, and is deleted once the block succeeds.
        Raises `ModelError` if no source has a matching file.
        """
        from fa_eg2._hub.client import HubFile

        remote = HubFile(self.repository, self.name, self.revision)
        if directory:
            if not self._has_expected_digest(path := directory / self.name):
                raise ModelError(f"{path} is damaged or another model than {self.repository}")
            yield path
        elif (cached_path := remote.find_cached_path()) and self._has_expected_digest(cached_path):
            yield cached_path
        else:
            with acquire_lock(path := get_cache_directory() / f"download-{self.sha256[:16]}.part"):
                self._download(remote, path)
                yield path
                path.unlink()

    def compute_digest(self, path: Path) -> str:
        """Return the SHA-256 of these tensors as float32, which does not depend on the file's layout."""
        import ml_dtypes  # noqa: F401  (registers bfloat16 with numpy)
        from safetensors import safe_open

        digest = hashlib.sha256()
        with safe_open(path, "np") as weights:
            for name in sorted(filter(self._is_required, weights.keys())):
                tensor = weights.get_tensor(name)
                digest.update(f"{name}{tensor.shape}".encode())
                digest.update(tensor.astype("<f4"))
        return digest.hexdigest()

    def _is_required(self, tensor_name: str) -> bool:
        return tensor_name.startswith(self.tensors)

    def _has_expected_digest(self, path: Path) -> bool:
        from safetensors import SafetensorError

        try:
            return self.compute_digest(path) == self.sha256
        except (FileNotFoundError, SafetensorError):
            return False

    def _download(self, remote: "HubFile", path: Path) -> None:
        """Download to `path`. If a resumed download fails verification, restart it once from byte 0."""
        if self._has_expected_digest(path):
            return
        header, ranges = self._plan_download(remote)
        for _ in range(2 if path.exists() else 1):
            remote.save_ranges(path, header, ranges)
            if self._has_expected_digest(path):
                return
            path.unlink()
        raise ModelError(
            f"the download of {self.repository} has the wrong checksum, and was deleted; "
            "the mirror or proxy serves another file"
        )

    def _plan_download(self, remote: "HubFile") -> tuple[bytes, list[tuple[int, int]]]:
        """Return the header of a file with only these tensors, and their byte ranges in `remote`."""
        length = int.from_bytes(b"".join(remote.read_range(0, _LENGTH_BYTES)), "little")
        data_start = _LENGTH_BYTES + length
        try:
            if length > _MAX_HEADER_BYTES:
                raise ValueError
            entries = json.loads(b"".join(remote.read_range(_LENGTH_BYTES, data_start)))
        except ValueError:
            raise ModelError(f"the mirror or proxy serves another file as {self.repository}'s") from None
        required_entries = {name: entry for name, entry in entries.items() if self._is_required(name)}
        ranges: list[tuple[int, int]] = []
        size = 0
        for entry in sorted(required_entries.values(), key=lambda entry: entry["data_offsets"]):
            start, end = (data_start + offset for offset in entry["data_offsets"])
            entry["data_offsets"], size = [size, size + end - start], size + end - start
            is_contiguous = ranges and ranges[-1][1] == start
            ranges.append((ranges.pop()[0] if is_contiguous else start, end))
        header = json.dumps(required_entries, separators=(",", ":")).encode()
        header += b" " * (-len(header) % 8)  # aligns the tensors
        return len(header).to_bytes(_LENGTH_BYTES, "little") + header, ranges
