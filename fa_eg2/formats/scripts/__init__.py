"""Reading a script, the known text of a recording, from a document, subtitle file or transcript."""

from fa_eg2.formats.scripts.detection import UNSUPPORTED_SUFFIXES
from fa_eg2.formats.scripts.loading import (
    SCRIPT_SUFFIXES,
    as_script,
    parse_script,
    read_script,
)
from fa_eg2.formats.scripts.passages import Passage
from fa_eg2.formats.scripts.script import Script

__all__ = [
    "SCRIPT_SUFFIXES",
    "UNSUPPORTED_SUFFIXES",
    "Passage",
    "Script",
    "as_script",
    "parse_script",
    "read_script",
]
