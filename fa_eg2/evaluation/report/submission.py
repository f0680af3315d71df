"""The zip file that shared tasks ask for."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from fa_eg2._io.files import encode_utf8, write_atomically
from fa_eg2.errors import InputError

_MEMBER_NAME = "predictions.txt"
_ARCHIVE_COMMENT = b"fa-eg2 submission"


def write_submission(path: Path, texts: Sequence[str | None], row_count: int) -> None:
    """Write one line for each test set row, empty where `texts` has None, and verify the count by reading it
    back.
    """
    lines = "".join(" ".join((text or "").split()) + "\n" for text in texts)
    with write_atomically(path) as temporary_path:
        with zipfile.ZipFile(temporary_path, "w") as archive:
            member = zipfile.ZipInfo(_MEMBER_NAME)  # undated, so that the same texts give the same file
            member.external_attr = 0o100644 << 16
            archive.writestr(member, encode_utf8(lines), zipfile.ZIP_DEFLATED)
            archive.comment = _ARCHIVE_COMMENT
        with zipfile.ZipFile(temporary_path) as archive:
            line_count = len(archive.read(_MEMBER_NAME).decode().splitlines())
        if line_count != row_count:
            raise InputError(f"{path} is not written: it would have {line_count} lines for {row_count} rows")


def is_submission(path: Path) -> bool:
    """Whether `write_submission` made this file, and nothing has been added since."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _ARCHIVE_COMMENT and archive.namelist() == [_MEMBER_NAME]
    except (zipfile.BadZipFile, OSError):
        return False
