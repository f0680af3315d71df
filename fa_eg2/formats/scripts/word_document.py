"""The paragraphs and tables of a Word file, with tracked changes accepted.

python-docx builds a tree of the whole document, which takes over ten times the size of its XML. This reader
streams the XML instead, so that it can stop at a limit.
"""

import io
import posixpath
import zlib
from xml.etree.ElementTree import ParseError, XMLParser
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from fa_eg2.errors import InputError
from fa_eg2.formats.scripts.passages import Passage, check_text_size
from fa_eg2.formats.scripts.tables import parse_table

# Twelve hours of speech with separate formatting for every word take about half of each limit.
MAX_XML_BYTES = 64_000_000
MAX_TAG_COUNT = 4_000_000
_MAX_RELATIONSHIPS_BYTES = 100_000
_MAX_DEPTH = 200
_CHUNK_BYTES = 1 << 16
_CHARACTER_ELEMENTS = {
    "br": "\n",
    "cr": "\n",
    "txbxContent": "\n",
    "tab": "\t",
    "ptab": "\t",
    "softHyphen": "\u200c",
    "noBreakHyphen": "-",
}
_DELETION_ELEMENTS = {"del", "moveFrom"}
_SKIPPED_ELEMENTS = {*_DELETION_ELEMENTS, "Fallback", "tabs"}  # a Fallback is a second copy of a text box
_OTHER_PACKAGES = {"mimetype": "an OpenDocument or EPUB file", "xl/workbook.xml": "an Excel file"}
_ZIP_ERRORS = (BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, LookupError)


def read_word_passages(content: bytes, name: str) -> list[Passage]:
    """The passages of the document body. Raises `InputError` if the file is invalid or over a limit."""
    try:
        with ZipFile(io.BytesIO(content)) as package:
            for member_name, description in _OTHER_PACKAGES.items():
                if member_name in package.namelist():
                    raise InputError(f"{name} is {description}; save it as .docx or plain text")
            xml = _read_member(package, _find_main_part(package, name), MAX_XML_BYTES, name)
        if xml.count(b"<") > MAX_TAG_COUNT:
            raise InputError(f"{name} has over {MAX_TAG_COUNT:,} XML tags, too many for a text")
        body = _BodyReader(name)
        _parse_xml(xml, body)
    except InputError:
        raise
    except (*_ZIP_ERRORS, ParseError):
        raise InputError(f"{name} is no Word file, or is damaged; save it as .docx or plain text") from None
    return body.passages


def _find_main_part(package: ZipFile, name: str) -> str:
    """The target of the package's officeDocument relationship. Word Online names it document2.xml."""
    relationships = _RelationshipReader()
    if "_rels/.rels" in package.namelist():
        _parse_xml(_read_member(package, "_rels/.rels", _MAX_RELATIONSHIPS_BYTES, name), relationships)
    return posixpath.normpath(relationships.main_part).lstrip("/")


def _read_member(package: ZipFile, member_name: str, max_bytes: int, name: str) -> bytes:
    """Decompress at most the declared size. If the actual size is larger, the checksum fails."""
    member = package.getinfo(member_name)
    if member.file_size > max_bytes:
        raise InputError(f"{name} unpacks to over {max_bytes / 10**6:g} MB, too large to be a text")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile does not bound the other methods
        raise BadZipFile
    with package.open(member) as file:
        return file.read(member.file_size + 1)


def _parse_xml(xml: bytes, target: "_XmlTarget") -> None:
    parser = XMLParser(target=target)
    for offset in range(0, len(xml), _CHUNK_BYTES):
        parser.feed(xml[offset : offset + _CHUNK_BYTES])
    parser.close()


class _XmlTarget:
    def doctype(self, *_: object) -> None:
        raise ParseError("a Word file has no DTD")


class _RelationshipReader(_XmlTarget):
    main_part = "word/document.xml"

    def start(self, _: str, attributes: dict[str, str]) -> None:
        if attributes.get("Type", "").endswith("/officeDocument"):
            self.main_part = attributes["Target"]


class _BodyReader(_XmlTarget):
    """Collects `passages` from parser events. A nested table is read as the text of its outer cell."""

    def __init__(self, name: str) -> None:
        self.passages: list[Passage] = []
        self._name = name
        self._path: list[str] = []  # the open elements
        self._skipped_depth = self._table_depth = 0
        self._fragments: list[str] = []  # of the current cell, or of the paragraphs since the last table
        self._rows: list[list[str]] = []
        self._is_paragraph_mark_deleted = False
        self._character_count = self._line_count = 0

    def start(self, tag: str, _: dict[str, str]) -> None:
        element = tag.rpartition("}")[2]
        if len(self._path) > _MAX_DEPTH or (not self._path and element != "document"):
            raise ParseError("not a Word document")
        if self._skipped_depth or element in _SKIPPED_ELEMENTS:
            if not self._skipped_depth and self._path[-2:] == ["pPr", "rPr"]:
                self._is_paragraph_mark_deleted = True
            self._skipped_depth += 1
        elif element in _CHARACTER_ELEMENTS:
            self._append_text(_CHARACTER_ELEMENTS[element])
        elif element == "tbl":
            if not self._table_depth:
                self._flush_paragraphs()
            self._table_depth += 1
        elif element == "tr" and self._table_depth == 1:
            self._count_line()
            self._rows.append([])
        self._path.append(element)

    def data(self, text: str) -> None:
        if not self._skipped_depth and self._path[-1] == "t":
            self._append_text(text)

    def end(self, _: str) -> None:
        element = self._path.pop()
        if self._skipped_depth:
            self._skipped_depth -= 1
        elif element == "p" and self._is_paragraph_mark_deleted:
            self._is_paragraph_mark_deleted = False
        elif element == "p":
            self._append_text("\n")
        elif element == "tc" and self._table_depth == 1:
            self._count_line()
            self._rows[-1].append(self._take_text().strip())
        elif element == "tbl":
            self._table_depth -= 1
            if not self._table_depth:
                self.passages += parse_table(self._rows)
                self._rows = []
        elif not self._path:
            self._flush_paragraphs()

    def _append_text(self, text: str) -> None:
        self._fragments.append(text)
        self._character_count += len(text)
        self._line_count += text.count("\n")
        check_text_size(self._character_count, self._line_count, self._name)

    def _count_line(self) -> None:
        self._line_count += 1
        check_text_size(self._character_count, self._line_count, self._name)

    def _take_text(self) -> str:
        text, self._fragments = "".join(self._fragments), []
        return text

    def _flush_paragraphs(self) -> None:
        self.passages += (Passage(line) for line in self._take_text().splitlines() if line)
