"""Reading users' text files, in the encodings that Persian text is saved in."""

import io
import lzma
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fa_eg2._io.files import StrPath, open_compressed
from fa_eg2.errors import InputError

_ENCODINGS = ["utf_16", "utf_8", "cp1256"]  # in order of preference, since any bytes are valid in the last
_SAMPLE_BYTES = 1 << 18
_UTF8_MOJIBAKE = "ط§"  # the UTF-8 bytes of alef, the most frequent letter, decoded as Windows-1256


def read_lines(path: StrPath) -> Iterator[str]:
    """Stream the lines of a text file, without their endings.

    The file is UTF-8, UTF-16 with a byte order mark, or Windows-1256, and may be compressed with xz,
    gzip or bzip2. Raises `InputError`, naming the file, if it cannot be read or is not such text.
    """
    try:
        with open_compressed(Path(path), "rb") as file:
            yield from _decode_lines(file, str(path))
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode_text(content: bytes, name: str) -> str:
    """Decode `content` as `read_lines` decodes a file. `name` identifies it in error messages."""
    return "\n".join(_decode_lines(io.BytesIO(content), name))


def _decode_lines(file: Any, name: str) -> Iterator[str]:
    buffered = io.BufferedReader(file, _SAMPLE_BYTES)
    try:
        encoding = _detect_encoding(buffered.peek())
        with io.TextIOWrapper(buffered, encoding) as lines:
            for line in lines:
                line = line.rstrip("\n").removeprefix("\ufeff")  # concatenated files have several BOMs
                # Windows-1256 has no Persian ی, so programs store the Arabic letter for it.
                yield line.replace("ي", "ی") if encoding == "cp1256" else line
    except UnicodeError:
        raise InputError(f"{name}: not UTF-8, UTF-16 or Windows-1256 text; save it as UTF-8") from None


def _detect_encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:  # truncate at a character boundary
        offsets = range(len(sample) - 2, 0, -2)
        sample = sample[: next((offset for offset in offsets if sample[offset] & 0xC0 != 0x80), 0)]
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best_match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    if "\0" in str(best_match)[:100] or (
        best_match.encoding == "cp1256" and _UTF8_MOJIBAKE in str(best_match)
    ):
        raise UnicodeError
    return best_match.encoding
