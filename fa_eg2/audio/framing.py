"""Container framing: where concatenated recordings start, and whether one is truncated.

FFmpeg trusts the first header, and reaches the end of a truncated file without an error, so this module
inspects the bytes itself.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

TAG_SIGNATURE = re.compile(rb"ID3|TAG|APETAGEX|LYRICS")  # the start of a metadata block

_UNKNOWN_SIZE = 0x7F00_0000  # writers that cannot seek back leave a size of 0, or one above this
_SIZE_TOLERANCE = 64  # bytes by which some writers misstate a size
_MIN_AUDIO_BYTES = 512  # a smaller remainder is not decoded
_SEARCH_BLOCK_SIZE = 1 << 20
_CHUNK = re.compile(rb"(?!RIFF)[ -~]{4}.{4}", re.DOTALL)
_ID3 = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}[A-Z\0][A-Z0-9\0]{2}", re.DOTALL)
_APE = re.compile(b"APETAGEX")
_MP3_FRAME = re.compile(rb"\0*\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](.{4})", re.DOTALL)
_FIRST_OGG_PAGE = re.compile(b"OggS\0\2")
_SIGNATURES = (
    re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    re.compile(rb"#!AMR(?:-WB)?\n"),
    re.compile(rb"\x1a\x45\xdf\xa3.{1,40}webm", re.DOTALL),
)


@dataclass(frozen=True)
class FilePart:
    """A byte range of a file that FFmpeg can open as one recording."""

    file: IO[bytes]
    start: int
    end: int
    is_truncated: bool = False  # shorter than its framing declares
    is_optional: bool = False  # it may be only padding, so failure to open it is not an error
    mp3_frame_count: int = 0  # from the Xing header
    wrong_size_offset: int | None = None  # offset of a WAV header's data size, if that size is too small

    def read(self, position: int, size: int) -> bytes:
        """Read up to `size` bytes at the file offset `position`."""
        self.file.seek(position)
        return self.file.read(max(min(size, self.end - position), 0))

    def read_uint32(self, position: int) -> int:
        """Read a little-endian 32-bit integer at the file offset `position`."""
        return int.from_bytes(self.read(position, 4), "little")


class FilePartReader:
    """A file object over a `FilePart`. Each has its own position, so several can share one file."""

    def __init__(self, part: FilePart) -> None:
        self._part, self._position = part, 0

    def read(self, size: int) -> bytes:
        part, position = self._part, self._part.start + self._position
        content = part.read(position, size)
        self._position += len(content)
        if part.wrong_size_offset is not None and -4 < (offset := part.wrong_size_offset - position) < len(
            content
        ):
            # The largest size tells FFmpeg to read to the end.
            content = (
                content[: max(offset, 0)].ljust(min(offset + 4, len(content)), b"\xff")
                + content[offset + 4 :]
            )
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._part.end - self._part.start)[whence], 0)
        return self._position

    def tell(self) -> int:
        return self._position


def find_parts(file: IO[bytes]) -> list[FilePart]:
    """Return the concatenated recordings of a seekable file, in order. Most files have one."""
    whole_file = FilePart(file, 0, file.seek(0, io.SEEK_END))
    head = whole_file.read(_skip_tags(whole_file, 0), 4096)
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        return list(_find_wav_parts(whole_file))
    if head.startswith((b"RIFF", b"FORM")):  # AVI and AIFF
        declared_size = int.from_bytes(head[4:8], "little" if head.startswith(b"RIFF") else "big")
        return [
            FilePart(
                file,
                0,
                whole_file.end,
                is_truncated=whole_file.end + _SIZE_TOLERANCE < declared_size < _UNKNOWN_SIZE,
            )
        ]
    if head.startswith(b"OggS"):
        return list(_find_ogg_parts(whole_file))
    if _MP3_FRAME.match(head):
        return list(_find_mp3_parts(whole_file))
    starts = [
        start
        for signature in _SIGNATURES
        if signature.match(head)
        for start in _find_matches(whole_file, signature)
    ]
    return [FilePart(file, *span) for span in pairwise([0, *starts[1:], whole_file.end])]


def _find_wav_parts(whole_file: FilePart) -> Iterator[FilePart]:
    """Parse the RIFF chunks. After them come another WAV file, a tag, or undeclared audio."""
    start, position, size_offset = 0, _skip_tags(whole_file, 0) + 12, None
    while True:
        header = whole_file.read(position, 8)
        size = int.from_bytes(header[4:], "little")
        if header.startswith(b"data") and size_offset is None:
            size_offset = position + 4
        elif header.startswith(b"RIFF"):
            yield FilePart(whole_file.file, start, position)
            start, size_offset, size = position, None, 4
        elif not _CHUNK.match(header) or position + size > whole_file.end:
            break
        position += 8 + size + size % 2
    is_truncated = (
        size_offset is not None
        and position > whole_file.end + _SIZE_TOLERANCE
        and whole_file.read_uint32(size_offset) < _UNKNOWN_SIZE
    )
    has_trailing_audio = whole_file.end - position > _MIN_AUDIO_BYTES and not TAG_SIGNATURE.search(
        whole_file.read(position - 1, 9)
    )
    yield FilePart(
        whole_file.file,
        start,
        whole_file.end,
        is_truncated,
        wrong_size_offset=size_offset if has_trailing_audio else None,
    )


def _find_ogg_parts(whole_file: FilePart) -> Iterator[FilePart]:
    """Yield the links of an Ogg chain. Each starts with one beginning-of-stream page per stream."""
    pages = list(_find_matches(whole_file, _FIRST_OGG_PAGE))
    starts = [
        page for previous_page, page in pairwise(pages) if page != _find_page_end(whole_file, previous_page)
    ]
    for start, end in pairwise([0, *starts, whole_file.end]):
        link = FilePart(whole_file.file, start, end)
        page = _find_last_page(link)
        trailing_bytes, is_final = end - _find_page_end(link, page), link.read_uint32(page + 5) & 4
        yield FilePart(
            whole_file.file,
            start,
            end,
            trailing_bytes < 0 or (trailing_bytes > _MIN_AUDIO_BYTES and not is_final),
        )


def _find_last_page(link: FilePart) -> int:
    for position in reversed(range(link.start, link.end, _SEARCH_BLOCK_SIZE)):
        if (offset := link.read(position, _SEARCH_BLOCK_SIZE + 4).rfind(b"OggS\0")) >= 0:
            return position + offset
    return link.start


def _find_page_end(link: FilePart, page: int) -> int:
    header = link.read(page, 27 + 255).ljust(27, b"\0")
    return page + 27 + header[26] + sum(header[27 : 27 + header[26]])


def _find_mp3_parts(whole_file: FilePart) -> Iterator[FilePart]:
    """Yield the byte ranges between tags, since cover images in tags can be mistaken for audio frames."""
    start, audio_start = 0, _skip_tags(whole_file, 0)
    for tag in [
        *sorted([*_find_matches(whole_file, _ID3), *_find_matches(whole_file, _APE)]),
        whole_file.end,
    ]:
        if tag >= audio_start:
            if not start or tag - audio_start > _MIN_AUDIO_BYTES:
                xing = _XING.search(whole_file.read(audio_start, 4096))
                frame_count = int.from_bytes(xing[1]) if xing else 0
                yield FilePart(
                    whole_file.file, start, tag, is_optional=start > 0, mp3_frame_count=frame_count
                )
            start = audio_start = _skip_tags(whole_file, tag)


def _skip_tags(whole_file: FilePart, position: int) -> int:
    """Return the first offset at or after `position` that is outside ID3v2 and APE tags."""
    while True:
        header = whole_file.read(position, 32)
        if _ID3.match(header):
            size = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:10])))
            position += 10 + size + (10 if header[5] & 0x10 else 0)  # the flag announces a footer
        elif _APE.match(header):
            is_header = whole_file.read_uint32(position + 20) & 1 << 29
            position += 32 + (whole_file.read_uint32(position + 12) if is_header else 0)
        else:
            return position


def _find_matches(whole_file: FilePart, pattern: re.Pattern[bytes]) -> Iterator[int]:
    """Yield every offset at which `pattern` matches. A match must be at most 64 bytes long."""
    for position in range(0, whole_file.end, _SEARCH_BLOCK_SIZE):
        matches = pattern.finditer(whole_file.read(position, _SEARCH_BLOCK_SIZE + 64))
        yield from (position + match.start() for match in matches if match.start() < _SEARCH_BLOCK_SIZE)
