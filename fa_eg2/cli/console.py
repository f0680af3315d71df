"""Console output: results on stdout and messages on stderr, without corrupting a progress bar."""

import errno
import io
import logging
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from fa_eg2._io.files import translate_write_errors

_STDOUT_NAME = Path("standard output")  # used as the file name in error messages


class MessageHandler(logging.Handler):
    """Writes each message as one line above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = f"fa-eg2: {record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + " ".join(record.getMessage().splitlines()), sys.stderr)


class _ClosedOutput(io.TextIOBase):
    def write(self, text: str) -> int:
        raise OSError(errno.EBADF, "it is closed, so the result cannot be printed", _STDOUT_NAME)


@contextmanager
def configure_standard_streams() -> Iterator[None]:
    """Set the standard streams to UTF-8, and raise `OSError` on exit if stdout cannot be flushed.

    A stream that was closed at startup is None. It gets a stub, so a command that does not use it works.
    """
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    sys.stdout = sys.stdout or _ClosedOutput()
    sys.stderr = sys.stderr or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        yield
    finally:
        try:
            with translate_write_errors(_STDOUT_NAME):
                sys.stdout.flush()
        except OSError:  # discard the buffer, or Python retries at exit and prints a traceback
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def is_empty_file(stream: TextIO) -> bool:
    """Whether `stream` is redirected to a regular file that has no content yet."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def print_chunks(chunks: Iterable[str], stream: TextIO) -> None:
    """Print each chunk to `stream` as soon as it is available."""
    from tqdm import tqdm

    is_terminal = stream.isatty()
    for chunk in _join_into_lines(chunks) if is_terminal else chunks:
        with translate_write_errors(_STDOUT_NAME):
            if is_terminal:
                tqdm.write(chunk, stream)
            else:
                print(chunk, end="", file=stream, flush=True)


def _join_into_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yield complete lines, because a progress bar would overwrite a partial line.

    A long `path<TAB>text` line is split, and its continuation lines start with a tab.
    """
    line = ""
    for chunk in chunks:
        line += chunk
        if line.endswith("\n") or ("\t" in line and len(line) > 2 * shutil.get_terminal_size().columns):
            yield line.removesuffix("\n")
            line = "\t" * (not line.endswith("\n"))
