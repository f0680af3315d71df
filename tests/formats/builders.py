import io

import docx

from fa_eg2 import Segment, Word
from fa_eg2.formats import render


def create_segment(text, start=0.0, speaker=None, word_seconds=0.4):
    words = (
        Word(word, start + index * word_seconds, start + (index + 1) * word_seconds, 1)
        for index, word in enumerate(text.split(" "))
    )
    return Segment(tuple(words), speaker=speaker)


def render_word_document(transcript, **options):
    return docx.Document(io.BytesIO(render(transcript, "docx", **options)))


def render_lines(transcript, kind):
    """The non-empty lines of a text format, or the paragraphs of a Word file."""
    if kind == "docx":
        return [paragraph.text for paragraph in render_word_document(transcript).paragraphs]
    return [line for line in render(transcript, kind).decode("utf-8-sig").splitlines() if line]
