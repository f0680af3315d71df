"""The check that decides whether a command may overwrite a file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from fa_eg2._io.files import StrPath
from fa_eg2.errors import InputError


def check_output(
    path: Path,
    inputs: Iterable[StrPath | None] = (),
    *,
    overwrite: bool = False,
    is_generated: Callable[[Path], object] = lambda _: False,
) -> None:
    """Verify, before any work is done, that `path` is writable and that writing it loses no data.

    Args:
        inputs: The files that the command reads, and its other outputs. They are never overwritten.
        overwrite: Whether the user has asked for existing files to be replaced.
        is_generated: Whether an existing file is this command's own output, which needs no `overwrite`.

    Raises:
        InputError: `path` is an input, is an existing file that is protected, or is not writable.
    """
    if any(_is_same_file(path, Path(other)) for other in inputs if other):
        raise InputError(f"{path} is an input of this command, or is named twice; choose another name")
    if os.path.lexists(path):
        if not path.is_file():
            raise InputError(f"{path} is not a file; name the file to write")
        if not overwrite and not is_generated(path):
            raise InputError(f"{path} exists and is kept, as it may be your work; --overwrite replaces it")
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"{path} cannot be written: {directory} is not a writable directory")


def _is_same_file(first: Path, second: Path) -> bool:
    """Compare two paths, resolving links and honouring a case-insensitive file system."""
    try:
        return first.samefile(second.expanduser())
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
