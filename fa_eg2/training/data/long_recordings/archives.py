"""Extracting zip files with their members' modification times."""

import errno
import lzma
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from fa_eg2._io.files import build_directory_once, compute_fingerprint, get_file_signature
from fa_eg2.errors import InputError, format_error

_MAX_EXPANSION_RATIO = 100  # recordings hardly compress at all
_EXTRACTION_VERSION = 2  # raise it with any change to the extracted files, so that they are extracted again


def is_zip_path(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not os.path.isdir(path)


def extract_zip(path: Path, store: Path) -> Path:
    """Extract `path` once into a subdirectory of `store`, and return that subdirectory.

    Raises:
        InputError: The file is missing, unreadable, damaged or encrypted, or exceeds the expansion limit.
    """

    def extract_members(directory: Path) -> None:
        with ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > _MAX_EXPANSION_RATIO * path.stat().st_size:
                raise InputError(
                    f"{path} expands to over {_MAX_EXPANSION_RATIO} times its size; extract it yourself"
                )
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell 5 writes them
                extracted = archive.extract(member, directory)
                with suppress(OverflowError):  # a date that the platform cannot represent
                    os.utime(extracted, (time.mktime((*member.date_time, 0, 0, -1)),) * 2)

    try:
        key = compute_fingerprint(_EXTRACTION_VERSION, path.name, get_file_signature(path))
        return build_directory_once(store / f"zip-{key}", extract_members)
    except InputError:
        raise
    except (BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, ValueError, OSError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # no other zip file would fit either
            raise
        cause = format_error(error) if isinstance(error, OSError) else error
        raise InputError(f"{path} cannot be extracted: {cause}") from None
