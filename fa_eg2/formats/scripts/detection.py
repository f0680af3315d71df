"""Recognizing the formats that are not read, so that their markup is never taken for speech."""

import re

from fa_eg2.errors import InputError

UNSUPPORTED_SUFFIXES = tuple(
    ".pdf .rtf .doc .odt .pages .epub .xls .xlsx .pptx .htm .html .xml .ttml .dfxp .itt .sbv .smi .sami .sub "
    ".scc .stl .sup .idx .textgrid .eaf".split()
)
_SAMPLE_CHARACTERS = 4096
_BINARY_SIGNATURES = {
    b"%PDF": "a PDF file",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Word file",
    b"{\\rtf": "an RTF file",
}
_TEXT_SIGNATURES = {
    r"\A\{\\rtf": "an RTF file",
    r"\A%PDF": "a PDF file",
    r"<(?:\w+:)?tt[\s>]": "a TTML file",
    r"<sami\b": "a SAMI file",
    r"<!doctype html|<html\b": "an HTML file",
    r"\A<\?xml|\A<[a-z][\w:]*[^<>]*>\s*<[a-z]\w+": "an XML file",
    r"\A\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\s*$": "an SBV file",
    r"\A\[information\]": "a SubViewer file",
    r"\A\{\d+\}\{\d*\}": "a MicroDVD file",
    r"\A\[\d+\]\[\d*\]": "an MPL2 file",
    r"\AScenarist_SCC": "an SCC file",
    r'\AFile type = "ooTextFile': "a Praat TextGrid file",
}


def reject_unsupported_bytes(content: bytes, name: str) -> None:
    """Raise `InputError`, naming the format, if `content` has the signature of an unsupported one."""
    for signature, description in _BINARY_SIGNATURES.items():
        if content.startswith(signature):
            raise _make_error(name, description)
    if content[3:6] == b"STL" and content[:3].isdigit():
        raise _make_error(name, "an EBU STL file")


def reject_unsupported_text(text: str, name: str) -> None:
    """Raise `InputError`, naming the format, if `text` starts like an unsupported one."""
    sample = text.lstrip()[:_SAMPLE_CHARACTERS]
    for pattern, description in _TEXT_SIGNATURES.items():
        if re.search(pattern, sample, re.IGNORECASE | re.MULTILINE):
            raise _make_error(name, description)


def _make_error(name: str, description: str) -> InputError:
    return InputError(f"{name} is {description}, which is not supported; save it as .docx, .txt or .srt")
