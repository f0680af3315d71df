"""The two artifact caches.

Users copy the portable cache to other computers, so it holds only what derives from public files. Whatever
derives from a user's own model, such as its n-grams and vocabulary, goes to the private cache.
"""

import json
import logging
import os
import re
import shutil
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from fa_eg2._io.files import get_bundled_model_directory, get_cache_directory
from fa_eg2.errors import ModelError, format_error

log = logging.getLogger(__name__)

PRIVATE_CACHE_VARIABLE = "FA_EG2_PRIVATE_CACHE"

# The names of all artifacts that are built from a model directory. `checksum` is the source file's CRC-32.
_MODEL_ARTIFACT_PATTERN = re.compile(
    r"(lm|table|encoder-.+-pruned)-\d+-(?P<checksum>[0-9a-f]{8})|imported-[0-9a-f]{16}"
)


def locate_artifact(name: str) -> Path:
    """Return the path of the artifact `name`, in the cache where it belongs. Raises `ModelError`."""
    _remove_private_artifacts(get_cache_directory())
    if not _is_private(name):
        return get_cache_directory() / name
    directory = Path(os.environ.get(PRIVATE_CACHE_VARIABLE) or user_cache_path("fa-eg2-private")).expanduser()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ModelError(
            f"{format_error(error)}; set {PRIVATE_CACHE_VARIABLE} to a writable directory"
        ) from None
    return directory / name


def _is_private(name: str) -> bool:
    match = _MODEL_ARTIFACT_PATTERN.fullmatch(name)
    return match is not None and match["checksum"] not in _read_bundled_checksums()


@cache
def _read_bundled_checksums() -> set[str]:
    description = json.loads((get_bundled_model_directory() / "model.json").read_bytes())
    return {f"{checksum:08x}" for checksum in description["checksums"].values()}


@cache
def _remove_private_artifacts(portable_cache: Path) -> None:
    """Delete, once per process, the private artifacts that release 0.4 and earlier stored there."""
    for path in portable_cache.glob("*"):
        if path.suffix in ("", ".part", ".lock") and _is_private(path.stem):
            try:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            except FileNotFoundError:  # another process is deleting it
                pass
            except OSError as error:
                log.warning("%s derives from your own model, but cannot be deleted: %s", path, error.strerror)
