"""Opening and caching a model directory's optional heads."""

from functools import cache, lru_cache
from pathlib import Path

from fa_eg2._onnx.session import Session, open_session
from fa_eg2.model.directory import ModelDirectory


def open_head(directory: ModelDirectory, name: str, *, use_fallback: bool = False) -> Session | None:
    """Return the session for the file `name`, or None if the directory has none.

    Args:
        use_fallback: Use the bundled model's head instead, if it is compatible with this encoder.
    """
    if name not in directory.checksums:
        if not use_fallback or name not in _open_bundled_directory().list_compatible_heads(directory.encoder):
            return None
        directory = _open_bundled_directory()
    return _open_cached_session(directory.path / name, directory.checksums[name])


@cache
def _open_bundled_directory() -> ModelDirectory:
    return ModelDirectory.open()


@lru_cache(8)
def _open_cached_session(graph: Path, _checksum: int) -> Session:
    """`_checksum` is part of the cache key, so that a retrained head is reloaded."""
    return open_session(graph)
