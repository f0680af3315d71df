"""Transcripts that are a file each: subtitles, plain text, Word and Markdown."""

import re
from itertools import islice
from pathlib import Path

from fa_eg2._io.text_files import read_lines
from fa_eg2.data.tables import SUFFIX
from fa_eg2.formats.gaps import remove_gap_marks
from fa_eg2.formats.scripts import SCRIPT_SUFFIXES, UNSUPPORTED_SUFFIXES, parse_script, read_script
from fa_eg2.formats.subtitles.timestamps import TIMESTAMP

TEXT_SUFFIXES = SCRIPT_SUFFIXES

_TABLE_LINE = re.compile(
    rf"""
    .*\S\t+\S                                       # two cells
    | .*{SUFFIX}\b                                  # a file's name
    | [\s\[]*[{{"][ -~] | \[\s*$                    # JSON
    | [\u200e\u200f]*\w[!-~]*(?<![:.])(?:\s|$)      # an id in Latin letters, but no speaker's label
    | \w+[,;|]                                      # the same before a separator
    """,
    re.ASCII | re.VERBOSE,
)
_NAME_WORD = r"[^\s.؟!:]+"
_OPENING_LABEL = re.compile(rf"((?:{_NAME_WORD} ){{0,2}}{_NAME_WORD}): ")


def is_single_transcript(path: Path) -> bool:
    """Whether a file is one recording's transcript, rather than a table of many."""
    if path.suffix.lower() != ".txt":
        # `read_text` rejects an unsupported format by name.
        return path.suffix.lower() in (*TEXT_SUFFIXES, *UNSUPPORTED_SUFFIXES)
    lines = [line[:1000] for line in islice(filter(str.strip, read_lines(path)), 50)]
    if any("-->" in line for line in lines):
        return True
    table_lines = [line for line in lines if _TABLE_LINE.match(line) and not re.match(TIMESTAMP, line)]
    return 2 * len(table_lines) < len(lines) or not lines


def read_text(path: Path) -> str:
    """The words of such a file, without times, markup or speakers' labels."""
    return read_script(path).text


def strip_speaker_labels(text: str) -> str:
    """A table's cell without gap marks, and without the labels that `transcribe --speakers` adds."""
    text = remove_gap_marks(text).strip()
    if not (first := _OPENING_LABEL.match(text)):
        return text
    after_sentence = rf"(?<=[.؟!]) {_OPENING_LABEL.pattern}"
    anywhere = rf" ({re.escape(first[1])}|گوینده \d+|{_NAME_WORD}): "
    lines = re.sub(f"{after_sentence}|{anywhere}", r"\n\1\2: ", text[first.end() :])
    return parse_script(first[0] + lines).text
